#![no_main]

use leveret_fuzz::{frames, sow};

libfuzzer_sys::fuzz_target!(init: sow("frames", frames::seeds()), |input: &[u8]| frames::run(input));
