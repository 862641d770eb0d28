//! The archive: a first line, entries, an end mark, and a checksum (XXH3-128) of all before it.
//! An entry is a kind (`u8`), a length (`u32`, big-endian) and that many bytes.

use std::io::{self, Read, Write};

use anyhow::{Context, Result, bail, ensure};
use xxhash_rust::xxh3::Xxh3;

const FIRST_LINE: &[u8] = b"leveret backup 1\n";
const END: u8 = 0;
const DEFINITIONS: u8 = 1;
const QUEUE: u8 = 2;
const MESSAGES: u8 = 3;

pub enum Entry {
    /// As JSON.
    Definitions(Vec<u8>),
    /// The vhost and the name of the queue that the following messages are of.
    Queue(String, String),
    /// How many, and the broker's encoding of them.
    Messages(u32, Vec<u8>),
}

pub struct Writer<W> {
    file: W,
    hash: Xxh3,
}

impl<W: Write> Writer<W> {
    pub fn new(file: W) -> io::Result<Self> {
        let mut writer = Self { file, hash: Xxh3::new() };
        writer.put(FIRST_LINE).map(|()| writer)
    }

    pub fn add(&mut self, entry: &Entry) -> io::Result<()> {
        match entry {
            Entry::Definitions(json) => self.entry(DEFINITIONS, &[json]),
            Entry::Queue(vhost, name) => self.entry(QUEUE, &[&serde_json::to_vec(&(vhost, name))?]),
            Entry::Messages(count, bytes) => self.entry(MESSAGES, &[&count.to_be_bytes(), bytes]),
        }
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.entry(END, &[])?;
        self.file.write_all(&self.hash.digest128().to_be_bytes())?;
        self.file.flush()
    }

    fn entry(&mut self, kind: u8, parts: &[&[u8]]) -> io::Result<()> {
        let length =
            u32::try_from(parts.iter().map(|part| part.len()).sum::<usize>()).map_err(io::Error::other)?;
        [&[kind][..], &length.to_be_bytes()].iter().chain(parts).try_for_each(|part| self.put(part))
    }

    fn put(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.hash.update(bytes);
        self.file.write_all(bytes)
    }
}

/// Hands over each entry, and only at the end knows whether they were sound.
pub fn read(mut file: impl Read, mut visit: impl FnMut(Entry) -> Result<()>) -> Result<()> {
    const DAMAGED: &str = "the archive is damaged or cut short";
    let mut hash = Xxh3::new();
    let mut take = |length: usize, hash: &mut Xxh3| {
        let mut bytes = Vec::new();
        file.by_ref().take(length as u64).read_to_end(&mut bytes)?;
        hash.update(&bytes);
        anyhow::Ok(bytes)
    };
    ensure!(take(FIRST_LINE.len(), &mut hash)? == FIRST_LINE, "it is not an archive of `leveretctl backup`");
    loop {
        let [kind, length @ ..]: [u8; 5] = take(5, &mut hash)?.try_into().ok().context(DAMAGED)?;
        let length = u32::from_be_bytes(length) as usize;
        let bytes = Some(take(length, &mut hash)?).filter(|bytes| bytes.len() == length).context(DAMAGED)?;
        visit(match (kind, bytes.split_first_chunk()) {
            (END, _) => break,
            (DEFINITIONS, _) => Entry::Definitions(bytes),
            (QUEUE, _) => serde_json::from_slice(&bytes)
                .map(|(vhost, name)| Entry::Queue(vhost, name))
                .ok()
                .context(DAMAGED)?,
            (MESSAGES, Some((count, messages))) => {
                Entry::Messages(u32::from_be_bytes(*count), messages.to_vec())
            }
            _ => bail!(DAMAGED),
        })?;
    }
    let expected = hash.digest128().to_be_bytes();
    ensure!(take(expected.len() + 1, &mut hash)? == expected, "{DAMAGED}: its checksum does not match");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_changed_missing_or_added_byte_is_noticed() {
        let mut whole = Vec::new();
        let mut writer = Writer::new(&mut whole).unwrap();
        for entry in [
            Entry::Definitions(b"{}".into()),
            Entry::Queue("/".into(), "a".into()),
            Entry::Messages(1, vec![7]),
        ] {
            writer.add(&entry).unwrap();
        }
        writer.finish().unwrap();
        let is_sound = |bytes: &[u8]| read(bytes, |_| Ok(())).is_ok();
        assert!(is_sound(&whole) && !is_sound(&[&whole[..], &[0]].concat()));
        for place in 0..whole.len() {
            let mut changed = whole.clone();
            changed[place] ^= 1;
            assert!(!is_sound(&changed) && !is_sound(&whole[..place]), "at {place}");
        }
    }
}
