//! The HTTP API and the metrics port, as plain JSON and text.

use std::net::{IpAddr, SocketAddr};
use std::sync::LazyLock;

use reqwest::{Method, RequestBuilder, Response};
use serde_json::{Value, json};

use crate::{eventually, succeed};

/// Each call returns the status and the body, which is null unless it is JSON.
pub struct Http {
    address: SocketAddr,
    credentials: Option<(String, String)>,
    source: Option<IpAddr>,
}

impl Http {
    pub fn new(address: SocketAddr) -> Self {
        Self { address, credentials: None, source: None }
    }

    /// Connects from another loopback address.
    pub fn from(self, source: IpAddr) -> Self {
        Self { source: Some(source), ..self }
    }

    pub fn login(self, user: &str, password: &str) -> Self {
        Self { credentials: Some((user.into(), password.into())), ..self }
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> (u16, Value) {
        answer(self.request(Method::GET, path))
    }

    #[track_caller]
    pub fn put(&self, path: &str, body: &Value) -> (u16, Value) {
        answer(self.request(Method::PUT, path).json(body))
    }

    /// A PUT that must work.
    #[track_caller]
    pub fn set(&self, path: &str, body: Value) {
        let (status, answer) = self.put(path, &body);
        assert!(status < 300, "PUT {path} gave {status}: {answer}");
    }

    /// Gives a user the password `secret`, and these patterns for configure, write and read on `/`.
    #[track_caller]
    pub fn add_user(&self, name: &str, [configure, write, read]: [&str; 3]) {
        self.set(&format!("/api/users/{name}"), json!({"password": "secret", "tags": ""}));
        let rights = json!({"configure": configure, "write": write, "read": read});
        self.set(&format!("/api/permissions/%2F/{name}"), rights);
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: &Value) -> (u16, Value) {
        answer(self.request(Method::POST, path).json(body))
    }

    #[track_caller]
    pub fn delete(&self, path: &str) -> (u16, Value) {
        answer(self.request(Method::DELETE, path))
    }

    /// Any request, for a test that looks at headers or does not want the body.
    #[track_caller]
    pub fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Response {
        let request = self.request(method.parse().unwrap(), path).body(body.to_owned());
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        succeed(async { request.send().await })
    }

    #[track_caller]
    pub fn metrics(&self, path: &str) -> Metrics {
        Metrics(succeed(self.stream(path).text()))
    }

    #[track_caller]
    pub fn watch(&self) -> Watch {
        let response = self.stream("/api/leveret/watch");
        assert_eq!(response.headers()["content-type"], "application/x-ndjson");
        Watch { response, unread: Vec::new() }
    }

    #[track_caller]
    fn stream(&self, path: &str) -> Response {
        succeed(async { self.request(Method::GET, path).send().await?.error_for_status() })
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        // Making a client can read all of the system's certificates.
        static SHARED: LazyLock<reqwest::Client> = LazyLock::new(|| client(None));
        let client = self.source.map_or_else(|| SHARED.clone(), |source| client(Some(source)));
        let request = client.request(method, format!("http://{}{path}", self.address));
        match &self.credentials {
            Some((user, password)) => request.basic_auth(user, Some(password)),
            None => request,
        }
    }
}

/// Each request has a connection of its own, since brokers come and go.
fn client(source: Option<IpAddr>) -> reqwest::Client {
    reqwest::Client::builder().no_proxy().pool_max_idle_per_host(0).local_address(source).build().unwrap()
}

#[track_caller]
fn answer(request: RequestBuilder) -> (u16, Value) {
    let response = succeed(async { request.send().await });
    (response.status().as_u16(), serde_json::from_slice(&succeed(response.bytes())).unwrap_or_default())
}

/// One scrape, in Prometheus's text format.
pub struct Metrics(pub String);

impl Metrics {
    /// The sum of a metric's series, if it has any.
    pub fn sum(&self, name: &str) -> Option<f64> {
        self.sum_where(name, "")
    }

    /// The same, over the series whose labels contain `label`, such as `queue="orders"`.
    pub fn sum_where(&self, name: &str, label: &str) -> Option<f64> {
        let series = self.0.lines().filter_map(|line| line.strip_prefix(name));
        series
            .filter(|rest| rest.starts_with(['{', ' ']) && rest.contains(label))
            .map(|rest| rest.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
            .reduce(|sum, value| sum + value)
    }
}

pub struct Watch {
    response: Response,
    unread: Vec<u8>,
}

impl Watch {
    /// The next event, or none once the broker has ended the stream.
    #[track_caller]
    pub fn event(&mut self) -> Option<Value> {
        loop {
            if let Some(end) = self.unread.iter().position(|&byte| byte == b'\n') {
                let line: Vec<_> = self.unread.drain(..=end).collect();
                return Some(serde_json::from_slice(&line).unwrap());
            }
            self.unread.extend(succeed(self.response.chunk())?);
        }
    }

    /// Reads up to this event, and returns those before it. Depths are compared without their totals.
    #[track_caller]
    pub fn until(&mut self, wanted: &Value) -> Vec<Value> {
        let mut before = Vec::new();
        eventually(&wanted.to_string(), || {
            let mut event = self.event().expect("the watch ended");
            if let Some(depth) = event.get_mut("depth").and_then(Value::as_object_mut) {
                depth.retain(|field, _| !["published", "acknowledged"].contains(&field.as_str()));
            }
            if event == *wanted {
                return Some(());
            }
            before.push(event);
            None
        });
        before
    }
}
