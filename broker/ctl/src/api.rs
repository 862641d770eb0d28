//! Blocking calls to the HTTP API. Answers stay JSON, so that `--output json` loses no field.

use std::path::Path;
use std::time::Duration;

use anyhow::{Error, Result, anyhow, bail};
use leveret_api::{Client, Method, RefusalKind};
use serde_json::Value;
use tokio::runtime::{self, Runtime};

use crate::credentials::Credentials;

const READ_TIMEOUT: Duration = Duration::from_secs(30);
/// An import or a purge answers only once all of it is on disk.
const WRITE_TIMEOUT: Duration = Duration::from_secs(600);

pub struct Api {
    client: Client,
    runtime: Runtime,
    username: String,
}

impl Api {
    pub fn new(
        url: &str,
        ca_file: Option<&Path>,
        Credentials { username, password }: Credentials,
    ) -> Result<Self> {
        let roots = match ca_file {
            Some(file) => leveret_link::authorities(file)?,
            None if url.to_ascii_lowercase().starts_with("https:") => leveret_link::public_roots(),
            None => Vec::new(),
        };
        let client = Client::trusting(url, &username, &password, &roots)?;
        Ok(Self { client, runtime: runtime::Builder::new_current_thread().enable_all().build()?, username })
    }

    pub fn get(&self, path: &[&str]) -> Result<Value> {
        self.query(path, &[])
    }

    pub fn query(&self, path: &[&str], query: &[(&str, &str)]) -> Result<Value> {
        self.call(Method::GET, path, query, None, READ_TIMEOUT)
    }

    pub fn list(&self, path: &[&str]) -> Result<Vec<Value>> {
        items(self.get(path)?)
    }

    pub fn post(&self, path: &[&str], body: impl ToString) -> Result<Value> {
        self.post_bytes(path, body.to_string().into_bytes())
    }

    pub fn post_bytes(&self, path: &[&str], body: Vec<u8>) -> Result<Value> {
        self.call(Method::POST, path, &[], Some(body), WRITE_TIMEOUT)
    }

    pub fn delete(&self, path: &[&str]) -> Result<Value> {
        self.call(Method::DELETE, path, &[], None, WRITE_TIMEOUT)
    }

    fn call(
        &self,
        method: Method,
        path: &[&str],
        query: &[(&str, &str)],
        body: Option<Vec<u8>>,
        timeout: Duration,
    ) -> Result<Value> {
        let answer = self.runtime.block_on(self.client.call(method, path, query, body, timeout));
        answer.map_err(|error| match &error {
            _ if error.is(RefusalKind::NotAuthorized) => {
                anyhow!("the broker refused the user {:?} (see --username): {error}", self.username)
            }
            leveret_api::Error::Transport(_) => Error::new(error).context("no usable answer (see --url)"),
            _ => error.into(),
        })
    }
}

pub fn is_not_found(error: &Error) -> bool {
    is_refusal(error, RefusalKind::NotFound)
}

pub fn is_refusal(error: &Error, kind: RefusalKind) -> bool {
    error.downcast_ref::<leveret_api::Error>().is_some_and(|error| error.is(kind))
}

pub fn items(answer: Value) -> Result<Vec<Value>> {
    match answer {
        Value::Array(items) => Ok(items),
        _ => bail!("the answer is no list: is --url a broker's HTTP listener?"),
    }
}
