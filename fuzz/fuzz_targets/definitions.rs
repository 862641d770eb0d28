#![no_main]

use leveret_fuzz::{definitions, sow};

libfuzzer_sys::fuzz_target!(init: sow("definitions", definitions::seeds()), |input: &[u8]| definitions::run(input));

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    match definitions::mutate(&data[..size], seed) {
        Some(text) if seed % 4 != 0 && text.len() <= max_size => {
            data[..text.len()].copy_from_slice(&text);
            text.len()
        }
        _ => libfuzzer_sys::fuzzer_mutate(data, size, max_size),
    }
});
