//! Recognises the faults that the ROCm runtime prints.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use crate::Fault;

/// Gravest first: a hang is often followed by lesser errors.
const SIGNATURES: &[(&str, Fault)] = &[
    ("GPU Hang", Fault::GpuHang),
    ("HW Exception by GPU node", Fault::GpuHang),
    ("Memory access fault by GPU", Fault::MemoryFault),
    ("Memory critical error by agent", Fault::MemoryFault),
    ("HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION", Fault::MemoryFault),
    ("HSA_STATUS_ERROR_MEMORY_FAULT", Fault::MemoryFault),
    ("an illegal memory access was encountered", Fault::MemoryFault),
    ("hipErrorIllegalAddress", Fault::MemoryFault),
    ("Unable to find code object for all current devices", Fault::NoCodeForGpu),
    ("no kernel image is available for execution", Fault::NoCodeForGpu),
    ("invalid device function", Fault::NoCodeForGpu),
    ("hipErrorInvalidDeviceFunction", Fault::NoCodeForGpu),
    ("device kernel image is invalid", Fault::NoCodeForGpu),
    ("hipErrorInvalidImage", Fault::NoCodeForGpu),
    ("HSA_STATUS_ERROR_INVALID_ISA", Fault::NoCodeForGpu),
    ("rocBLAS error: Cannot read", Fault::NoCodeForGpu),
    ("hipErrorOutOfMemory", Fault::OutOfMemory),
    ("out of memory", Fault::OutOfMemory),
    ("no ROCm-capable device is detected", Fault::NoDevice),
    ("invalid device ordinal", Fault::NoDevice),
    ("hipErrorNoDevice", Fault::NoDevice),
    // Last, since verbose logging prints it in runs that go on.
    ("hipErrorNoBinaryForGpu", Fault::NoCodeForGpu),
];

/// No signature is longer, so pieces of output that overlap by this much hide none.
pub(crate) const OVERLAP: usize = 64;

static FINDERS: LazyLock<Vec<Finder<'static>>> =
    LazyLock::new(|| SIGNATURES.iter().map(|(text, _)| Finder::new(text)).collect());

/// The gravest signature seen so far.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sighting(Option<usize>);

impl Sighting {
    pub(crate) fn scan(&mut self, output: &[u8]) {
        let graver = &FINDERS[..self.0.unwrap_or(SIGNATURES.len())];
        self.0 = graver.iter().position(|finder| finder.find(output).is_some()).or(self.0);
    }

    pub(crate) fn fault(self) -> Option<Fault> {
        self.0.map(|rank| SIGNATURES[rank].1)
    }
}
