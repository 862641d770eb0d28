//! A user has no owner on the broker, so a tag names the namespace that it belongs to.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use leveret_api::{Client, Error, Permissions, Refusal, RefusalKind};
use leveret_crds::{ClusterRef, Progress, User};
use serde::Deserialize;
use serde_json::json;

use super::object::{Object, reconciled_as_object};
use crate::change::{Change, Placed, full_name, name, namespace};
use crate::context::Context;
use crate::controller::Reconciler;
use crate::credentials::{self, Credentials};
use crate::verdict::{Step, Verdict};
use crate::{child, finalizer, tenancy};

/// On the Secret: the `spec.rotation` that its password was generated for.
const ROTATION_ANNOTATION: &str = "leveret.dev/rotation";
const NOT_FOUND: &str = "PasswordNotFound";

impl Placed for User {
    fn cluster_ref(&self) -> &ClusterRef {
        &self.spec.cluster_ref
    }

    fn vhost(&self) -> &str {
        ""
    }
}

impl Reconciler for User {
    reconciled_as_object!(users);

    fn progress(status: &mut Progress) -> &mut Progress {
        status
    }

    fn interests(&self) -> Vec<Change> {
        vec![self.topic()]
    }

    fn vhosts(&self) -> Vec<&str> {
        self.spec.permissions.iter().map(|permission| &*permission.vhost).collect()
    }

    /// The broker says what the user holds: the spec may have dropped a vhost in an edit that was never applied.
    async fn confine(&self, context: &Context) -> Step<()> {
        if !self.is_tenant() || !context.cluster_exists(&self.cluster()) {
            return Ok(());
        }
        let granted = tenancy::granted_vhosts(self, context)?;
        let broker = context.broker(&self.cluster())?;
        if is_ours(self, &broker).await? == Some(true) {
            revoke(self, |vhost| !granted.iter().any(|one| one == vhost), &broker).await?;
        }
        Ok(())
    }

    /// No withdrawal would reach a login that a tenant left behind.
    fn must_clean_up(&self) -> bool {
        self.is_tenant()
    }
}

impl Object for User {
    /// Each resource has a password of its own, so no two agree.
    type Request = String;

    fn given_name(&self) -> Option<&str> {
        self.spec.name.as_deref()
    }

    fn topic(&self) -> Change {
        Change::User(self.key())
    }

    /// Between tenants, the tag decides.
    fn is_rival(&self, other: &Self) -> bool {
        namespace(self) == namespace(other) || (!other.is_tenant() && finalizer::is_on(other))
    }

    fn build(&self) -> Step<String> {
        let crosses_vhosts = self.spec.tags.iter().any(|tag| tag.crosses_vhosts());
        tenancy::reserve(self, crosses_vhosts, "give the tags administrator and monitoring")?;
        tenancy::reserve(self, self.spec.limits.is_some(), "set a user's limits")?;
        Ok(full_name(self))
    }

    async fn put(&mut self, _: String, broker: &Client, context: &Context) -> Step<Verdict> {
        let user = self.broker_name();
        if context.links.is_clusters_own_user(&self.cluster(), user) {
            return Err(Verdict::stalled(
                "Conflict",
                format!("user {user:?} belongs to the Cluster: take another name"),
            ));
        }
        tenancy::reserve(self, is_ours(self, broker).await? == Some(false), "take over an existing user")?;

        // The Secret first, so that no crash leaves the broker with a password that is written nowhere.
        let mut body = match &self.spec.password_hash_from {
            Some(from) => {
                let (hash, source) =
                    credentials::supplied(context.api(self), &from.secret_name, "hash", NOT_FOUND).await?;
                let algorithm = credentials::text(source.as_ref(), "algorithm")?;
                json!({"password_hash": hash, "hashing_algorithm": algorithm.as_deref().unwrap_or("rabbit_password_hashing_sha256")})
            }
            None => json!({"password": write_secret(self, context).await?.password}),
        };
        body["tags"] = self.spec.tags.iter().map(|tag| json!(tag)).chain([json!(owner_tag(self))]).collect();
        // Before the password changes hands, so that it opens nothing that this resource does not list.
        revoke(self, |vhost| !self.vhosts().contains(&vhost), broker).await?;
        broker.put(&["users", user], &body).await?;
        if !self.is_tenant() {
            for (limit, value) in self.spec.limits.clone().unwrap_or_default().named() {
                broker.set_user_limit(user, limit, value).await?;
            }
        }
        for granted in &self.spec.permissions {
            let [configure, write, read] =
                [&granted.configure, &granted.write, &granted.read].map(String::clone);
            broker.put_permissions(&granted.vhost, user, &Permissions { configure, write, read }).await?;
        }
        let again_in = (self.spec.password_from.is_some() || self.spec.password_hash_from.is_some())
            .then_some(child::LOOK_AGAIN_AFTER);
        Ok(Verdict { again_in, ..self.applied() })
    }

