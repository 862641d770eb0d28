//! Tests that take minutes each, or need three nodes. Run them by `make kind-test-long`.

mod celery;
mod chart;
mod jobs;
mod nodes;
mod pods;
mod resize;
mod rollout;
mod scale;
mod survival;
mod tls;
