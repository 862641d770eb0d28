//! A frame is a type, a channel, a size, the payload and an end marker.

use crate::DecodeError;
use crate::wire::{Wire, fill_sized};

/// What a client sends first.
pub const PROTOCOL_HEADER: [u8; 8] = *b"AMQP\x00\x00\x09\x01";
/// What a broker, or a sidecar in its place, tells clients that it can do.
pub const SERVER_CAPABILITIES: [&str; 9] = [
    "publisher_confirms",
    "exchange_exchange_bindings",
    "basic.nack",
    "consumer_cancel_notify",
    "connection.blocked",
    "consumer_priorities",
    "authentication_failure_close",
    "per_consumer_qos",
    "direct_reply_to",
];
/// The least `frame_max` that peers may agree on.
pub const FRAME_MIN_BYTES: u32 = 4096;
/// The bytes of a frame that are not payload.
pub const FRAME_OVERHEAD_BYTES: usize = PREFIX_BYTES + 1;
pub const HEARTBEAT_FRAME: [u8; 8] = [FrameKind::Heartbeat as u8, 0, 0, 0, 0, 0, 0, FRAME_END];

const PREFIX_BYTES: usize = 7;
pub(crate) const FRAME_END: u8 = 0xce;

/// Some old clients write the version in the layout of AMQP 0-9.
pub fn is_protocol_header(header: &[u8]) -> bool {
    header == PROTOCOL_HEADER || header == b"AMQP\x01\x01\x00\x09"
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameKind {
    Method = 1,
    Header = 2,
    Body = 3,
    Heartbeat = 8,
}

/// One whole frame, with its payload still undecoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame<'a> {
    pub kind: FrameKind,
    pub channel: u16,
    pub payload: &'a [u8],
}

impl<'a> Frame<'a> {
    /// Takes the first frame off `input`, or leaves it alone if that frame has not all arrived.
    ///
    /// The payload may be as long as `frame_max`, because some clients forget to count the overhead.
    /// A longer one is refused as soon as its size is known.
    #[inline]
    pub fn parse(input: &mut &'a [u8], frame_max: u32) -> Result<Option<Self>, DecodeError> {
        let Some((&[kind, channel_high, channel_low, ref size @ ..], rest)) =
            input.split_first_chunk::<PREFIX_BYTES>()
        else {
            return Ok(None);
        };
        let kind = match kind {
            1 => FrameKind::Method,
            2 => FrameKind::Header,
            3 => FrameKind::Body,
            8 => FrameKind::Heartbeat,
            unknown => return Err(DecodeError::UnknownFrameType(unknown)),
        };
        let size = u32::from_be_bytes(*size);
        if size > frame_max {
            let size = u64::from(size) + FRAME_OVERHEAD_BYTES as u64;
            return Err(DecodeError::FrameTooLarge { size, frame_max });
        }
        match rest.split_at_checked(size as usize) {
            Some((payload, [FRAME_END, rest @ ..])) => {
                *input = rest;
                Ok(Some(Self { kind, channel: u16::from_be_bytes([channel_high, channel_low]), payload }))
            }
            Some((_, [end, ..])) => Err(DecodeError::BadFrameEnd(*end)),
            _ => Ok(None),
        }
    }
}

/// Appends a frame around whatever `payload` writes.
#[inline(always)]
pub(crate) fn put_frame(
    kind: FrameKind,
    channel: u16,
    out: &mut Vec<u8>,
    payload: impl FnOnce(&mut Vec<u8>),
) {
    put_prefix(kind, channel, 0, out);
    fill_sized(out, payload);
    FRAME_END.put(out);
}

#[inline(always)]
pub(crate) fn put_prefix(kind: FrameKind, channel: u16, size: u32, out: &mut Vec<u8>) {
    let mut prefix = [kind as u8; PREFIX_BYTES];
    prefix[1..3].copy_from_slice(&channel.to_be_bytes());
    prefix[3..].copy_from_slice(&size.to_be_bytes());
    out.extend_from_slice(&prefix);
}
