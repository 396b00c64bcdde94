//! The inherited variables, as far as they can change a result.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use serde::{Deserialize, Serialize};

use crate::{Digest, Roots};

const JOB_VARIABLES: &str = include_str!("job-variables.txt");

/// These steer a GPU's runtime, so they count also where the other variables cannot be known.
const GPU_PREFIXES: &[&str] = &["AMD_", "CUDA_", "GPU_", "HIP_", "HSA_", "ROCR_"];

/// The names of the variables, and a digest of all their values together.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Environment {
    digest: Digest,
    /// One byte of each value's digest: enough to name the variable that differs, and too little
    /// to tell its value.
    marks: BTreeMap<String, u8>,
}

impl Environment {
    /// Leaves out the variables that differ in each CI job, secrets, and those that match a
    /// pattern in `ignored`.
    pub fn new(
        variables: impl IntoIterator<Item = (OsString, OsString)>,
        ignored: &[String],
        roots: &Roots,
    ) -> Self {
        let built_in = JOB_VARIABLES.lines().filter(|line| !line.starts_with('#'));
        let patterns: Vec<_> = built_in.chain(ignored.iter().map(String::as_str)).collect();
        let digests: BTreeMap<_, _> = (variables.into_iter())
            .map(|(name, value)| (name.to_string_lossy().into_owned(), value))
            .filter(|(name, _)| !patterns.iter().any(|pattern| matches(pattern, name)))
            .map(|(name, value)| {
                let digest = Digest::of([name.as_bytes(), &roots.relocate(value.as_bytes())]);
                (name, digest.0)
            })
            .collect();
        Self {
            digest: Digest::of(digests.values()),
            marks: digests.into_iter().map(|(name, digest)| (name, digest[0])).collect(),
        }
    }

    /// The variables that are known to differ.
    pub(crate) fn differences<'e>(&'e self, other: &'e Self) -> BTreeSet<&'e str> {
        let names = self.marks.keys().chain(other.marks.keys()).map(String::as_str);
        names.filter(|&name| self.marks.get(name) != other.marks.get(name)).collect()
    }

    /// Whether a GPU's variable is set here, and was not set so in `other`.
    pub fn steers_gpu_unlike(&self, other: &Self) -> bool {
        self.marks.iter().any(|(name, mark)| {
            GPU_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
                && other.marks.get(name) != Some(mark)
        })
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    name.strip_prefix(start).is_some_and(|name| {
        (0..=name.len()).any(|skip| name.get(skip..).is_some_and(|tail| matches(rest, tail)))
    })
}
