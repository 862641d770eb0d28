//! The version of what groups store and peers exchange.
//!
//! The registry logs one version for the cluster. A release may add commands, fields and messages, but
//! uses none of them before [`Node::format`] has reached their version. Until then an older release
//! reads all that it writes, so the two run side by side, and going back is safe.

use crate::error::{Failure, Result};
use crate::node::in_time;
use crate::registry::RegistryOp;
use crate::{Error, Node};

const NEWEST: u32 = 1;

/// The highest version that this build knows. A debug build can play the next release, to test upgrades.
pub fn newest_format() -> u32 {
    let is_asked = || std::env::var("LEVERET_REHEARSE_FORMAT").is_ok_and(|it| it == "true");
    NEWEST + u32::from(cfg!(debug_assertions) && is_asked())
}

pub fn check_known(format: u32) -> Result<()> {
    if format <= newest_format() { Ok(()) } else { Err(Failure::Format(format)) }
}

impl Node {
    pub async fn raise_format(&self, format: u32) -> Result<(), Error> {
        in_time(self.submit(RegistryOp::RaiseFormat(format))).await.map(drop)
    }
}
