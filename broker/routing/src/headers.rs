//! Headers matching. A binding that needs all of its conditions is one path in the trie: name, value,
//! name, value, in order of name. One that needs any is a path for each. A message follows only the
//! paths that its own headers spell, so bindings that it does not match cost almost nothing.

use std::ops::Range;

use leveret_amqp::{FieldRef, FieldTable, FieldValue, TableRef};
use smallvec::SmallVec;

use crate::targets::{Edit, Matches, QueueKey, Target};
use crate::trie::{Node, Step};

const MAX_CONDITIONS: usize = 256;

/// Why a headers exchange cannot take a binding's arguments.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum InvalidMatch {
    #[error("Invalid x-match field value <<\"{0}\">>; expected all, any, all-with-x, or any-with-x")]
    Value(String),
    #[error("Invalid x-match field type {0}; expected longstr")]
    Type(&'static str),
    #[error("a headers binding has {0} arguments; the limit is {MAX_CONDITIONS}")]
    TooMany(usize),
}

/// A binding's `x-match`.
pub(crate) struct Mode {
    all: bool,
    with_x: bool,
}

impl Mode {
    pub fn of(arguments: &FieldTable) -> Result<Self, InvalidMatch> {
        if arguments.len() > MAX_CONDITIONS {
            return Err(InvalidMatch::TooMany(arguments.len()));
        }
        let (all, with_x) = match arguments.get(b"x-match") {
            None => (true, false),
            Some(FieldValue::String(mode)) => match mode.as_slice() {
                b"all" => (true, false),
                b"any" => (false, false),
                b"all-with-x" => (true, true),
                b"any-with-x" => (false, true),
                other => return Err(InvalidMatch::Value(String::from_utf8_lossy(other).into_owned())),
            },
            Some(other) => return Err(InvalidMatch::Type(other.type_name())),
        };
        Ok(Self { all, with_x })
    }
}

pub(crate) fn edit<Q: QueueKey>(root: &mut Node<Q>, edit: Edit, arguments: &FieldTable, target: &Target<Q>) {
    let mode = Mode::of(arguments).expect("a binding is checked before it is added");
    let encoded = arguments.to_bytes();
    let table = TableRef::parse(&encoded).expect("a binding is checked before it is added");
    let mut conditions = Headers::default();
    let counts = |name: &[u8]| name != b"x-match" && (mode.with_x || !name.starts_with(b"x-"));
    conditions.fill(table.iter().filter(|(name, _)| counts(name)));
    let paths = (0..conditions.entries.len()).map(|index| match conditions.get(index) {
        (name, [VOID]) => [Step::Word(name), Step::AnyWord],
        (name, value) => [Step::Word(name), Step::Word(value)],
    });
    if mode.all {
        root.edit(edit, paths.flatten(), target);
    } else {
        paths.for_each(|path| root.edit(edit, path, target));
    }
}

pub(crate) fn route<Q: QueueKey>(root: &Node<Q>, headers: &Headers, matches: &mut Matches<Q>) {
    root.targets.add_to(matches);
    // A node, and the first header that is still to be tried from it.
    let mut pending = SmallVec::<[(&Node<Q>, usize); 32]>::new();
    pending.push((root, 0));
    while let Some((node, first)) = pending.pop() {
        for index in first..headers.entries.len() {
            let (name, value) = headers.get(index);
            let Some(values) = node.child(Step::Word(name)) else { continue };
            for child in [values.child(Step::Word(value)), values.child(Step::AnyWord)].into_iter().flatten()
            {
                child.targets.add_to(matches);
                if !child.words.is_empty() {
                    pending.push((child, index + 1));
                }
            }
        }
    }
}

const VOID: u8 = b'V';

/// Headers in order of name, each name once, with values in a form where equal bytes mean a match.
#[derive(Debug, Default)]
pub(crate) struct Headers {
    bytes: Vec<u8>,
    entries: Vec<(Range<usize>, Range<usize>)>,
}

impl Headers {
    pub fn fill<'a>(&mut self, headers: impl Iterator<Item = (&'a [u8], FieldRef<'a>)>) {
        let Self { bytes, entries } = self;
        bytes.clear();
        entries.clear();
        for (name, value) in headers {
            let start = bytes.len();
            bytes.extend_from_slice(name);
            let middle = bytes.len();
            put_comparable(value, bytes);
            entries.push((start..middle, middle..bytes.len()));
        }
        let name = |(name, _): &(Range<usize>, Range<usize>)| &bytes[name.clone()];
        // Of a repeated name, the last value counts.
        entries.sort_unstable_by(|a, b| name(a).cmp(name(b)).then(b.0.start.cmp(&a.0.start)));
        entries.dedup_by(|a, b| name(a) == name(b));
    }

    #[inline]
    fn get(&self, index: usize) -> (&[u8], &[u8]) {
        let (name, value) = &self.entries[index];
        (&self.bytes[name.clone()], &self.bytes[value.clone()])
    }
}

/// Values compare by content: integers of any width alike, floats with doubles, strings with binaries.
#[inline]
pub(crate) fn put_comparable(value: FieldRef<'_>, out: &mut Vec<u8>) {
    let mut put = |class: u8, content: &[u8]| {
        out.push(class);
        out.extend_from_slice(content);
    };
    match value {
        FieldRef::String(bytes) | FieldRef::Binary(bytes) => put(b'S', bytes),
        FieldRef::Bool(value) => put(b't', &[value.into()]),
        FieldRef::Timestamp(seconds) => put(b'T', &seconds.to_le_bytes()),
        FieldRef::Decimal { scale, value } => {
            put(b'D', &(u64::from(scale) << 32 | u64::from(value)).to_le_bytes())
        }
        FieldRef::Void => put(VOID, &[]),
        FieldRef::Array(items) => {
            put(b'A', &[]);
            items.iter().for_each(|item| put_nested(item, out));
        }
        FieldRef::Table(table) => {
            put(b'F', &[]);
            table
                .iter()
                .flat_map(|(name, value)| [FieldRef::String(name), value])
                .for_each(|part| put_nested(part, out));
        }
        FieldRef::Float(_) | FieldRef::Double(_) => {
            put(b'd', &value.as_f64().unwrap_or_default().to_le_bytes())
        }
        integer => put(b'l', &integer.as_i64().unwrap_or_default().to_le_bytes()),
    }
}

/// A part of an array or a table, followed by its length so that no two sequences look alike. Parsing
/// has bounded the depth of this recursion.
fn put_nested(value: FieldRef<'_>, out: &mut Vec<u8>) {
    let start = out.len();
    put_comparable(value, out);
    out.extend_from_slice(&(out.len() - start).to_le_bytes());
}
