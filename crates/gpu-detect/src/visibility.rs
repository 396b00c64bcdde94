//! The visibility variables, read as the runtimes read them and written for a child.
//!
//! ROCr filters the accessible GPUs and renumbers them from 0. HIP then does the same to ROCr's.

use serde::{Deserialize, Serialize};

use crate::Gpu;

pub(crate) const ROCR: &str = "ROCR_VISIBLE_DEVICES";
/// HIP reads the first of these that is set, even if it is empty.
pub(crate) const HIP: [&str; 2] = ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"];
const OPENCL: &str = "GPU_DEVICE_ORDINAL";

/// The GPUs that ROCr shows for a `ROCR_VISIBLE_DEVICES`. A bad or repeated entry ends the list.
pub(crate) fn rocr_filter(list: &str, gpus: &[Gpu]) -> Vec<Gpu> {
    let mut shown = Vec::new();
    for entry in list.split(',') {
        match rocr_position(&entry.trim().to_ascii_lowercase(), gpus) {
            Some(position) if !shown.contains(&position) => shown.push(position),
            _ => break,
        }
    }
    shown.into_iter().map(|position| gpus[position].clone()).collect()
}

fn rocr_position(entry: &str, gpus: &[Gpu]) -> Option<usize> {
    if !entry.starts_with("gpu-") {
        let (digits, radix) = match entry.strip_prefix("0x") {
            Some(digits) => (digits, 16),
            None => (entry, if entry.starts_with('0') { 8 } else { 10 }),
        };
        return usize::from_str_radix(digits, radix).ok().filter(|&index| index < gpus.len());
    }
    let is_named = |uuid: &String| uuid.to_ascii_lowercase().starts_with(entry);
    let mut named = (0..gpus.len()).filter(|&at| gpus[at].uuid.as_ref().is_some_and(is_named));
    named.next().filter(|_| entry != "gpu-" && named.next().is_none())
}

/// The GPUs that HIP shows for its list. A bad entry ends the list; a repeated one is skipped.
pub(crate) fn hip_filter(list: &str, gpus: &[Gpu]) -> Vec<Gpu> {
    let mut shown = Vec::new();
    for position in list.split(',').map_while(|entry| hip_position(entry, gpus)) {
        if !shown.contains(&position) {
            shown.push(position);
        }
    }
    shown.into_iter().map(|position| gpus[position].clone()).collect()
}

fn hip_position(entry: &str, gpus: &[Gpu]) -> Option<usize> {
    if entry.starts_with("GPU-") {
        let is_named = |gpu: &Gpu| gpu.uuid.as_deref().unwrap_or("GPU-XX").starts_with(entry);
        return gpus.iter().position(is_named);
    }
    entry.parse().ok().filter(|index: &usize| index.to_string() == entry && *index < gpus.len())
}

/// How to name one of rocminfo's GPUs to a child.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Pinning {
    /// To ROCr, which confines every runtime, by its index.
    #[default]
    RocrIndex,
    /// To ROCr, by its entry in the inherited list.
    RocrEntry(Vec<String>),
    /// To HIP alone: ROCr counts a GPU that it does not show, so its numbers are not known.
    HipIndex,
}

impl Pinning {
    /// Chooses for `listed` GPUs, given ROCr's inherited list and whether it skipped a node.
    pub(crate) fn choose(inherited: Option<&str>, listed: usize, skipped_node: bool) -> Self {
        let entries = |list: &str| list.split(',').map(|entry| entry.trim().to_owned()).collect();
        match inherited.map::<Vec<_>, _>(entries) {
            Some(entries) if entries.len() == listed => Self::RocrEntry(entries),
            None if !skipped_node => Self::RocrIndex,
            _ => Self::HipIndex,
        }
    }

    /// The variables that show only the GPUs at these positions of rocminfo's list.
    pub(crate) fn variables(&self, indexes: &[usize]) -> Vec<(String, String)> {
        let numbers = || indexes.iter().map(usize::to_string).collect();
        let rocr: Option<Vec<String>> = match self {
            Self::RocrIndex => Some(numbers()),
            Self::RocrEntry(entries) => {
                indexes.iter().map(|&at| entries.get(at).cloned()).collect()
            }
            Self::HipIndex => None,
        };
        let renumbered = || (0..indexes.len()).map(|index| index.to_string()).collect();
        let above_rocr = if rocr.is_some() { renumbered() } else { numbers() };
        // Some releases read an empty list as "all", and none reads -1 that way.
        let variable = |name: &str, entries: &[String]| {
            (name.to_owned(), if entries.is_empty() { "-1".to_owned() } else { entries.join(",") })
        };
        let others = HIP.into_iter().chain([OPENCL]).map(|name| variable(name, &above_rocr));
        rocr.map(|entries| variable(ROCR, &entries)).into_iter().chain(others).collect()
    }
}
