//! What a probe found, and the forms in which children, lit and CMake need it.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use crate::{Gpu, Vendor};

/// The GPUs that a process may use, and the software under them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Machine {
    /// The usable GPUs, by vendor, in the order in which its runtime numbers them.
    pub gpus: Vec<Gpu>,
    /// The installed ROCm release, where the installation records it.
    pub rocm_version: Option<String>,
    /// The version of the HSA runtime, which is not ROCm's.
    pub runtime_version: Option<String>,
    /// The version of the first GPU's kernel driver.
    pub driver_version: Option<String>,
    /// `HSA_OVERRIDE_GFX_VERSION`. If set, the architectures are not the hardware's own.
    pub gfx_override: Option<String>,
    /// What the user should know, such as GPUs that are hidden or disabled.
    pub warnings: Vec<String>,
    /// The vendors whose probe failed while another's found GPUs, each with the error. The machine
    /// may well have their GPUs.
    pub failures: Vec<(Vendor, String)>,
    /// The vendors that have GPUs here, even if the environment hides all of them.
    pub(crate) vendors: Vec<Vendor>,
}

impl Machine {
    /// A machine with these GPUs.
    pub fn new(gpus: Vec<Gpu>) -> Self {
        Self { gpus, ..Self::default() }
    }

    /// The variables that show a child only these positions of [`gpus`](Self::gpus), numbered
    /// from 0. The child must otherwise inherit the environment that was probed.
    ///
    /// Positions that do not exist are left out. With none, the child sees no GPU.
    pub fn pin(&self, gpus: &[usize]) -> Vec<(String, String)> {
        let positions: IndexSet<_> = gpus.iter().filter(|&&at| at < self.gpus.len()).collect();
        let share = |vendor: Vendor| {
            let own = positions.iter().map(|&&at| (at, &self.gpus[at]));
            let own = own.filter(|(_, gpu)| gpu.vendor == vendor);
            own.map(|(at, gpu)| (gpu.index.unwrap_or(at), gpu)).collect::<Vec<_>>()
        };
        // HIP falls back on CUDA's variable. So the later vendor has the last word on it, and
        // hides its own GPUs from a test that is given the other's.
        let mut variables = BTreeMap::new();
        for vendor in self.vendors() {
            variables.extend(vendor.0.pin(&share(vendor)));
        }
        variables.into_iter().collect()
    }

    /// The vendors whose GPUs a process here might find.
    pub fn vendors(&self) -> impl Iterator<Item = Vendor> {
        Vendor::ALL.iter().copied().filter(|vendor| {
            self.vendors.contains(vendor) || self.gpus.iter().any(|gpu| gpu.vendor == *vendor)
        })
    }

    /// The versions of the software under the GPUs, by name.
    pub fn versions(&self) -> BTreeMap<&'static str, &str> {
        let first = self.gpus.first().map(|gpu| gpu.vendor).unwrap_or_default();
        let own = [
            ("rocm", &self.rocm_version),
            ("hsa-runtime", &self.runtime_version),
            ("gfx-override", &self.gfx_override),
            (first.facts().driver, &self.driver_version),
        ];
        let drivers = self.gpus.iter().map(|gpu| (gpu.vendor.facts().driver, &gpu.driver_version));
        let all = own.into_iter().chain(drivers);
        all.filter_map(|(name, version)| Some((name, version.as_deref()?))).collect()
    }

    /// Adds what one vendor's probe found.
    pub(crate) fn add(&mut self, part: Machine) {
        if self.gpus.is_empty() && (!part.gpus.is_empty() || self.driver_version.is_none()) {
            self.driver_version = part.driver_version;
        }
        self.rocm_version = self.rocm_version.take().or(part.rocm_version);
        self.runtime_version = self.runtime_version.take().or(part.runtime_version);
        self.gfx_override = self.gfx_override.take().or(part.gfx_override);
        self.gpus.extend(part.gpus);
        self.warnings.extend(part.warnings);
        self.vendors.extend(part.vendors);
    }

    /// The positions of the GPUs that a `later` probe, in the same environment, no longer lists.
    ///
    /// If one of several GPUs that cannot be told apart is gone, all of them count as gone.
    pub fn lost_in(&self, later: &Machine) -> Vec<usize> {
        let twins = |gpus: &[Gpu], gpu| gpus.iter().filter(|other| other.is_twin_of(gpu)).count();
        let is_lost = |gpu| twins(&later.gpus, gpu) < twins(&self.gpus, gpu);
        (0..self.gpus.len()).filter(|&position| is_lost(&self.gpus[position])).collect()
    }

    /// Where the GPU at `position` is in a `later` probe, if it is certainly still there.
    /// GPUs are renumbered when one drops out, so pin with `later` from then on.
    pub fn position_in(&self, later: &Machine, position: usize) -> Option<usize> {
        let gpu = self.gpus.get(position).filter(|_| !self.lost_in(later).contains(&position))?;
        let rank = self.gpus[..position].iter().filter(|other| other.is_twin_of(gpu)).count();
        (0..later.gpus.len()).filter(|&at| later.gpus[at].is_twin_of(gpu)).nth(rank)
    }

    /// Features for lit's `REQUIRES:`. Each holds for at least one GPU.
    pub fn lit_features(&self) -> Vec<String> {
        let mut features = IndexSet::new();
        for gpu in &self.gpus {
            features.extend(gpu.vendor.0.lit_features(gpu));
            features.insert(if gpu.apu { "apu" } else { "dgpu" }.to_owned());
            features
                .extend((gpu.wavefront_size > 0).then(|| format!("wave{}", gpu.wavefront_size)));
            features.extend((self.gpus.len() > 1).then(|| "multi-gpu".to_owned()));
        }
        Vec::from_iter(features)
    }

    /// The processors as a value for CMake's `GPU_TARGETS`, such as `gfx90a;gfx942`, or for
    /// `CMAKE_CUDA_ARCHITECTURES`, such as `80;90`. Only the first GPU's vendor counts.
    pub fn cmake_targets(&self) -> String {
        let own = self.gpus.iter().filter(|gpu| gpu.vendor == self.gpus[0].vendor);
        let processors: IndexSet<_> = own.map(|gpu| gpu.vendor.0.cmake_target(gpu)).collect();
        Vec::from_iter(processors).join(";")
    }
}

/// A visibility variable. Some runtimes read an empty list as "all", and none reads -1 that way.
pub(crate) fn visibility_list(name: &str, entries: &[String]) -> (String, String) {
    (name.to_owned(), if entries.is_empty() { "-1".to_owned() } else { entries.join(",") })
}
