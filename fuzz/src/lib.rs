//! What the fuzz targets do with an input, and the inputs that they start from.
//!
//! Each target is a module with `run`, which panics on a wrong result, and `seeds`. Those that need a
//! broker get a new one for each input, from `machine`: the real node, on a disk in memory and a paused clock.

pub mod channels;
mod client;
pub mod definitions;
pub mod frames;
mod machine;
pub mod peers;
pub mod recovery;
pub mod tables;
mod vocabulary;

use std::fs;
use std::path::Path;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

/// Far above what any input should need. Unlike a limit on resident memory, it also counts untouched pages.
const MOST_ALLOCATED_BYTES: usize = 512 << 20;

#[global_allocator]
static ALLOCATOR: cap::Cap<std::alloc::System> = cap::Cap::new(std::alloc::System, MOST_ALLOCATED_BYTES);

/// Puts a target's seeds in its corpus. They are made anew for each run, so they follow the formats.
pub fn sow(target: &str, seeds: Vec<Vec<u8>>) {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(target);
    fs::create_dir_all(&corpus).unwrap();
    for (number, seed) in seeds.iter().enumerate() {
        fs::write(corpus.join(format!("seed-{number}")), seed).unwrap();
    }
}

/// Seeds for a target that reads its input as a series of choices.
fn noise(count: u64, len: usize) -> Vec<Vec<u8>> {
    (0..count).map(|seed| noise_from(seed, len)).collect()
}

fn noise_from(seed: u64, len: usize) -> Vec<u8> {
    Xoshiro256PlusPlus::seed_from_u64(seed).random_iter().take(len).collect()
}
