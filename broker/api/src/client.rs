//! A client for each route of the API.

use std::io;
use std::time::Duration;

use futures::{Stream, StreamExt, TryStreamExt};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Method, RequestBuilder, Response, Url};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio_util::codec::{FramedRead, LinesCodec, LinesCodecError};
use tokio_util::io::StreamReader;

use crate::{
    Applied, Binding, Claim, Deletion, HEARTBEAT_INTERVAL, ManagedExchange, ManagedQueue, Overview,
    Permissions, QueueInfo, Refusal, User, WatchEvent,
};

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
    #[error("the watch sent a line that is no event")]
    Event(#[from] serde_json::Error),
}

/// Cheap to clone; clones share their connections. It has no `Debug`, for it holds a password.
#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    base: Url,
    username: String,
    password: String,
}

impl Client {
    /// `address` is the root of the HTTP listener, such as `http://localhost:15672`.
    pub fn new(address: &str, username: &str, password: &str) -> Result<Self, Error> {
        let base = Url::parse(address)
            .ok()
            .filter(|url| url.scheme() == "http")
            .ok_or_else(|| Error::Address(address.to_owned()))?;
        let http = reqwest::Client::builder()
            .no_proxy()
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(READ_TIMEOUT)
            .build()?;
        Ok(Self { http, base, username: username.to_owned(), password: password.to_owned() })
    }

    pub async fn overview(&self) -> Result<Overview, Error> {
        self.get(&["overview"]).await
    }

    /// The queues of one vhost, or of all.
    pub async fn queues(&self, vhost: Option<&str>) -> Result<Vec<QueueInfo>, Error> {
        match vhost {
            Some(vhost) => self.get(&["queues", vhost]).await,
            None => self.get(&["queues"]).await,
        }
    }

    pub async fn queue(&self, vhost: &str, name: &str) -> Result<QueueInfo, Error> {
        self.get(&["queues", vhost, name]).await
    }

    pub async fn put_vhost(&self, name: &str) -> Result<(), Error> {
        send(self.request(Method::PUT, &["vhosts", name])?).await.map(drop)
    }

    pub async fn put_user(&self, name: &str, user: &User) -> Result<(), Error> {
        self.put(&["users", name], user).await.map(drop)
    }

    pub async fn put_permissions(&self, vhost: &str, user: &str, rights: &Permissions) -> Result<(), Error> {
        self.put(&["permissions", vhost, user], rights).await.map(drop)
    }

    pub async fn put_queue(&self, queue: &ManagedQueue) -> Result<Applied, Error> {
        Ok(self.put(&["leveret", "queues"], queue).await?.json().await?)
    }

    pub async fn release_queue(&self, claim: &Claim) -> Result<(), Error> {
        self.post(&["leveret", "queues", "release"], claim).await
    }

    pub async fn delete_queue(&self, deletion: &Deletion) -> Result<(), Error> {
        self.post(&["leveret", "queues", "delete"], deletion).await
    }

    pub async fn put_exchange(&self, exchange: &ManagedExchange) -> Result<Applied, Error> {
        Ok(self.put(&["leveret", "exchanges"], exchange).await?.json().await?)
    }

    pub async fn release_exchange(&self, claim: &Claim) -> Result<(), Error> {
        self.post(&["leveret", "exchanges", "release"], claim).await
    }

    pub async fn delete_exchange(&self, deletion: &Deletion) -> Result<(), Error> {
        self.post(&["leveret", "exchanges", "delete"], deletion).await
    }

    pub async fn bind(&self, binding: &Binding) -> Result<(), Error> {
        self.post(&["leveret", "bind"], binding).await
    }

    pub async fn unbind(&self, binding: &Binding) -> Result<(), Error> {
        self.post(&["leveret", "unbind"], binding).await
    }

    /// The broker's state, then its changes. A silent broker ends the stream with an error.
    pub async fn watch(&self) -> Result<impl Stream<Item = Result<WatchEvent, Error>> + use<>, Error> {
        let response = send(self.request(Method::GET, &["leveret", "watch"])?).await?;
        let body = StreamReader::new(response.bytes_stream().map_err(io::Error::other));
        let lines = FramedRead::new(body, LinesCodec::new_with_max_length(MAX_WATCH_LINE_BYTES));
        Ok(lines.map(|line| Ok(serde_json::from_str(&line?)?)))
    }

    async fn get<T: DeserializeOwned>(&self, path: &[&str]) -> Result<T, Error> {
        Ok(send(self.request(Method::GET, path)?).await?.json().await?)
    }

    async fn put(&self, path: &[&str], body: &impl Serialize) -> Result<Response, Error> {
        send(self.request(Method::PUT, path)?.json(body)).await
    }

    async fn post(&self, path: &[&str], body: &impl Serialize) -> Result<(), Error> {
        send(self.request(Method::POST, path)?.json(body)).await.map(drop)
    }

    fn request(&self, method: Method, path: &[&str]) -> Result<RequestBuilder, Error> {
        Ok(self.http.request(method, self.url(path)?).basic_auth(&self.username, Some(&self.password)))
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
