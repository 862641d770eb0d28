//! The frames that follow a publish, a delivery, a return or a `get-ok`.

use crate::frame::{FRAME_END, put_frame, put_prefix};
use crate::{DecodeError, FRAME_OVERHEAD_BYTES, FrameKind};

const BASIC_CLASS: u16 = 60;
/// The class, an unused weight and the body size.
const HEADER_FIELDS_BYTES: usize = 12;

/// The payload of a header frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ContentHeader<'a> {
    pub body_size: u64,
    /// Not checked until given to [`Properties::parse`](crate::Properties::parse).
    pub properties: &'a [u8],
}

impl<'a> ContentHeader<'a> {
    #[inline]
    pub fn parse(payload: &'a [u8]) -> Result<Self, DecodeError> {
        let (&[class_high, class_low, _, _, ref body_size @ ..], properties) = payload
            .split_first_chunk::<HEADER_FIELDS_BYTES>()
            .ok_or(DecodeError::Truncated("a content header"))?;
        match u16::from_be_bytes([class_high, class_low]) {
            BASIC_CLASS => Ok(Self { body_size: u64::from_be_bytes(*body_size), properties }),
            class => Err(DecodeError::UnknownContentClass(class)),
        }
    }
}

/// A message's encoded properties and its body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Content<'a> {
    pub properties: &'a [u8],
    pub body: &'a [u8],
}

impl<'a> Content<'a> {
    /// The size of the header frame. It cannot be split, so compare it with `frame_max` before sending.
    #[inline]
    pub fn header_frame_bytes(&self) -> usize {
        FRAME_OVERHEAD_BYTES + HEADER_FIELDS_BYTES + self.properties.len()
    }

    /// Appends the header frame and as many body frames as `frame_max` calls for.
    ///
    /// # Panics
    /// If `frame_max` leaves no room for a payload.
    #[inline]
    pub fn encode(&self, channel: u16, frame_max: u32, out: &mut Vec<u8>) {
        self.encode_around(channel, frame_max, out, |out, piece| out.extend_from_slice(piece));
    }

    /// Like [`Self::encode`], but leaves each piece of the body to `place`, which need not copy it.
    #[inline]
    pub fn encode_around(
        &self,
        channel: u16,
        frame_max: u32,
        out: &mut Vec<u8>,
        mut place: impl FnMut(&mut Vec<u8>, &'a [u8]),
    ) {
        put_frame(FrameKind::Header, channel, out, |out| {
            let mut fields = [0; HEADER_FIELDS_BYTES];
            fields[..2].copy_from_slice(&BASIC_CLASS.to_be_bytes());
            fields[4..].copy_from_slice(&(self.body.len() as u64).to_be_bytes());
            out.extend_from_slice(&fields);
            out.extend_from_slice(self.properties);
        });
        for piece in self.body.chunks((frame_max as usize).saturating_sub(FRAME_OVERHEAD_BYTES)) {
            put_prefix(FrameKind::Body, channel, piece.len() as u32, out);
            place(out, piece);
            out.push(FRAME_END);
        }
    }
}
