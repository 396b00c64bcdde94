//! `journal.jsonl`, which must read the same once a resumed run has cut off its torn end.
#![no_main]

use rocsift_runner::fuzz::journal;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Ok((results, length)) = journal(data) else { return };
    assert_eq!(journal(&data[..length as usize]).ok(), Some((results, length)));
});
