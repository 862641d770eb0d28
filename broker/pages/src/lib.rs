//! The one paged ordered structure: a copy-on-write B+tree whose nodes are blobs in the log.
//!
//! [`PagedMap`] holds the root. `node` says what a page contains, `descent` is the one way down to
//! a leaf and back, `residency` decides what stays in memory, and `sweep` has the walks over many
//! pages. All reading and writing goes through a [`Store`], and no result depends on what is cached.

mod descent;
mod map;
#[cfg(any(test, feature = "testing"))]
mod memory_store;
mod node;
mod residency;
mod salvage;
mod store;
mod sweep;
#[cfg(test)]
mod tests;

pub use map::PagedMap;
#[cfg(any(test, feature = "testing"))]
pub use memory_store::MemoryStore;
pub use node::{Key, Value};
pub use residency::DEFAULT_BUDGET_BYTES;
pub use salvage::unless_damaged;
pub use store::{Error, Result, Store};
