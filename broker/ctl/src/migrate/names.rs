//! Names that Kubernetes takes. Each depends on its object alone, so another run gives the same.

use xxhash_rust::xxh3::xxh3_64;

/// Leaves room for the suffixes of Secrets within a label's 63 characters.
const MAX_CHARACTERS: usize = 54;
const HASH_DIGITS: usize = 12;

pub fn is_valid(name: &str) -> bool {
    name.len() <= MAX_CHARACTERS
        && name.split('.').all(|label| !label.is_empty() && slug(label, usize::MAX) == label)
}

/// What can be kept of `readable`, and a hash of all that tells the object from others.
pub fn hashed(readable: &str, identity: &str) -> String {
    let hash = xxh3_64(identity.as_bytes()) >> (64 - 4 * HASH_DIGITS);
    let name = format!("{}-{hash:0HASH_DIGITS$x}", slug(readable, MAX_CHARACTERS - HASH_DIGITS - 1));
    name.trim_start_matches('-').to_owned()
}

pub fn slug(text: &str, max_characters: usize) -> String {
    let words =
        text.split(|character: char| !character.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut slug = words.collect::<Vec<_>>().join("-").to_ascii_lowercase();
    slug.truncate(max_characters);
    slug.trim_end_matches('-').to_owned()
}
