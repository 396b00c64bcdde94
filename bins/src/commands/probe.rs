//! `rocsift probe`.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::anyhow;
use clap::{Args, ValueEnum};
use rocsift_pipeline::Error;
use rocsift_pipeline::gpu_detect::{self, Machine, Vendor};
use rocsift_pipeline::report::plain;

use crate::view::progress::Console;
use crate::view::style::{BOLD, DIM};
use crate::{flags, print, print_document};

/// Far more than rocminfo prints on any machine.
const LARGEST_INPUT: u64 = 64 << 20;

#[derive(Args)]
pub(crate) struct Probe {
    /// How to print the GPUs
    #[arg(long, value_enum, default_value = "human")]
    format: Format,
    /// Read a saved output of rocminfo or nvidia-smi, or `-` for standard input
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// List only the GPUs of this vendor: amd or nvidia
    #[arg(long, value_name = "NAME", value_parser = vendor)]
    vendor: Option<Vendor>,
    /// How long to wait for rocminfo or nvidia-smi
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = flags::duration)]
    timeout: Duration,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Human,
    Json,
    /// Features for lit's `REQUIRES:`
    Lit,
    /// A value for GPU_TARGETS or CMAKE_CUDA_ARCHITECTURES
    Cmake,
}

impl Probe {
    pub(crate) fn execute(self) -> anyhow::Result<u8> {
        let probe = gpu_detect::Probe::new().timeout(self.timeout);
        let probe = self.vendor.into_iter().fold(probe, gpu_detect::Probe::vendor);
        let machine = match &self.from {
            Some(path) => {
                probe.parse(&read(path).map_err(|error| anyhow!("{}: {error}", path.display()))?)
            }
            None => probe.run(),
        };
        let machine = machine.map_err(Error::from)?;
        machine.warnings.iter().for_each(|warning| Console::new().warn(warning));
        match self.format {
            Format::Human => print(|out| describe(out, &machine)),
            Format::Json => print_document(&machine),
            Format::Lit => print(|out| {
                machine.lit_features().iter().try_for_each(|name| writeln!(out, "{name}"))
            }),
            Format::Cmake => {
                if machine.gpus.iter().any(|gpu| gpu.vendor != machine.gpus[0].vendor) {
                    Console::new().warn("there are GPUs of several vendors: choose with --vendor");
                }
                print(|out| writeln!(out, "{}", machine.cmake_targets()))
            }
        }?;
        Ok(0)
    }
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let source: Box<dyn Read> =
        if path == "-" { Box::new(io::stdin()) } else { Box::new(rocsift_sys::open_given(path)?) };
    let mut bytes = Vec::new();
    source.take(LARGEST_INPUT).read_to_end(&mut bytes).map(|_| bytes)
}

pub(super) fn vendor(name: &str) -> Result<Vendor, String> {
    let names: Vec<_> = Vendor::ALL.iter().map(|vendor| vendor.name()).collect();
    Vendor::named(name).ok_or_else(|| format!("write {}", names.join(" or ")))
}

fn describe(out: &mut dyn Write, machine: &Machine) -> io::Result<()> {
    if machine.gpus.is_empty() {
        writeln!(out, "No usable GPU.")?;
    }
    for (position, gpu) in machine.gpus.iter().enumerate() {
        let mut facts = vec![if gpu.apu { "APU" } else { "discrete" }.to_owned()];
        facts.extend((gpu.compute_units > 0).then(|| format!("{} CUs", gpu.compute_units)));
        facts.push(format!("wave{}", gpu.wavefront_size));
        facts.extend(
            gpu.memory_bytes.map(|bytes| format!("{:.0} GiB", bytes as f64 / f64::from(1 << 30))),
        );
        facts.extend(gpu.generic.iter().chain(&gpu.uuid).cloned());
        let (target, name, facts) = (gpu.target(), plain(&gpu.name), plain(&facts.join(", ")));
        writeln!(out, "{position}  {BOLD}{target}{BOLD:#}  {name}  {DIM}{facts}{DIM:#}")?;
    }
    let versions = [
        ("ROCm", &machine.rocm_version),
        ("Driver", &machine.driver_version),
        ("HSA_OVERRIDE_GFX_VERSION", &machine.gfx_override),
    ];
    let mut known = versions.into_iter().filter_map(|(name, value)| Some((name, value.as_ref()?)));
    known.try_for_each(|(name, value)| writeln!(out, "{name} {}", plain(value)))
}
