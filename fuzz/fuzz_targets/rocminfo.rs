//! Saved output of rocminfo.
#![no_main]

use rocsift_gpu_detect::Probe;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Ok(machine) = Probe::new().env_clear().parse(data) else { return };
    for (position, gpu) in machine.gpus.iter().enumerate() {
        assert_eq!(gpu.target().to_string().parse().ok(), Some(gpu.target()));
        assert_eq!(machine.position_in(&machine, position), Some(position));
    }
});
