//! A compiler's depfile.
#![no_main]

use rocsift_ninja::Depfile;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Ok(depfile) = Depfile::parse(data) else { return };
    let mut paths = depfile.targets.iter().chain(&depfile.prerequisites);
    assert!(paths.all(|path| !path.as_os_str().is_empty()));
});
