//! Three or five real processes that act as one broker.

mod any_node;
mod failover;
mod features;
mod membership;
mod placement;
mod survival;
mod upgrade;
