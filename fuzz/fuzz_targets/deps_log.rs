//! `.ninja_deps`.
#![no_main]

use rocsift_ninja::DepsLog;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Ok(log) = DepsLog::parse(data) else { return };
    for (output, deps) in log.iter() {
        log.get(output);
        assert!(deps.paths().all(|path| !path.as_os_str().is_empty()));
    }
});
