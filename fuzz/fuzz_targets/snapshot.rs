//! The JSON inside a snapshot. It is packed here, since no mutation would pass the checksum.
#![no_main]

use std::io::Write;
use std::sync::LazyLock;

use flate2::Compression;
use flate2::write::GzEncoder;
use rocsift_baseline::{Error, Snapshot};

/// It lists no configured file, so comparing with it reads nothing from disk.
static BASE: LazyLock<Snapshot> =
    LazyLock::new(|| unpacked(include_bytes!("../seeds/snapshot/base.json")).unwrap());

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Ok(today) = unpacked(data) else { return };
    today.mismatch("0123abc", &BASE);
    today.compare(&today);
    BASE.compare(&today);
});

fn unpacked(json: &[u8]) -> Result<Snapshot, Error> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::none());
    packer.write_all(json).unwrap();
    Snapshot::from_bytes(&packer.finish().unwrap())
}
