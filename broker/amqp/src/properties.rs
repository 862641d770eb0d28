//! The properties of a message: 16 flags, then a value for each flag that is set.

use crate::wire::{Wire, put_long, put_short, take_long, take_short};
use crate::{DecodeError, TableRef};

/// The two lowest flags would announce a fifteenth property and a second word of flags.
const UNKNOWN_FLAGS: u16 = 0b11;

macro_rules! properties {
    ($($(#[$doc:meta])* $bit:literal $name:ident: $type:ty = $take:expr, $put:expr;)*) => {
        /// The properties of a message, borrowed from the bytes that its publisher sent.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub struct Properties<'a> {
            $($(#[$doc])* pub $name: Option<$type>,)*
        }

        impl<'a> Properties<'a> {
            /// Reads and checks the flags and the list, headers included.
            #[inline]
            pub fn parse(mut bytes: &'a [u8]) -> Result<Self, DecodeError> {
                let flags = u16::take(&mut bytes).ok_or(DecodeError::Truncated("the property flags word"))?;
                if flags & UNKNOWN_FLAGS != 0 {
                    return Err(DecodeError::UnknownProperty(flags));
                }
                let properties = Self {$(
                    $name: if flags & (1 << $bit) == 0 {
                        None
                    } else {
                        let what = concat!("the property ", stringify!($name));
                        Some($take(&mut bytes).ok_or(DecodeError::Truncated(what))?)
                    },
                )*};
                if let Some(headers) = properties.headers {
                    TableRef::parse(headers.as_bytes())?;
                }
                if !bytes.is_empty() {
                    return Err(DecodeError::TrailingBytes("the property list"));
                }
                Ok(properties)
            }

            /// Appends the flags and the list. A string is cut at 255 bytes.
            pub fn encode(&self, out: &mut Vec<u8>) {
                (0 $(| u16::from(self.$name.is_some()) << $bit)*).put(out);
                $(if let Some(value) = self.$name {
                    $put(value, out);
                })*
            }
        }
    };
}

properties! {
    15 content_type: &'a [u8] = take_short, put_short;
    14 content_encoding: &'a [u8] = take_short, put_short;
    13 headers: TableRef<'a> = take_headers, put_headers;
    12 delivery_mode: u8 = u8::take, u8::put;
    11 priority: u8 = u8::take, u8::put;
    10 correlation_id: &'a [u8] = take_short, put_short;
    9 reply_to: &'a [u8] = take_short, put_short;
    /// Milliseconds, in decimal digits.
    8 expiration: &'a [u8] = take_short, put_short;
    7 message_id: &'a [u8] = take_short, put_short;
    /// Seconds since the Unix epoch.
    6 timestamp: u64 = u64::take, u64::put;
    /// The property that the standard calls `type`.
    5 kind: &'a [u8] = take_short, put_short;
    4 user_id: &'a [u8] = take_short, put_short;
    3 app_id: &'a [u8] = take_short, put_short;
    2 cluster_id: &'a [u8] = take_short, put_short;
}

impl Properties<'_> {
    /// The `delivery_mode` of a message that must survive a restart.
    pub const PERSISTENT: u8 = 2;

    #[inline]
    pub fn is_persistent(&self) -> bool {
        self.delivery_mode == Some(Self::PERSISTENT)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = Vec::new();
        self.encode(&mut out);
        out
    }
}

#[inline]
fn take_headers<'a>(input: &mut &'a [u8]) -> Option<TableRef<'a>> {
    take_long(input).map(TableRef)
}

fn put_headers(headers: TableRef<'_>, out: &mut Vec<u8>) {
    put_long(headers.as_bytes(), out);
}
