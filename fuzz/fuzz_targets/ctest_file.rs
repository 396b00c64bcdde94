//! `CTestTestfile.cmake`.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    _ = rocsift_runner::fuzz::ctest_file(data);
});
