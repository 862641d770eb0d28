//! For unit tests: resources, written as users write them, and a broker to put them on.

use std::sync::Arc;

use axum::http::{Method, StatusCode, Uri};
use axum::{Json, Router};
use leveret_api::{Client, Refusal, RefusalKind};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::net::TcpListener;

pub fn parse<T: DeserializeOwned>(yaml: &str) -> T {
    serde_json::from_value(serde_saphyr::from_str(yaml).unwrap()).unwrap()
}

/// A resource named `name` in the namespace `store`.
pub fn resource<K: DeserializeOwned>(name: &str, spec: &str) -> K {
    parse(&format!(
        "{{metadata: {{name: {name}, namespace: store, uid: uid-1, generation: 7}}, spec: {{{spec}}}}}"
    ))
}

pub fn shop() -> crate::change::ClusterKey {
    crate::change::ClusterKey { namespace: "store".into(), name: "shop".into() }
}

/// Answers a GET with what it holds under that path, and only notes any other request.
pub struct FakeBroker {
    pub client: Client,
    writes: Arc<Mutex<Vec<String>>>,
}

impl FakeBroker {
    pub async fn holding(objects: Value) -> Self {
        let writes = Arc::<Mutex<Vec<String>>>::default();
        let noted = writes.clone();
        let answer = move |method: Method, uri: Uri, _body: String| async move {
            if method != Method::GET {
                noted.lock().push(format!("{method} {}", uri.path()));
                return (StatusCode::OK, Json(Value::Null));
            }
            match objects.get(uri.path()) {
                Some(object) => (StatusCode::OK, Json(object.clone())),
                None => (StatusCode::NOT_FOUND, Json(json!(Refusal::new(RefusalKind::NotFound, "")))),
            }
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let client = Client::new(&format!("http://{}", listener.local_addr().unwrap()), "", "").unwrap();
        tokio::spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());
        Self { client, writes }
    }

    pub fn writes(&self) -> Vec<String> {
        self.writes.lock().clone()
    }
}
