//! A user's name and password, and the Secret that holds them.

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use kube::api::ObjectMeta;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rand::distr::{Alphanumeric, SampleString};

use crate::change::{ClusterKey, name};
use crate::cluster::{AMQP, host};
use crate::verdict::{Step, Verdict};

const PASSWORD_CHARACTERS: usize = 32;
const RESERVED_IN_URIS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// It has no `Debug`, for it holds a password.
#[derive(Clone, PartialEq)]
pub struct Credentials {
    pub username: String,
    pub password: String,
}

impl Credentials {
    /// The username is fixed, so that over kept volumes a new password replaces the old one.
    pub fn kept_or_new(secret: Option<&Secret>, username: &str) -> Step<Self> {
        Ok(Self {
            username: text(secret, "username")?.unwrap_or_else(|| username.to_owned()),
            password: kept_or_random(secret, "password")?,
        })
    }

    /// A Secret with all that a client needs to connect to `vhost`.
    pub fn for_clients(&self, metadata: ObjectMeta, cluster: &ClusterKey, vhost: &str) -> Secret {
        let (host, port) = (host(cluster), AMQP.number.to_string());
        // The default vhost is encoded too: to some clients a bare `/` is the empty vhost.
        let [username, password, vhost] =
            [&self.username, &self.password, vhost].map(|text| utf8_percent_encode(text, RESERVED_IN_URIS));
        let uri = format!("amqp://{username}:{password}@{host}:{port}/{vhost}");
        let entries = [
            ("username", &*self.username),
            ("password", &self.password),
            ("host", &host),
            ("port", &port),
            ("uri", &uri),
            ("connection_string", &uri),
        ];
        secret(metadata, &entries)
    }
}

pub fn kept_or_random(secret: Option<&Secret>, key: &str) -> Step<String> {
    Ok(text(secret, key)?
        .unwrap_or_else(|| Alphanumeric.sample_string(&mut rand::rng(), PASSWORD_CHARACTERS)))
}

/// The value under `key`, unless it is missing or empty.
pub fn text(secret: Option<&Secret>, key: &str) -> Step<Option<String>> {
    let Some(secret) = secret else { return Ok(None) };
    let bytes = secret.data.as_ref().and_then(|data| data.get(key)).filter(|bytes| !bytes.0.is_empty());
    bytes.map(|bytes| String::from_utf8(bytes.0.clone())).transpose().map_err(|_| {
        Verdict::stalled("Invalid", format!("{key} in Secret {} is not UTF-8: change it", name(secret)))
    })
}

/// The value under `key` in a Secret that is not the operator's, and that Secret. `reason` is for its absence.
pub async fn supplied(
    api: Api<Secret>,
    name: &str,
    key: &str,
    reason: &'static str,
) -> Step<(String, Option<Secret>)> {
    let secret = api.get_opt(name).await?;
    let missing = || Verdict::waiting(reason, format!("there is no Secret {name} with the key {key:?}"));
    let value = text(secret.as_ref(), key).and_then(|value| value.ok_or_else(missing));
    Ok((value.map_err(Verdict::retry)?, secret))
}

pub fn secret(metadata: ObjectMeta, entries: &[(&str, &str)]) -> Secret {
    let data = entries.iter().map(|&(key, value)| (key.to_owned(), ByteString(value.into()))).collect();
    Secret { metadata, data: Some(data), ..Secret::default() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::{parse, shop};

    #[test]
    fn the_uri_encodes_the_password_and_the_default_vhost() {
        let user = Credentials { username: "default_user".into(), password: "p@ss/é %:".into() };
        let secret = user.for_clients(ObjectMeta::default(), &shop(), "/");
        assert_eq!(
            text(Some(&secret), "uri").unwrap().unwrap(),
            "amqp://default_user:p%40ss%2F%C3%A9%20%25%3A@shop.store.svc:5672/%2F"
        );
        let keys: Vec<_> = secret.data.unwrap().into_keys().collect();
        assert_eq!(keys, ["connection_string", "host", "password", "port", "uri", "username"]);
    }

    #[test]
    fn a_password_is_made_once_and_then_kept() {
        let first = Credentials::kept_or_new(None, "admin").unwrap();
        let secret = first.for_clients(ObjectMeta::default(), &shop(), "/");
        assert_eq!(Credentials::kept_or_new(Some(&secret), "admin").unwrap().password, first.password);
        assert_ne!(Credentials::kept_or_new(None, "admin").unwrap().password, first.password);
    }

    #[test]
    fn a_password_that_is_not_text_is_named_and_not_replaced() {
        let secret = parse("{metadata: {name: shop-admin}, data: {password: /w==}}");
        let verdict = Credentials::kept_or_new(Some(&secret), "admin").err().unwrap();
        assert!(verdict.message.starts_with("password in Secret shop-admin is not UTF-8"));
    }
}
