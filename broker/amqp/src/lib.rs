//! The AMQP 0-9-1 wire format with RabbitMQ's extensions, for both ends of a connection. No I/O.
//!
//! [`Frame::parse`] cuts a stream into frames, whose payload is a [`Method`], a [`ContentHeader`] or a
//! piece of a body. A message is a method, a header with its [`Properties`], and body frames;
//! [`Content`] writes the last two.
//!
//! Decoding borrows from the input, and encoding appends to a `Vec<u8>`. Strings are bytes, since
//! clients send keys and ids that are not UTF-8. A [`FieldTable`] is owned and can be edited; a
//! [`TableRef`] reads the same bytes in place, and is what [`Properties`] gives as headers.

mod argument;
mod content;
mod delay;
mod error;
mod frame;
mod json;
pub mod method;
mod properties;
mod reply_code;
mod table;
mod table_ref;
#[cfg(test)]
mod tests;
mod value;
mod wire;

pub use argument::LongString;
pub use content::{Content, ContentHeader};
pub use delay::{DELAY_HEADER, requested_delay};
pub use error::DecodeError;
pub use frame::{
    FRAME_MIN_BYTES, FRAME_OVERHEAD_BYTES, Frame, FrameKind, HEARTBEAT_FRAME, PROTOCOL_HEADER,
    SERVER_CAPABILITIES, is_protocol_header,
};
pub use method::{Method, MethodId};
pub use properties::Properties;
pub use reply_code::ReplyCode;
pub use table::FieldTable;
pub use table_ref::{ArrayRef, MAX_TABLE_DEPTH, TableRef};
pub use value::{FieldRef, FieldValue};