    async fn delete(&self, _if_unused: bool, broker: &Client) -> Result<(), Error> {
        if is_ours(self, broker).await? == Some(false) {
            return Err(Error::Refused(Refusal::new(RefusalKind::NotOwner, "the user is another's")));
        }
        broker.delete_user(self.broker_name()).await
    }
}

async fn write_secret(user: &User, context: &Context) -> Step<Credentials> {
    let secret_name = format!("{}-user", name(user));
    let existing: Option<Secret> = child::look_up(user, &secret_name, context).await?;
    let rotation = user.spec.rotation.clone().unwrap_or_default();
    let password = match &user.spec.password_from {
        Some(from) => {
            credentials::supplied(context.api(user), &from.secret_name, &from.key, NOT_FOUND).await?.0
        }
        None => {
            let is_current =
                |secret: &&Secret| secret.annotations().get(ROTATION_ANNOTATION) == Some(&rotation);
            credentials::kept_or_random(existing.as_ref().filter(is_current), "password")?
        }
    };
    let credentials = Credentials { username: user.broker_name().to_owned(), password };
    let vhost = user.vhosts().first().copied().unwrap_or("/");
    let mut secret = credentials.for_clients(child::metadata(user, secret_name), &user.cluster(), vhost);
    secret.annotations_mut().insert(ROTATION_ANNOTATION.to_owned(), rotation);
    if !existing.is_some_and(|existing| is_written(&secret, &existing)) {
        child::apply(secret, context).await?;
    }
    Ok(credentials)
}

/// A User with `passwordFrom` has a pass every few seconds, which must cost no write.
fn is_written(wanted: &Secret, existing: &Secret) -> bool {
    let holds = |wanted: &BTreeMap<String, String>, existing: &BTreeMap<String, String>| {
        wanted.iter().all(|(key, value)| existing.get(key) == Some(value))
    };
    existing.data == wanted.data
        && existing.owner_references() == wanted.owner_references()
        && holds(wanted.labels(), existing.labels())
        && holds(wanted.annotations(), existing.annotations())
}

fn owner_tag(user: &User) -> String {
    format!("namespace:{}", namespace(user))
}

/// None if the broker has no such user.
async fn is_ours(user: &User, broker: &Client) -> Result<Option<bool>, Error> {
    #[derive(Deserialize)]
    struct Found {
        tags: Vec<String>,
    }
    let found: Option<Found> = broker.find(&["users", user.broker_name()]).await?;
    Ok(found.map(|found| found.tags.contains(&owner_tag(user))))
}

async fn revoke(user: &User, is_unwanted: impl Fn(&str) -> bool, broker: &Client) -> Result<(), Error> {
    #[derive(Deserialize)]
    struct Held {
        vhost: String,
    }
    let held: Option<Vec<Held>> = broker.find(&["users", user.broker_name(), "permissions"]).await?;
    for Held { vhost } in held.unwrap_or_default() {
        if is_unwanted(&vhost) {
            broker.delete_permissions(&vhost, user.broker_name()).await?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::parse;

    #[test]
    fn a_secret_is_written_again_only_if_a_part_of_the_operators_differs() {
        let secret = |labels: &str, password: &str| -> Secret {
            parse(&format!("{{metadata: {{labels: {{{labels}}}}}, data: {{password: {password}}}}}"))
        };
        let wanted = secret("by: us", "YQ==");
        assert!(is_written(&wanted, &secret("by: us, team: red", "YQ==")));
        assert!(!is_written(&wanted, &secret("by: us", "Yg==")));
        assert!(!is_written(&wanted, &secret("team: red", "YQ==")));
    }
}
