//! The visibility variables, read as the runtimes read them and written for a child.
//!
//! ROCr filters the accessible GPUs and renumbers them from 0. HIP then does the same to ROCr's.

use indexmap::IndexSet;

use crate::Gpu;
use crate::machine::visibility_list;

pub(super) const ROCR: &str = "ROCR_VISIBLE_DEVICES";
/// HIP reads the first of these that is set, even if it is empty.
pub(super) const HIP: [&str; 2] = ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"];
const OPENCL: &str = "GPU_DEVICE_ORDINAL";

/// The GPUs that ROCr shows for a `ROCR_VISIBLE_DEVICES`. A bad or repeated entry ends the list.
pub(super) fn rocr_filter(list: &str, gpus: &[Gpu]) -> Vec<Gpu> {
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
pub(super) fn hip_filter(list: &str, gpus: &[Gpu]) -> Vec<Gpu> {
    let shown: IndexSet<_> = list.split(',').map_while(|entry| hip_position(entry, gpus)).collect();
    shown.into_iter().map(|position| gpus[position].clone()).collect()
}

fn hip_position(entry: &str, gpus: &[Gpu]) -> Option<usize> {
    if entry.starts_with("GPU-") {
        let is_named = |gpu: &Gpu| gpu.uuid.as_deref().unwrap_or("GPU-XX").starts_with(entry);
        return gpus.iter().position(is_named);
    }
    entry.parse().ok().filter(|index: &usize| index.to_string() == entry && *index < gpus.len())
}

/// What names each of the `listed` GPUs to ROCr, given its inherited list. Nothing does if ROCr
/// counts a GPU that it does not show, since its numbers are not known then.
pub(super) fn rocr_entries(
    inherited: Option<&str>,
    listed: usize,
    skipped_node: bool,
) -> std::vec::IntoIter<String> {
    let entries = |list: &str| list.split(',').map(|entry| entry.trim().to_owned()).collect();
    let entries = match inherited.map::<Vec<_>, _>(entries) {
        Some(entries) if entries.len() == listed => entries,
        None if !skipped_node => (0..listed).map(|index| index.to_string()).collect(),
        _ => Vec::new(),
    };
    entries.into_iter()
}

/// ROCr confines every runtime, so the GPUs are named to it where they can be, and else to HIP.
pub(super) fn pin(gpus: &[(usize, &Gpu)]) -> Vec<(String, String)> {
    let entry = |&(index, gpu): &(usize, &Gpu)| match gpu.index {
        Some(_) => gpu.visible_as.clone(),
        None => Some(index.to_string()),
    };
    let rocr: Option<Vec<_>> = gpus.iter().map(entry).collect();
    let number =
        |(rank, &(index, _)): (usize, &(usize, _))| if rocr.is_some() { rank } else { index };
    let above_rocr: Vec<_> = gpus.iter().enumerate().map(|it| number(it).to_string()).collect();
    let others = HIP.into_iter().chain([OPENCL]).map(|name| visibility_list(name, &above_rocr));
    rocr.map(|entries| visibility_list(ROCR, &entries)).into_iter().chain(others).collect()
}
