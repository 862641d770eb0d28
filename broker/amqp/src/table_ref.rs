//! Field tables read in place. They are checked once, when parsed, so reading them cannot fail.

use std::iter;

use crate::wire::take_short;
use crate::{DecodeError, FieldRef, FieldValue};

/// How deep tables and arrays may nest, the outermost included. It bounds all recursion on them.
pub const MAX_TABLE_DEPTH: usize = 64;

/// The entries of a valid field table, without the length that precedes them in a frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct TableRef<'a>(pub(crate) &'a [u8]);

/// The items of a valid field array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ArrayRef<'a>(pub(crate) &'a [u8]);

impl<'a> TableRef<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, DecodeError> {
        check(FieldRef::Table(Self(bytes)), MAX_TABLE_DEPTH)?;
        Ok(Self(bytes))
    }

    pub fn as_bytes(self) -> &'a [u8] {
        self.0
    }

    #[inline]
    pub fn iter(self) -> impl Iterator<Item = (&'a [u8], FieldRef<'a>)> + Clone {
        let mut rest = self.0;
        iter::from_fn(move || Some((take_short(&mut rest)?, FieldRef::take(&mut rest).ok()?)))
    }

    /// The first value under `key`.
    #[inline]
    pub fn get(self, key: &[u8]) -> Option<FieldRef<'a>> {
        self.iter().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    /// The table's bytes with another first value under `key`, if it has one.
    pub fn with_replaced(self, key: &[u8], value: &FieldValue) -> Vec<u8> {
        let mut rest = self.0;
        while let Some(name) = take_short(&mut rest) {
            let before = &self.0[..self.0.len() - rest.len()];
            if FieldRef::take(&mut rest).is_ok() && name == key {
                let mut bytes = Vec::with_capacity(self.0.len() + 8);
                bytes.extend_from_slice(before);
                value.encode(&mut bytes);
                bytes.extend_from_slice(rest);
                return bytes;
            }
        }
        self.0.to_vec()
    }
}

impl<'a> ArrayRef<'a> {
    pub fn iter(self) -> impl Iterator<Item = FieldRef<'a>> + Clone {
        let mut rest = self.0;
        iter::from_fn(move || FieldRef::take(&mut rest).ok())
    }
}

fn check(container: FieldRef<'_>, depth_left: usize) -> Result<(), DecodeError> {
    let (mut rest, keyed) = match container {
        FieldRef::Table(TableRef(bytes)) => (bytes, true),
        FieldRef::Array(ArrayRef(bytes)) => (bytes, false),
        _ => return Ok(()),
    };
    let depth_left = depth_left.checked_sub(1).ok_or(DecodeError::TableTooDeep)?;
    while !rest.is_empty() {
        if keyed {
            take_short(&mut rest).ok_or(DecodeError::Truncated("a key in a field table"))?;
        }
        if let nested @ (FieldRef::Table(_) | FieldRef::Array(_)) = FieldRef::take(&mut rest)? {
            check(nested, depth_left)?;
        }
    }
    Ok(())
}
