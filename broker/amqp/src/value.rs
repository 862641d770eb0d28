//! The values in a field table, under the type tags that RabbitMQ uses in place of the standard's.

use crate::wire::{Wire, put_long, put_sized, take_long};
use crate::{ArrayRef, DecodeError, FieldTable, TableRef};

/// Defines the owned and the borrowed value from one list of the fixed-size types.
macro_rules! field_values {
    ($($(#[$doc:meta])* $variant:ident($int:ty) = $tag:literal $(| $alias:literal)?, $name:literal;)*) => {
        /// An owned value. Equality is exact: `Int(1)` is not `Long(1)`.
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        pub enum FieldValue {
            $($(#[$doc])* $variant($int),)*
            Bool(bool),
            Decimal { scale: u8, value: u32 },
            String(Vec<u8>),
            Binary(Vec<u8>),
            Array(Vec<FieldValue>),
            Table(FieldTable),
            Void,
        }

        /// A [`FieldValue`] read in place.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum FieldRef<'a> {
            $($(#[$doc])* $variant($int),)*
            Bool(bool),
            Decimal { scale: u8, value: u32 },
            String(&'a [u8]),
            Binary(&'a [u8]),
            Array(ArrayRef<'a>),
            Table(TableRef<'a>),
            Void,
        }

        impl FieldValue {
            /// The type, as RabbitMQ words it in errors.
            pub fn type_name(&self) -> &'static str {
                match self {
                    $(Self::$variant(_) => $name,)*
                    Self::Bool(_) => "bool",
                    Self::Decimal { .. } => "decimal",
                    Self::String(_) => "longstr",
                    Self::Binary(_) => "binary",
                    Self::Array(_) => "array",
                    Self::Table(_) => "table",
                    Self::Void => "void",
                }
            }

            /// Appends the type tag and the value.
            pub fn encode(&self, out: &mut Vec<u8>) {
                match self {
                    $(Self::$variant(value) => value.put(tagged($tag, out)),)*
                    Self::Bool(value) => tagged(b't', out).push(u8::from(*value)),
                    Self::Decimal { scale, value } => {
                        scale.put(tagged(b'D', out));
                        value.put(out);
                    }
                    Self::String(bytes) => put_long(bytes, tagged(b'S', out)),
                    Self::Binary(bytes) => put_long(bytes, tagged(b'x', out)),
                    Self::Array(items) => {
                        put_sized(tagged(b'A', out), |out| items.iter().for_each(|item| item.encode(out)))
                    }
                    Self::Table(table) => put_sized(tagged(b'F', out), |out| table.encode(out)),
                    Self::Void => out.push(b'V'),
                }
            }
        }

        impl<'a> FieldRef<'a> {
            /// Reads one value, without looking inside a table or an array.
            #[inline]
            pub(crate) fn take(input: &mut &'a [u8]) -> Result<Self, DecodeError> {
                const TRUNCATED: DecodeError = DecodeError::Truncated("a value in a field table");
                match u8::take(input).ok_or(TRUNCATED)? {
                    $($tag $(| $alias)? => Wire::take(input).map(Self::$variant),)*
                    b't' => u8::take(input).map(|byte| Self::Bool(byte != 0)),
                    b'D' => u8::take(input).zip(u32::take(input)).map(|(scale, value)| Self::Decimal { scale, value }),
                    b'S' => take_long(input).map(Self::String),
                    b'x' => take_long(input).map(Self::Binary),
                    b'A' => take_long(input).map(|bytes| Self::Array(ArrayRef(bytes))),
                    b'F' => take_long(input).map(|bytes| Self::Table(TableRef(bytes))),
                    b'V' => Some(Self::Void),
                    tag => return Err(DecodeError::UnknownFieldType(tag)),
                }
                .ok_or(TRUNCATED)
            }
        }

        impl From<FieldRef<'_>> for FieldValue {
            fn from(value: FieldRef<'_>) -> Self {
                match value {
                    $(FieldRef::$variant(value) => Self::$variant(value),)*
                    FieldRef::Bool(value) => Self::Bool(value),
                    FieldRef::Decimal { scale, value } => Self::Decimal { scale, value },
                    FieldRef::String(bytes) => Self::String(bytes.to_vec()),
                    FieldRef::Binary(bytes) => Self::Binary(bytes.to_vec()),
                    FieldRef::Array(items) => Self::Array(items.iter().map(Self::from).collect()),
                    FieldRef::Table(table) => Self::Table(table.into()),
                    FieldRef::Void => Self::Void,
                }
            }
        }
    };
}

field_values! {
    Byte(i8) = b'b', "byte";
    UnsignedByte(u8) = b'B', "unsignedbyte";
    Short(i16) = b's', "short";
    UnsignedShort(u16) = b'u', "unsignedshort";
    Int(i32) = b'I', "signedint";
    UnsignedInt(u32) = b'i', "unsignedint";
    Long(i64) = b'l' | b'L', "long";
    /// The bits of an `f32`, so that values can be compared and hashed.
    Float(u32) = b'f', "float";
    /// The bits of an `f64`.
    Double(u64) = b'd', "double";
    /// Seconds since the Unix epoch.
    Timestamp(u64) = b'T', "timestamp";
}

fn tagged(tag: u8, out: &mut Vec<u8>) -> &mut Vec<u8> {
    out.push(tag);
    out
}

macro_rules! accessors {
    ($bytes:ty) => {
        /// An integer of any width.
        #[inline]
        pub fn as_i64(&self) -> Option<i64> {
            match *self {
                Self::Byte(value) => Some(value.into()),
                Self::UnsignedByte(value) => Some(value.into()),
                Self::Short(value) => Some(value.into()),
                Self::UnsignedShort(value) => Some(value.into()),
                Self::Int(value) => Some(value.into()),
                Self::UnsignedInt(value) => Some(value.into()),
                Self::Long(value) => Some(value),
                _ => None,
            }
        }

        /// A float or a double.
        #[inline]
        pub fn as_f64(&self) -> Option<f64> {
            match *self {
                Self::Float(bits) => Some(f32::from_bits(bits).into()),
                Self::Double(bits) => Some(f64::from_bits(bits)),
                _ => None,
            }
        }

        /// A string or a binary.
        #[inline]
        pub fn as_bytes(&self) -> Option<$bytes> {
            match self {
                Self::String(bytes) | Self::Binary(bytes) => Some(bytes),
                _ => None,
            }
        }
    };
}

impl FieldValue {
    accessors!(&[u8]);
}

impl<'a> FieldRef<'a> {
    accessors!(&'a [u8]);
}

macro_rules! conversions {
    ($($source:ty => $variant:ident,)*) => {$(
        impl From<$source> for FieldValue {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

conversions! {
    bool => Bool,
    i64 => Long,
    &str => String,
    String => String,
    &[u8] => String,
    Vec<FieldValue> => Array,
    FieldTable => Table,
}
