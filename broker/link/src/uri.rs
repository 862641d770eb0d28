//! AMQP URIs as RabbitMQ reads them. No error and no `Display` shows the user or the password.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use url::Url;

const GUEST: &str = "guest";

/// It has no `Debug`, for it holds a password.
#[derive(Clone)]
pub struct Uri {
    /// Empty for the broker that reads the URI.
    pub(crate) host: String,
    pub(crate) port: u16,
    pub(crate) username: String,
    pub(crate) password: String,
    pub vhost: String,
    pub(crate) heartbeat_seconds: u16,
    pub(crate) timeout: Duration,
    pub(crate) logs_in_by_certificate: bool,
    pub tls: Option<Tls>,
}

#[derive(Clone, Default)]
pub struct Tls {
    /// Trusted in place of the public roots.
    pub authorities: Option<PathBuf>,
    pub(crate) certificate: Option<PathBuf>,
    pub(crate) key: Option<PathBuf>,
    pub(crate) server_name: Option<String>,
}

impl Uri {
    pub fn is_local(&self) -> bool {
        self.host.is_empty()
    }

    fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let number = || format!("{key} takes a whole number");
        match (key, value, &mut self.tls) {
            ("heartbeat", ..) => self.heartbeat_seconds = value.parse().ok().with_context(number)?,
            ("connection_timeout", ..) => {
                let milliseconds: u32 = value.parse().ok().filter(|&ms| ms > 0).with_context(number)?;
                self.timeout = Duration::from_millis(milliseconds.into());
            }
            ("auth_mechanism", "plain", _) | ("verify", "verify_peer", _) => {}
            ("auth_mechanism", "external", Some(_)) => self.logs_in_by_certificate = true,
            ("auth_mechanism", ..) => bail!("auth_mechanism takes plain, or with amqps external"),
            ("verify", ..) => bail!("certificates are always verified: name the authority in cacertfile"),
            ("cacertfile", _, Some(tls)) => tls.authorities = Some(value.into()),
            ("certfile", _, Some(tls)) => tls.certificate = Some(value.into()),
            ("keyfile", _, Some(tls)) => tls.key = Some(value.into()),
            ("server_name_indication", _, Some(tls)) => tls.server_name = Some(value.into()),
            _ => bail!(
                "a parameter is unknown; there are heartbeat, connection_timeout, auth_mechanism, and with \
                 amqps cacertfile, certfile, keyfile, verify and server_name_indication"
            ),
        }
        Ok(())
    }
}

impl FromStr for Uri {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (scheme, rest) = text.trim().split_once("://").unwrap_or_default();
        let (tls, default_port) = match scheme {
            "amqp" => (None, 5672),
            "amqps" => (Some(Tls::default()), 5671),
            _ => bail!("the URI must start with amqp:// or amqps://"),
        };
        // Otherwise the end of a password would be taken for the vhost, and shown.
        let (authority, tail) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        ensure!(
            !tail.contains(['@', '#']),
            "the URI has a stray @ or #: percent-encode the user, the password and the vhost"
        );
        ensure!(
            !authority.ends_with('@'),
            "the URI has a login but no host: without a host, a shovel has all rights"
        );
        let url = Url::parse(&format!("{scheme}://{authority}{tail}"));
        let url = url.map_err(|error| anyhow!("the URI is invalid: {error}"))?;
        let decoded = |part: &str, default: &str| match percent_decode_str(part).decode_utf8() {
            Ok(text) if text.is_empty() => Ok(default.to_owned()),
            Ok(text) => Ok(text.into_owned()),
            Err(_) => Err(anyhow!("a part of the URI is not UTF-8")),
        };
        let path = url.path().strip_prefix('/').unwrap_or_default();
        ensure!(!path.contains('/'), "the URI has more than one /: write those of a vhost as %2F");
        let mut uri = Self {
            host: url.host_str().unwrap_or_default().to_owned(),
            port: url.port().unwrap_or(default_port),
            username: decoded(url.username(), GUEST)?,
            password: decoded(url.password().unwrap_or_default(), GUEST)?,
            vhost: decoded(path, "/")?,
            heartbeat_seconds: 10,
            timeout: Duration::from_secs(10),
            logs_in_by_certificate: false,
            tls,
        };
        ensure!(uri.vhost.len() <= u8::MAX.into(), "the URI's vhost is longer than 255 bytes");
        url.query_pairs().try_for_each(|(key, value)| uri.set(&key, &value))?;
        let is_paired = uri.tls.as_ref().is_none_or(|tls| tls.certificate.is_some() == tls.key.is_some());
        ensure!(is_paired, "certfile and keyfile go together");
        Ok(uri)
    }
}

impl fmt::Display for Uri {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "amqp{}://", if self.tls.is_some() { "s" } else { "" })?;
        if !self.is_local() {
            write!(f, "{}:{}", self.host, self.port)?;
        }
        write!(f, "/{}", utf8_percent_encode(&self.vhost, NON_ALPHANUMERIC))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_uri_is_shown_without_its_login() {
        for (text, shown) in [
            ("amqp://", "amqp:///%2F"),
            ("amqp:///shop", "amqp:///shop"),
            ("amqp://someone:hunter2@old\n", "amqp://old:5672/%2F"),
            ("amqps://someone:hunter2@[::1]/a%2Fb?heartbeat=5", "amqps://[::1]:5671/a%2Fb"),
        ] {
            assert_eq!(text.parse::<Uri>().unwrap().to_string(), shown);
        }
        assert_eq!("amqp://a:p%40ss%2F@old".parse::<Uri>().unwrap().password, "p@ss/");
    }

    #[test]
    fn a_bad_uri_is_refused_without_being_quoted() {
        for text in [
            "someone:hunter2@old",
            "amqp://someone:hunter2@/shop",
            "amqp://someone:12/hunter2@old",
            "amqp://someone:12?hunter2@old",
            "amqp://someone:hunter2",
            "amqp://old?hunter2",
            "amqp://old?heartbeat=hunter2",
            "amqps://old?verify=verify_none",
            "amqps://old?keyfile=hunter2",
        ] {
            let complaint = format!("{:#}", text.parse::<Uri>().err().expect(text));
            assert!(!complaint.contains("hunter2"), "{complaint}");
        }
    }
}
