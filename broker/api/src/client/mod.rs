//! A client of the API. `routes` has its typed calls.

mod routes;

use std::io;
use std::time::Duration;

use futures::{Stream, StreamExt, TryStreamExt};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
pub use reqwest::Method;
use reqwest::{RequestBuilder, Response, Url};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio_util::codec::{FramedRead, LinesCodec, LinesCodecError};
use tokio_util::io::StreamReader;

use crate::{HEARTBEAT_INTERVAL, Refusal, RefusalKind, WatchEvent};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// Three missed heartbeats end a watch. The same silence ends any other request.
const READ_TIMEOUT: Duration = HEARTBEAT_INTERVAL.saturating_mul(3);
const MAX_WATCH_LINE_BYTES: usize = 4 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0:?} is not a broker's address: write it like http://localhost:15672")]
    Address(String),
    #[error("the name {0:?} cannot be part of a URL")]
    Name(String),
    #[error("{}", .0.reason)]
    Refused(Refusal),
    #[error("the request to the broker failed")]
    Transport(#[from] reqwest::Error),
    #[error("the watch broke off")]
    Watch(#[from] LinesCodecError),
    #[error("the broker sent JSON that cannot be read")]
    Json(#[from] serde_json::Error),
}

impl Error {
    /// Whether the broker answered, and refused for this cause.
    pub fn is(&self, kind: RefusalKind) -> bool {
        matches!(self, Self::Refused(refusal) if refusal.error == kind)
    }
}

/// Cheap to clone; clones share their connections. It has no `Debug`, for it holds a password.
#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    /// Bears any silence, for calls that bring their own timeout.
    patient: reqwest::Client,
    base: Url,
    username: String,
    password: String,
}

impl Client {
    /// `address` is the root of the HTTP listener, such as `http://localhost:15672`.
    pub fn new(address: &str, username: &str, password: &str) -> Result<Self, Error> {
        Self::trusting(address, username, password, &[] as &[&[u8]])
    }

    /// With the feature `https`, the address may be that, if one of these DER certificates vouches for it.
    pub fn trusting(
        address: &str,
        username: &str,
        password: &str,
        roots: &[impl AsRef<[u8]>],
    ) -> Result<Self, Error> {
        let is_secure = cfg!(feature = "https") && !roots.is_empty();
        let base = Url::parse(address)
            .ok()
            .filter(|url| url.scheme() == "http" || is_secure && url.scheme() == "https")
            .ok_or_else(|| Error::Address(address.to_owned()))?;
        let builder = || {
            let builder = reqwest::Client::builder().no_proxy().connect_timeout(CONNECT_TIMEOUT);
            // Never the system's, which an empty image lacks.
            #[cfg(feature = "https")]
            let builder = builder
                .tls_certs_only(roots.iter().flat_map(|root| reqwest::Certificate::from_der(root.as_ref())));
            builder
        };
        let (http, patient) = (builder().read_timeout(READ_TIMEOUT).build()?, builder().build()?);
        Ok(Self { http, patient, base, username: username.to_owned(), password: password.to_owned() })
    }

    /// Any route, given as its segments after `/api`, for as long as `timeout`. An empty answer is null.
    pub async fn call(
        &self,
        method: Method,
        path: &[&str],
        query: &[(&str, &str)],
        body: Option<Vec<u8>>,
        timeout: Duration,
    ) -> Result<Value, Error> {
        let request = self.authenticated(self.patient.request(method, self.url(path)?));
        let request = request.query(query).timeout(timeout).header("content-type", "application/json");
        let answer = send(request.body(body.unwrap_or_default())).await?.bytes().await?;
        Ok(if answer.is_empty() { Value::Null } else { serde_json::from_slice(&answer)? })
    }

    /// The broker's state, then its changes. A silent broker ends the stream with an error.
    pub async fn watch(&self) -> Result<impl Stream<Item = Result<WatchEvent, Error>> + use<>, Error> {
        let response = send(self.request(Method::GET, &["leveret", "watch"])?).await?;
        let body = StreamReader::new(response.bytes_stream().map_err(io::Error::other));
        let lines = FramedRead::new(body, LinesCodec::new_with_max_length(MAX_WATCH_LINE_BYTES));
        Ok(lines.map(|line| Ok(serde_json::from_str(&line?)?)))
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &[&str]) -> Result<T, Error> {
        Ok(send(self.request(Method::GET, path)?).await?.json().await?)
    }

    /// None if there is no such object.
    pub async fn find<T: DeserializeOwned>(&self, path: &[&str]) -> Result<Option<T>, Error> {
        match self.get(path).await {
            Err(error) if error.is(RefusalKind::NotFound) => Ok(None),
            found => found.map(Some),
        }
    }

    pub async fn put(&self, path: &[&str], body: &impl Serialize) -> Result<(), Error> {
        send(self.request(Method::PUT, path)?.json(body)).await.map(drop)
    }

    async fn post(&self, path: &[&str], body: &impl Serialize) -> Result<(), Error> {
        send(self.request(Method::POST, path)?.json(body)).await.map(drop)
    }

    async fn ask<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &[&str],
        body: &impl Serialize,
    ) -> Result<T, Error> {
        Ok(send(self.request(method, path)?.json(body)).await?.json().await?)
    }

    /// What does not exist counts as deleted.
    pub async fn delete(&self, path: &[&str], query: &[(&str, bool)]) -> Result<(), Error> {
        match send(self.request(Method::DELETE, path)?.query(query)).await {
            Err(error) if error.is(RefusalKind::NotFound) => Ok(()),
            deleted => deleted.map(drop),
        }
    }

    fn request(&self, method: Method, path: &[&str]) -> Result<RequestBuilder, Error> {
        Ok(self.authenticated(self.http.request(method, self.url(path)?)))
    }

    fn authenticated(&self, request: RequestBuilder) -> RequestBuilder {
        request.basic_auth(&self.username, Some(&self.password))
    }

    fn url(&self, segments: &[&str]) -> Result<Url, Error> {
        let mut path = format!("{}/api", self.base.path().trim_end_matches('/'));
        for &segment in segments {
            // URLs resolve these however they are encoded, which would name another object.
            if matches!(segment, "" | "." | "..") {
                return Err(Error::Name(segment.to_owned()));
            }
            path.push('/');
            path.extend(utf8_percent_encode(segment, NON_ALPHANUMERIC));
        }
        let mut url = self.base.clone();
        url.set_path(&path);
        Ok(url)
    }
}

async fn send(request: RequestBuilder) -> Result<Response, Error> {
    let response = request.send().await?;
    match response.error_for_status_ref() {
        Ok(_) => Ok(response),
        Err(status) => Err(response.json().await.map_or(Error::Transport(status), Error::Refused)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn client() -> Client {
        Client::new("http://localhost:15672", "guest", "guest").unwrap()
    }

    #[test]
    fn a_name_stays_one_segment_whatever_it_holds() {
        let url = client().url(&["queues", "/", "50% é?#\t"]).unwrap();
        assert_eq!(url.path(), "/api/queues/%2F/50%25%20%C3%A9%3F%23%09");
    }

    #[test]
    fn a_name_that_a_url_would_resolve_is_refused() {
        assert!(matches!(client().url(&["queues", "/", ".."]), Err(Error::Name(_))));
    }

    #[test]
    fn an_address_without_a_scheme_is_refused() {
        assert!(matches!(Client::new("localhost:15672", "a", "b"), Err(Error::Address(_))));
    }
}
