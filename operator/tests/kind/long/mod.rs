//! Tests that take minutes each, or need three nodes. Run them by `make kind-test-long`.

mod chart;
mod jobs;
mod nodes;
mod resize;
mod rollout;
mod scale;
