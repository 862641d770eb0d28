//! The metrics port: Prometheus's text format, and the probes. It opens before recovery starts.
//!
//! Nothing is kept for it: `node` and `queues` read the broker's own counts at each scrape, and `page`
//! writes them down.

mod bounds;
mod node;
pub mod page;
mod queues;

use std::convert::Infallible;
use std::sync::{Arc, OnceLock};

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

pub use self::node::descriptors;
use self::page::Page;
use self::queues::{Led, Scope};
use crate::broker::Broker;
use crate::http;

type Slot = Arc<OnceLock<Arc<Broker>>>;

/// Runs as long as the process, which is live also while it stops.
pub async fn serve(broker: Slot, listener: TcpListener) {
    let router = Router::new().fallback(handle).with_state(broker);
    http::listener::serve(listener, None, router, CancellationToken::new()).await;
}

async fn handle(State(slot): State<Slot>, uri: Uri) -> Response {
    let starting = (StatusCode::SERVICE_UNAVAILABLE, "not ready\n");
    let scope = match uri.path().trim_end_matches('/') {
        "/health/live" => return "live\n".into_response(),
        "/health/ready" if slot.get().is_some_and(|broker| http::is_in_service(broker)) => {
            return "ready\n".into_response();
        }
        "/health/ready" => return starting.into_response(),
        "/metrics" => Scope::Aggregated,
        "/metrics/per-object" => Scope::PerObject,
        "/metrics/detailed" => match Scope::detailed(uri.query().unwrap_or_default()) {
            Ok(scope) => scope,
            Err(reason) => return (StatusCode::BAD_REQUEST, reason).into_response(),
        },
        _ => return (StatusCode::NOT_FOUND, "try /metrics\n").into_response(),
    };
    slot.get().map_or_else(|| starting.into_response(), |broker| scrape(broker, scope))
}

fn scrape(broker: &Broker, scope: Scope) -> Response {
    let mut head = Page::default();
    node::write_identity(&mut head, broker, scope.endpoint());
    let led = Led::read(broker, scope);
    if !matches!(led.scope, Scope::Detailed { .. }) {
        node::write(&mut head, broker);
        bounds::write(&mut head, broker);
        led.write_counts(&mut head);
    }
    // One metric at a time, so that a page of many queues is never whole in memory.
    let chunks = stream::iter([head].into_iter().chain(led.into_pages())).then(async |page| {
        tokio::task::yield_now().await;
        Ok::<_, Infallible>(String::from(page))
    });
    ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], Body::from_stream(chunks)).into_response()
}
