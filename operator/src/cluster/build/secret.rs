use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use leveret_crds::Cluster;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rand::distr::{Alphanumeric, SampleString};

use super::names::{AMQP, Names, child_metadata};
use crate::change::name;
use crate::verdict::{Step, Verdict};

const PASSWORD_CHARACTERS: usize = 32;
const RESERVED_IN_URIS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// It has no `Debug`, for it holds a password.
pub struct Credentials {
    pub username: String,
    pub password: String,
}

impl Credentials {
    /// The username is fixed, so that over kept volumes a new password replaces the old one.
    pub fn kept_or_new(secret: Option<&Secret>, username: &str) -> Step<Self> {
        let password = || Alphanumeric.sample_string(&mut rand::rng(), PASSWORD_CHARACTERS);
        Ok(Self {
            username: text(secret, "username")?.unwrap_or_else(|| username.to_owned()),
            password: text(secret, "password")?.unwrap_or_else(password),
        })
    }
}

fn text(secret: Option<&Secret>, key: &str) -> Step<Option<String>> {
    let Some(secret) = secret else { return Ok(None) };
    let bytes = secret.data.as_ref().and_then(|data| data.get(key)).filter(|bytes| !bytes.0.is_empty());
    bytes.map(|bytes| String::from_utf8(bytes.0.clone())).transpose().map_err(|_| {
        let message =
            format!("{key} in Secret {} is not UTF-8: change it, or remove it for a new one", name(secret));
        Verdict::stalled("Invalid", message)
    })
}

pub fn admin(cluster: &Cluster, admin: &Credentials) -> Secret {
    secret(
        cluster,
        Names::of(cluster).admin_secret(),
        &[("username", &admin.username), ("password", &admin.password)],
    )
}

pub fn default_user(cluster: &Cluster, user: &Credentials) -> Secret {
    let names = Names::of(cluster);
    let (host, port) = (names.host(), AMQP.number.to_string());
    let [username, password] =
        [&user.username, &user.password].map(|text| utf8_percent_encode(text, RESERVED_IN_URIS));
    // To some clients a bare `/` is the empty vhost.
    let uri = format!("amqp://{username}:{password}@{host}:{port}/%2F");
    let entries = [
        ("username", &*user.username),
        ("password", &user.password),
        ("host", &host),
        ("port", &port),
        ("uri", &uri),
        ("connection_string", &uri),
    ];
    secret(cluster, names.default_user_secret(), &entries)
}

fn secret(cluster: &Cluster, name: String, entries: &[(&str, &str)]) -> Secret {
    let data = entries.iter().map(|&(key, value)| (key.to_owned(), ByteString(value.into()))).collect();
    Secret { metadata: child_metadata(cluster, name), data: Some(data), ..Secret::default() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::{parse, resource};

    #[test]
    fn the_uri_encodes_the_password_and_the_default_vhost() {
        let user = Credentials { username: "default_user".into(), password: "p@ss/é %:".into() };
        let secret = default_user(&resource("shop", ""), &user);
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
        let secret = admin(&resource("shop", ""), &first);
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
