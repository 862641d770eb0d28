//! A body that comes in several frames.

use std::io;

use leveret_queue::{Batch, BatchBuilder, Message};

use crate::amqp::Room;
use crate::amqp::room::{Share, Spooled};

/// More than all of a message but its body and its properties takes up in a batch.
const ADDRESS_BYTES: usize = 1024;

pub enum Gathering {
    /// Where it will stay.
    Resident {
        builder: BatchBuilder,
        _room: Share,
    },
    Spooled(Spooled),
}

impl Gathering {
    /// `message` has no body yet. Half of the pool is left to transactions, which cannot be spooled.
    pub fn begin(room: &Room, message: &Message<'_>, body_bytes: usize) -> Self {
        if room.unfinished.used_bytes() + body_bytes > room.unfinished.limit_bytes / 2 {
            return Self::Spooled(room.spool.begin());
        }
        Self::Resident { builder: builder(message, body_bytes), _room: room.unfinished.share(body_bytes) }
    }

    pub fn extend(&mut self, piece: &[u8]) -> io::Result<()> {
        match self {
            Self::Resident { builder, .. } => builder.extend_body(piece),
            Self::Spooled(spooled) => spooled.push(piece)?,
        }
        Ok(())
    }

    pub fn finish(self, message: &Message<'_>) -> io::Result<Batch> {
        let mut builder = match self {
            Self::Resident { builder, .. } => builder,
            Self::Spooled(mut spooled) => {
                let mut builder = builder(message, spooled.len());
                while !spooled.is_empty() {
                    let piece = spooled.front()?;
                    builder.extend_body(&piece);
                    spooled.advance(piece.len());
                }
                builder
            }
        };
        Ok(builder.finish().expect("it holds a message"))
    }
}

fn builder(message: &Message<'_>, body_bytes: usize) -> BatchBuilder {
    let mut builder = BatchBuilder::default();
    builder.reserve(ADDRESS_BYTES + message.properties.len() + message.blind_copies.len() + body_bytes);
    builder.push(message);
    builder
}
