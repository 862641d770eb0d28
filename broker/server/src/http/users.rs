//! Users.

use base64::prelude::{BASE64_STANDARD, Engine};
use leveret_catalog::{Command, Name, PasswordHash, Topology, User};
use serde::Deserialize;
use serde_json::{Value, json};

use super::answer::{done, json, stored};
use super::{Answer, Problem, Request, limits, listing};
use crate::access::password;

#[derive(Deserialize)]
#[serde(untagged, expecting = "tags are a list, or a text with commas")]
pub enum Tags {
    Text(String),
    List(Vec<String>),
}

impl From<Tags> for Vec<String> {
    fn from(tags: Tags) -> Self {
        match tags {
            Tags::Text(text) => {
                text.split(',').map(str::trim).filter(|tag| !tag.is_empty()).map(String::from).collect()
            }
            Tags::List(list) => list,
        }
    }
}

/// The body of a PUT, and an entry of a definitions file. It has no `Debug`, for it holds a password.
#[derive(Deserialize)]
pub struct Account {
    /// A parser's error would quote a password of the wrong type.
    password: Option<Value>,
    password_hash: Option<String>,
    hashing_algorithm: Option<String>,
    tags: Option<Tags>,
}

impl Account {
    pub fn of(self, name: Name, topology: &Topology) -> Result<User, Problem> {
        let invalid = |why: &str| Problem::bad_request(format!("user '{name}': {why}"));
        let password =
            self.password.as_ref().map(|value| value.as_str().ok_or_else(|| invalid("a password is a text")));
        let password = password.transpose()?.unwrap_or_default();
        let password = match self.password_hash.filter(|hash| !hash.is_empty()) {
            Some(_) if !password.is_empty() => {
                return Err(invalid("give password or password_hash, not both"));
            }
            Some(hash) => {
                let salted =
                    BASE64_STANDARD.decode(hash).map_err(|_| invalid("password_hash is not base64"))?;
                // Where no algorithm is named, the length tells it.
                let named = self.hashing_algorithm.as_deref().filter(|name| !name.is_empty());
                let algorithm = named.or((salted.len() == 4 + 64).then_some("sha512"));
                Some(PasswordHash::parse(algorithm, &salted)?)
            }
            None => password::hash(topology.user(&name).map(AsRef::as_ref), password),
        };
        Ok(User { name, password, tags: self.tags.map(Vec::from).unwrap_or_default() })
    }
}

pub fn definition(topology: &Topology, user: &User) -> Value {
    let hash = user.password.as_ref();
    json!({
        "name": user.name,
        "password_hash": hash.map(|hash| BASE64_STANDARD.encode(hash.to_bytes())).unwrap_or_default(),
        "hashing_algorithm": hash.map_or("rabbit_password_hashing_sha256", PasswordHash::algorithm),
        "tags": user.tags,
        "limits": limits::of(topology, limits::Holder::User, &user.name),
    })
}

pub async fn whoami(request: Request) -> Answer {
    json(&json!({"name": request.user.name, "tags": request.user.tags}))
}

pub async fn list(request: Request) -> Answer {
    let topology = &request.view.topology;
    listing::answer(&request, topology.users().map(|user| definition(topology, user)).collect()).await
}

pub async fn list_without_permissions(request: Request) -> Answer {
    let topology = &request.view.topology;
    let granted: foldhash::HashSet<_> = topology.permissions().map(|granted| &granted.user).collect();
    let users = topology.users().filter(|user| !granted.contains(&user.name));
    let rows = users.map(|user| definition(topology, user)).collect();
    listing::answer(&request, rows).await
}

pub async fn show(request: Request) -> Answer {
    listing::one(&request, definition(&request.view.topology, find(&request, &request.path("user"))?))
}

pub async fn put(request: Request) -> Answer {
    let (name, account) = (request.path("user"), request.body::<Account>()?);
    // Left out, they would be taken away.
    if account.tags.is_none() {
        return Err(Problem::bad_request("the body needs tags, which may be empty"));
    }
    check_not_configured(&request, &name)?;
    stored(request.administer(Command::PutUser(account.of(name, &request.view.topology)?)).await?)
}

pub async fn delete(request: Request) -> Answer {
    let name = find(&request, &request.path("user"))?.name.clone();
    delete_all(&request, vec![name]).await
}

pub async fn delete_many(request: Request) -> Answer {
    #[derive(Deserialize)]
    struct Body {
        users: Vec<Name>,
    }
    delete_all(&request, request.body::<Body>()?.users).await
}

pub fn find<'a>(request: &'a Request, name: &str) -> Result<&'a User, Problem> {
    let user = request.view.topology.user(name).map(AsRef::as_ref);
    user.ok_or_else(|| Problem::not_found(format!("no user '{name}'")))
}

async fn delete_all(request: &Request, names: Vec<Name>) -> Answer {
    names.iter().try_for_each(|name| check_not_configured(request, name))?;
    request.administer_all(names.into_iter().map(|name| Command::DeleteUser { name }).collect()).await?;
    done()
}

fn check_not_configured(request: &Request, name: &str) -> Result<(), Problem> {
    if request.broker.access.is_configured(name) {
        return Err(Problem::bad_request(format!(
            "user '{name}' is set by --admin-credentials-dir; change it there"
        )));
    }
    Ok(())
}
