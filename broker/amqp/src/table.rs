use std::{fmt, mem};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use crate::wire::put_short;
use crate::{DecodeError, FieldValue, MAX_TABLE_DEPTH, TableRef};

/// An owned field table. Entries keep their order, which counts for equality until [`sort`]ed.
///
/// [`sort`]: Self::sort
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct FieldTable(Vec<(Vec<u8>, FieldValue)>);

impl FieldTable {
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&[u8], &FieldValue)> + Clone {
        self.0.iter().map(|(key, value)| (key.as_slice(), value))
    }

    /// The first value under `key`.
    pub fn get(&self, key: &[u8]) -> Option<&FieldValue> {
        self.iter().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    /// Replaces the value under `key` where it stands, or else adds it at the end.
    pub fn insert(&mut self, key: impl AsRef<[u8]>, value: impl Into<FieldValue>) -> Option<FieldValue> {
        let key = key.as_ref();
        if let Some((_, old)) = self.0.iter_mut().find(|(name, _)| name == key) {
            return Some(mem::replace(old, value.into()));
        }
        self.0.push((key.to_vec(), value.into()));
        None
    }

    /// Removes every entry under `key`, since a peer may repeat one, and returns the first.
    pub fn remove(&mut self, key: &[u8]) -> Option<FieldValue> {
        self.0.extract_if(.., |(name, _)| name == key).map(|(_, value)| value).reduce(|first, _| first)
    }

    /// Orders the entries by key. Nested tables stay as they are.
    pub fn sort(&mut self) {
        self.0.sort_by(|(left, _), (right, _)| left.cmp(right));
    }

    /// Whether a table that did not come from the wire (from JSON, say) can go on it.
    pub fn validate(&self) -> Result<(), DecodeError> {
        self.validate_within(MAX_TABLE_DEPTH)
    }

    fn validate_within(&self, depth_left: usize) -> Result<(), DecodeError> {
        if let Some((key, _)) = self.iter().find(|(key, _)| key.len() > usize::from(u8::MAX)) {
            return Err(DecodeError::KeyTooLong(key.len()));
        }
        validate_values(self.iter().map(|(_, value)| value), depth_left)
    }

    /// The entries as [`TableRef::parse`] reads them.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = Vec::new();
        self.encode(&mut out);
        out
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        for (key, value) in self.iter() {
            put_short(key, out);
            value.encode(out);
        }
    }
}

fn validate_values<'a>(
    mut values: impl Iterator<Item = &'a FieldValue>,
    depth_left: usize,
) -> Result<(), DecodeError> {
    let depth_left = depth_left.checked_sub(1).ok_or(DecodeError::TableTooDeep)?;
    values.try_for_each(|value| match value {
        FieldValue::Table(table) => table.validate_within(depth_left),
        FieldValue::Array(items) => validate_values(items.iter(), depth_left),
        _ => Ok(()),
    })
}

impl From<TableRef<'_>> for FieldTable {
    fn from(table: TableRef<'_>) -> Self {
        table.iter().collect()
    }
}

impl<K: AsRef<[u8]>, V: Into<FieldValue>> FromIterator<(K, V)> for FieldTable {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        Self(entries.into_iter().map(|(key, value)| (key.as_ref().to_vec(), value.into())).collect())
    }
}

impl fmt::Debug for FieldTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter().map(|(key, value)| (String::from_utf8_lossy(key), value))).finish()
    }
}

impl Serialize for FieldTable {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // What is stored must be readable again.
        self.validate().map_err(ser::Error::custom)?;
        self.to_bytes().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for FieldTable {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = Vec::<u8>::deserialize(deserializer)?;
        TableRef::parse(&bytes).map(Self::from).map_err(de::Error::custom)
    }
}
