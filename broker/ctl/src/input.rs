//! Files that the user names, where `-` is standard input.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};

const MAX_MIB: u64 = 128;

pub fn name(file: &Path) -> String {
    if file == "-" { "standard input".to_owned() } else { file.display().to_string() }
}

pub fn bytes(file: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut read = |source: &mut dyn Read| source.take((MAX_MIB << 20) + 1).read_to_end(&mut bytes);
    let count = if file == "-" {
        read(&mut io::stdin())
    } else {
        File::open(file).and_then(|mut file| read(&mut file))
    };
    let count = count.with_context(|| format!("cannot read {}", name(file)))?;
    ensure!(count as u64 <= MAX_MIB << 20, "{} holds more than {MAX_MIB} MiB", name(file));
    Ok(bytes)
}

/// UTF-8, or what a byte order mark says: PowerShell's `>` writes UTF-16.
pub fn text(file: &Path) -> Result<String> {
    let bytes = bytes(file)?;
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_malformed, "{} is not valid {}: save it as UTF-8", name(file), encoding.name());
    Ok(text.into_owned())
}
