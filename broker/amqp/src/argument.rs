//! The arguments of a method. Neighbouring flags share a byte, so reading and writing keep a position in it.

use std::fmt;

use crate::wire::{Wire, put_long, put_short, put_sized, take_long, take_short};
use crate::{DecodeError, FieldTable, TableRef};

/// A string that may pass 255 bytes. Methods carry passwords in these, so `Debug` shows only the length.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct LongString<'a>(pub &'a [u8]);

impl fmt::Debug for LongString<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{} bytes>", self.0.len())
    }
}

pub(crate) struct Reader<'a> {
    method: &'static str,
    rest: &'a [u8],
    flags: u8,
    /// The mask of the next flag, or zero if that starts a new byte.
    next_flag: u8,
}

impl<'a> Reader<'a> {
    #[inline]
    pub fn new(method: &'static str, arguments: &'a [u8]) -> Self {
        Self { method, rest: arguments, flags: 0, next_flag: 0 }
    }

    #[inline]
    fn take<T>(&mut self, take: impl FnOnce(&mut &'a [u8]) -> Option<T>) -> Result<T, DecodeError> {
        self.next_flag = 0;
        take(&mut self.rest).ok_or(DecodeError::Truncated(self.method))
    }

    #[inline]
    pub fn finish(self) -> Result<(), DecodeError> {
        if self.rest.is_empty() { Ok(()) } else { Err(DecodeError::TrailingBytes(self.method)) }
    }
}

pub(crate) struct Writer<'o> {
    out: &'o mut Vec<u8>,
    next_flag: u8,
}

impl<'o> Writer<'o> {
    #[inline]
    pub fn new(out: &'o mut Vec<u8>) -> Self {
        Self { out, next_flag: 0 }
    }

    #[inline]
    fn next_byte(&mut self) -> &mut Vec<u8> {
        self.next_flag = 0;
        self.out
    }
}

pub(crate) trait Argument<'a>: Sized {
    fn read(reader: &mut Reader<'a>) -> Result<Self, DecodeError>;
    fn write(&self, writer: &mut Writer<'_>);
}

macro_rules! arguments {
    ($($type:ty = $take:expr, $put:expr;)*) => {$(
        impl<'a> Argument<'a> for $type {
            #[inline]
            fn read(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
                reader.take($take)
            }

            #[inline]
            fn write(&self, writer: &mut Writer<'_>) {
                $put(*self, writer.next_byte());
            }
        }
    )*};
}

arguments! {
    u8 = u8::take, u8::put;
    u16 = u16::take, u16::put;
    u32 = u32::take, u32::put;
    u64 = u64::take, u64::put;
    &'a [u8] = take_short, put_short;
    LongString<'a> = |input| take_long(input).map(LongString), |LongString(bytes), out| put_long(bytes, out);
}

impl Argument<'_> for bool {
    #[inline]
    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        if reader.next_flag == 0 {
            reader.flags = reader.take(u8::take)?;
            reader.next_flag = 1;
        }
        let set = reader.flags & reader.next_flag != 0;
        reader.next_flag <<= 1;
        Ok(set)
    }

    #[inline]
    fn write(&self, writer: &mut Writer<'_>) {
        match writer.out.last_mut() {
            Some(flags) if writer.next_flag != 0 => *flags |= writer.next_flag * u8::from(*self),
            _ => {
                writer.out.push(u8::from(*self));
                writer.next_flag = 1;
            }
        }
        writer.next_flag <<= 1;
    }
}

impl Argument<'_> for FieldTable {
    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        TableRef::parse(reader.take(take_long)?).map(Self::from)
    }

    fn write(&self, writer: &mut Writer<'_>) {
        put_sized(writer.next_byte(), |out| self.encode(out));
    }
}
