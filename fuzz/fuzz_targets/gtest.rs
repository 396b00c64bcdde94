//! What a GoogleTest program says: its listing, its events and its banners.
#![no_main]

use rocsift_runner::fuzz::{gtest_banners, gtest_events, gtest_listing};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    gtest_listing(data);
    gtest_events(data);
    assert_eq!(gtest_banners([data]), gtest_banners(data.chunks(3)));
});
