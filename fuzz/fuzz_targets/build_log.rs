//! `.ninja_log`.
#![no_main]

use rocsift_ninja::BuildLog;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    _ = BuildLog::parse(data);
});
