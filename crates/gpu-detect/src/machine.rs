//! What a probe found, and the forms in which children, lit and CMake need it.

use serde::{Deserialize, Serialize};

use crate::Gpu;
use crate::visibility::Pinning;

/// The GPUs that a process may use, and the software under them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Machine {
    /// The usable GPUs, in the order in which a HIP program numbers them.
    pub gpus: Vec<Gpu>,
    /// The installed ROCm release, where the installation records it.
    pub rocm_version: Option<String>,
    /// The version of the HSA runtime, which is not ROCm's.
    pub runtime_version: Option<String>,
    /// The version of the amdgpu kernel module.
    pub driver_version: Option<String>,
    /// `HSA_OVERRIDE_GFX_VERSION`. If set, the architectures are not the hardware's own.
    pub gfx_override: Option<String>,
    /// What the user should know, such as GPUs that are hidden or disabled.
    pub warnings: Vec<String>,
    pub(crate) pinning: Pinning,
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
        let mut indexes = Vec::new();
        for &position in gpus {
            let index = self.gpus.get(position).map(|gpu| gpu.index.unwrap_or(position));
            push_new(&mut indexes, index);
        }
        self.pinning.variables(&indexes)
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
        let mut features = Vec::new();
        for gpu in &self.gpus {
            let named = |name: &str, holds: bool| holds.then(|| name.to_owned());
            let own = [
                named("amdgpu", true),
                named(&gpu.arch, true),
                gpu.generic.clone(),
                named("xnack", gpu.xnack == Some(true)),
                named("sramecc", gpu.sramecc == Some(true)),
                named(if gpu.apu { "apu" } else { "dgpu" }, true),
                named(&format!("wave{}", gpu.wavefront_size), gpu.wavefront_size > 0),
                named("multi-gpu", self.gpus.len() > 1),
            ];
            push_new(&mut features, own.into_iter().flatten());
        }
        features
    }

    /// The processors as a value for CMake's `GPU_TARGETS`, such as `gfx90a;gfx942`.
    pub fn cmake_targets(&self) -> String {
        let mut processors = Vec::new();
        push_new(&mut processors, self.gpus.iter().map(|gpu| gpu.arch.as_str()));
        processors.join(";")
    }
}

fn push_new<T: PartialEq>(list: &mut Vec<T>, items: impl IntoIterator<Item = T>) {
    for item in items {
        if !list.contains(&item) {
            list.push(item);
        }
    }
}
