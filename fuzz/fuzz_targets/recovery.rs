#![no_main]

use leveret_fuzz::{recovery, sow};

libfuzzer_sys::fuzz_target!(init: sow("recovery", recovery::seeds()), |input: &[u8]| recovery::run(input));
