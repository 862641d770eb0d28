#![no_main]

use leveret_fuzz::{channels, sow};

libfuzzer_sys::fuzz_target!(init: sow("channels", channels::seeds()), |input: &[u8]| channels::run(input));
