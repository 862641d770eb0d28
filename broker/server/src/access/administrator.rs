//! The first user: the one in `--admin-credentials-dir`, or else `guest`.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use leveret_catalog::{Command, Name, Pattern, Permissions, Topology, User};

use super::{GUEST, password};
use crate::broker::Broker;

/// Remembers the configured administrator, whose account must go when the files name another.
pub const ADMINISTRATOR_PARAMETER: &str = "leveret_administrator";
const DEFAULT_VHOST: &str = "/";
/// Kubernetes replaces a mounted Secret by swapping a link, so the files are read and not watched.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

#[derive(PartialEq)]
struct Credentials {
    username: String,
    password: String,
}

/// Makes sure that someone can log in.
pub async fn establish_administrator(broker: &Broker) -> anyhow::Result<()> {
    match &broker.access.credentials_dir {
        Some(folder) => apply(broker, &Credentials::read(folder)?).await,
        None => {
            let view = broker.node.view();
            if view.topology.users().next().is_some() {
                return Ok(());
            }
            let guest = Credentials { username: GUEST.to_owned(), password: GUEST.to_owned() };
            run(broker, guest.account(&view.topology)).await
        }
    }
}

/// Applies the files whenever they change.
pub async fn keep_administrator(broker: Arc<Broker>) {
    let Some(folder) = &broker.access.credentials_dir else { return };
    let (mut applied, mut complaint) = (None, String::new());
    while broker.stopping.run_until_cancelled(tokio::time::sleep(POLL_INTERVAL)).await.is_some() {
        let attempt = async {
            let credentials = Credentials::read(folder)?;
            // Only on a change: nodes see new files at different times, and must not undo each other.
            if applied.as_ref() != Some(&credentials) {
                apply(&broker, &credentials).await?;
                applied = Some(credentials);
            }
            anyhow::Ok(())
        };
        let error = attempt.await.err().map(|error| format!("{error:#}")).unwrap_or_default();
        if !error.is_empty() && error != complaint {
            tracing::warn!("the administrator stays as it was: {error}");
        }
        complaint = error;
    }
}

pub fn full_rights(vhost: Name, user: Name) -> Command {
    let [configure, write, read] = std::array::from_fn(|_| Pattern::everything());
    Command::PutPermissions(Permissions { vhost, user, configure, write, read })
}

async fn apply(broker: &Broker, credentials: &Credentials) -> anyhow::Result<()> {
    let view = broker.node.view();
    let (topology, username) = (&view.topology, &credentials.username);
    let mut commands = credentials.account(topology);
    let guest = topology.user(GUEST).filter(|user| password::is_right(user, GUEST.as_bytes()));
    let previous: Option<Name> =
        topology.global_parameter(ADMINISTRATOR_PARAMETER).and_then(|json| serde_json::from_str(json).ok());
    let replaced = guest.map(|user| user.name.clone()).into_iter().chain(previous);
    commands.extend(replaced.filter(|name| **name != **username).map(|name| Command::DeleteUser { name }));
    let json = Some(serde_json::to_string(username)?);
    commands.push(Command::SetGlobalParameter { name: ADMINISTRATOR_PARAMETER.into(), json });
    run(broker, commands).await?;
    *broker.access.configured.write() = Some(username.clone());
    Ok(())
}

async fn run(broker: &Broker, commands: Vec<Command>) -> anyhow::Result<()> {
    broker.node.request_all(commands).await.context("cannot set up the administrator")
}

impl Credentials {
    fn read(folder: &Path) -> anyhow::Result<Self> {
        let read = |file| {
            let path = folder.join(file);
            let text =
                fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
            let text = text.trim_end_matches(['\r', '\n']);
            ensure!(!text.is_empty(), "{} is empty", path.display());
            Ok(text.to_owned())
        };
        Ok(Self { username: read("username")?, password: read("password")? })
    }

    /// Makes this user an administrator with rights on the default vhost, which a new cluster also gets.
    fn account(&self, topology: &Topology) -> Vec<Command> {
        let name = Name::from(self.username.as_str());
        let existing = topology.user(&name).map(Arc::as_ref);
        let tags = existing.map(|user| user.tags.clone()).unwrap_or_default();
        let mut user = User { name: name.clone(), password: password::hash(existing, &self.password), tags };
        if !user.is_administrator() {
            user.tags.push(User::ADMINISTRATOR.to_owned());
        }
        let is_new = topology.users().next().is_none();
        let mut commands = Vec::from_iter(is_new.then(|| Command::PutVhost { name: DEFAULT_VHOST.into() }));
        commands.push(Command::PutUser(user));
        let has_vhost = is_new || topology.vhost(DEFAULT_VHOST).is_some();
        if has_vhost && topology.permissions_of(DEFAULT_VHOST, &name).is_none() {
            commands.push(full_rights(DEFAULT_VHOST.into(), name));
        }
        commands
    }
}
