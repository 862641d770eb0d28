//! What resources put on a broker: Vhosts, Users, Policies, Exchanges, Queues, Bindings and Shovels.
//!
//! `object` is the reconciler of every kind that has a name there, and each kind's file says what to ask
//! of the broker. `managed` is what queues and exchanges share. `binding` has its own reconciler.
//! `deletion` bounds how long any of them holds up a deletion.

mod arguments;
mod binding;
mod counts;
mod dead_letters;
mod deletion;
mod discard;
mod exchange;
mod managed;
mod object;
mod policy;
mod queue;
mod shovel;
mod user;
mod vhost;

pub use self::counts::refresh_counts;
