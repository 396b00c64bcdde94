//! A compile command, which is also its own response file.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    _ = rocsift_includes::fuzz::command(data);
});
