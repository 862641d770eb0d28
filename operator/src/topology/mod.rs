//! Exchanges, Queues and Bindings.
//!
//! `queue` and `exchange` build the broker's request from a spec, and `managed` is the reconciler that
//! they share. `binding` has its own. `deletion` bounds how long any of them holds up a deletion.

mod arguments;
mod binding;
mod deletion;
mod exchange;
mod managed;
mod queue;
