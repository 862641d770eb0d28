#![no_main]

use leveret_fuzz::{sow, tables};

libfuzzer_sys::fuzz_target!(init: sow("tables", tables::seeds()), |input: &[u8]| tables::run(input));
