//! A C or C++ source: its directives, macros and conditions.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    _ = rocsift_includes::fuzz::preprocess(data);
});
