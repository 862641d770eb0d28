//! A sidecar's metrics port. It is ready once it listens, whatever the upstream does: that is its purpose.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, Uri};
use leveret_cluster::QueueHandle;
use leveret_link::Report;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::outbox;
use crate::http;
use crate::metrics::page::Page;

pub struct Probes {
    pub report: Arc<Report>,
    /// Set once it listens.
    outbox: OnceLock<Option<QueueHandle>>,
}

impl Probes {
    pub fn new(report: Report) -> Self {
        Self { report: Arc::new(report), outbox: OnceLock::new() }
    }

    pub fn open(&self, outbox: Option<QueueHandle>) {
        self.outbox.get_or_init(|| outbox);
    }

    pub async fn serve(self: Arc<Self>, listener: TcpListener) {
        let router = Router::new().fallback(handle).with_state(self);
        http::listener::serve(listener, None, router, CancellationToken::new()).await;
    }
}

async fn handle(State(probes): State<Arc<Probes>>, uri: Uri) -> (StatusCode, String) {
    let (status, text) = match (uri.path().trim_end_matches('/'), probes.outbox.get()) {
        ("/health/live", _) => (StatusCode::OK, "live\n"),
        ("/health/ready" | "/metrics", None) => (StatusCode::SERVICE_UNAVAILABLE, "not ready\n"),
        ("/health/ready", _) => (StatusCode::OK, "ready\n"),
        ("/metrics", Some(outbox)) => return (StatusCode::OK, scrape(&probes.report, outbox.as_ref()).await),
        _ => (StatusCode::NOT_FOUND, "try /metrics\n"),
    };
    (status, text.to_owned())
}

async fn scrape(report: &Report, outbox: Option<&QueueHandle>) -> String {
    let waiting = match outbox {
        Some(queue) => outbox::count(queue).await,
        None => report.pending.load(Relaxed),
    };
    let mut page = Page::default();
    for (name, help, value) in [
        ("forwarded_total", "Messages that the upstream confirmed", report.forwarded.load(Relaxed)),
        ("refused_total", "Times that it refused a message", report.refused.load(Relaxed)),
        ("waiting_messages", "Messages that it has not confirmed yet", waiting),
        ("held_up", "Whether the upstream is away, or refuses a message", report.trouble().is_some().into()),
    ] {
        page.single(&format!("leveret_sidecar_{name}"), "", help, value);
    }
    page.into()
}
