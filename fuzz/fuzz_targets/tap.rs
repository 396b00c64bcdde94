//! TAP, which must mean the same however a pipe splits it.
#![no_main]

use rocsift_runner::fuzz::tap;

libfuzzer_sys::fuzz_target!(|data: &[u8]| assert_eq!(tap([data]), tap(data.chunks(3))));
