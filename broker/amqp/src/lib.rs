//! The AMQP 0-9-1 wire format with RabbitMQ's extensions, for both ends of a connection. No I/O.
//!
//! Decoding borrows from the input, and encoding appends to a `Vec<u8>`. Strings are bytes, since
//! clients send keys and ids that are not UTF-8. A [`FieldTable`] is owned and can be edited; a
//! [`TableRef`] reads the same bytes in place, and is what [`Properties`] gives as headers.

mod error;
mod properties;
mod table;
mod table_ref;
mod value;
mod wire;

pub use error::DecodeError;
pub use properties::Properties;
pub use table::FieldTable;
pub use table_ref::{ArrayRef, MAX_TABLE_DEPTH, TableRef};
pub use value::{FieldRef, FieldValue};
