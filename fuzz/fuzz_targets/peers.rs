#![no_main]

use leveret_fuzz::{peers, sow};

libfuzzer_sys::fuzz_target!(init: sow("peers", peers::seeds()), |input: &[u8]| peers::run(input));
