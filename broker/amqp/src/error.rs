use crate::MAX_TABLE_DEPTH;

/// Why bytes are not valid AMQP.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("{0} is cut short")]
    Truncated(&'static str),
    #[error("{0} is followed by bytes that belong to no field")]
    TrailingBytes(&'static str),
    #[error("a field table holds a value of unknown type '{}'", .0.escape_ascii())]
    UnknownFieldType(u8),
    #[error("a field table is nested more than {MAX_TABLE_DEPTH} deep")]
    TableTooDeep,
    #[error("a field table has a key of {0} bytes, and at most 255 fit")]
    KeyTooLong(usize),
    #[error("the property flags {0:#06x} name a property that does not exist")]
    UnknownProperty(u16),
    #[error("no method has class id {class} and method id {method}")]
    UnknownMethod { class: u16, method: u16 },
    #[error("a content header is for class {0}, but only class 60 (basic) has content")]
    UnknownContentClass(u16),
    #[error("a frame has the unknown type {0}")]
    UnknownFrameType(u8),
    #[error("a frame of {size} bytes is larger than the agreed frame_max of {frame_max}")]
    FrameTooLarge { size: u64, frame_max: u32 },
    #[error("a frame ends in {0:#04x} instead of 0xce")]
    BadFrameEnd(u8),
}
