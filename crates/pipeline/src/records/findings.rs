//! Looks at how each input of the set stands now.

use std::path::Path;

use rayon::prelude::*;
use rocsift_depgraph::{BuildGraph, FileId};
use rocsift_records::{Aspect, Disk, Finding, Input, Root};

use super::{Records, is_elsewhere};

/// How the names of a GPU driver's own files start. A builder that has no GPU lacks them.
const DRIVER_FILES: &[&str] = &["libcuda.", "libcudadebugger.", "libnvidia-", "nvidia-"];

impl Records {
    /// For each input that is wanted and is a part of a file, whether it differs, if that is known.
    pub(super) fn compare_parts(
        &self,
        graph: Option<&BuildGraph>,
        is_wanted: &[bool],
    ) -> Vec<Option<bool>> {
        let last_edit = self.reach.changed.iter().map(|path| rocsift_sys::last_change(path)).max();
        // An output that is newer than the change cannot spare a test, but can say what has changed.
        let is_telling = |path: &Path| {
            !self.is_run && last_edit.is_some_and(|edit| rocsift_sys::modified(path) > edit)
        };
        let is_ready = |path: &Path| {
            let output = graph.and_then(|graph| graph.output(path));
            output.is_none_or(|output| self.is_built(output) || is_telling(path))
        };
        self.code.compare(&self.disk, &self.set, is_wanted, is_ready)
    }

    /// One finding for each input. Those that `is_wanted` leaves out are not looked at.
    pub(super) fn findings(
        &self,
        graph: Option<&BuildGraph>,
        is_wanted: &[bool],
        parts: &[Option<bool>],
        uses_gpu: bool,
    ) -> Vec<Finding> {
        let find = |((input, &is_wanted), &part): ((&Input, &bool), _)| {
            let path = is_wanted.then(|| self.disk.roots().path(&input.place)).flatten();
            path.and_then(|path| self.find(graph, input, &path, part, uses_gpu))
                .unwrap_or(Finding::Unknown)
        };
        self.set.inputs.par_iter().zip(is_wanted).zip(parts).map(find).collect()
    }

    fn find(
        &self,
        graph: Option<&BuildGraph>,
        input: &Input,
        path: &Path,
        part: Option<bool>,
        uses_gpu: bool,
    ) -> Option<Finding> {
        let output = graph.and_then(|graph| graph.output(path));
        let is_supplied = self.supplied.contains(path);
        if input.aspect == Aspect::Made {
            return Some(Finding::Source { differs: is_supplied || output.is_some() });
        }
        let is_still_there =
            || input.aspect == Aspect::Kind && input.digest.is_some() && path.is_file();
        if self.reach.assumed_files.contains(path) && !is_still_there()
            || output.is_some_and(|output| self.reach.assumed_outputs.holds(output, uses_gpu))
            || matches!(input.aspect, Aspect::Names(_)) && self.lists_assumed(path)
        {
            return Some(Finding::Source { differs: true });
        }
        if !self.is_run && is_elsewhere(&self.lane) && is_of_driver(input, path) {
            return Some(Finding::Source { differs: false });
        }
        // Some target can write it, but an edit to it is an edit like any other.
        if is_supplied && output.is_some() && self.reach.changed.iter().any(|it| it == path) {
            return Some(Finding::Source { differs: true });
        }
        if let Some(output) = output {
            let is_built = self.is_built(output);
            let affected = self.reach.outputs.holds(output, uses_gpu);
            let differs = match is_built {
                true => self.differs_once_built(input, path, part),
                false => part.filter(|&differs| differs && affected),
            };
            // It will never be built, so nothing but the graph can tell.
            return (differs.is_some() || !affected || !is_built)
                .then_some(Finding::Output { affected, differs });
        }
        if is_supplied || input.place.root == Root::Machine {
            return Some(Finding::Source { differs: self.differs(input, path, part)? });
        }
        // A run renews the configure step's copies first, and takes away what is no longer built.
        let is_doubtful = graph.is_some()
            && !(self.is_run || self.built.everything)
            && input.place.root == Root::Build
            && self.reach.outputs.may_be_outdated(path);
        Some(Finding::Untracked {
            differs: is_doubtful || self.differs_once_built(input, path, part)?,
        })
    }

    fn is_built(&self, output: FileId) -> bool {
        self.built.everything || self.built.outputs.contains(&output)
    }

    /// A builder may have handed over only what the selected tests need, so with `--no-build` a
    /// missing file of the build tree tells nothing.
    fn differs_once_built(&self, input: &Input, path: &Path, part: Option<bool>) -> Option<bool> {
        let is_left_out = self.built.everything
            && input.place.root == Root::Build
            && path.symlink_metadata().is_err();
        self.differs(input, path, part).filter(|&differs| !(differs && is_left_out))
    }

    fn differs(&self, input: &Input, path: &Path, part: Option<bool>) -> Option<bool> {
        match &input.aspect {
            Aspect::Part(_) => part,
            aspect => Some(self.disk.digest(path, aspect).ok()? != input.digest),
        }
    }

    /// Whether `--changed` names a file of this folder that would be new, or is gone.
    fn lists_assumed(&self, folder: &Path) -> bool {
        self.reach.assumed_files.iter().any(|it| it.parent() == Some(folder) && !it.exists())
    }
}

fn is_of_driver(input: &Input, path: &Path) -> bool {
    let is_driver = |name: &str| DRIVER_FILES.iter().any(|start| name.starts_with(start));
    match &input.aspect {
        _ if input.place.root != Root::Machine => false,
        Aspect::Names(pattern) if is_driver(pattern) => true,
        Aspect::Content if Disk::is_library_index(path) => true,
        _ => {
            path.starts_with("/usr/local/nvidia")
                || path.file_name().is_some_and(|name| is_driver(&name.to_string_lossy()))
        }
    }
}
