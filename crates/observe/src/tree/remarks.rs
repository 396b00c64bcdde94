//! What a watched program says to us. The crate's first page lists the remarks.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Tree;
use super::caller::Caller;
use crate::{FileId, Touch};

/// No such folder exists, so a remark does nothing where nobody listens.
pub(super) const PREFIX: &str = "/proc/rocsift";

impl Tree {
    pub(super) fn hear(&mut self, thread: i32, remark: &Path) {
        let mut words = remark.iter();
        match words.next().map_or(&[][..], OsStrExt::as_bytes) {
            b"hush" => _ = self.hushed.insert(thread),
            b"resume" => _ = self.hushed.remove(&thread),
            b"label" => (self.labeller, self.labelling_git) = (Some(thread), None),
            b"names" => {
                let pattern = words.next().unwrap_or_default().to_string_lossy().into();
                let folder = self.look_for(thread, words.as_path());
                self.trace.lookups.extend(folder.map(|folder| (folder, pattern)));
            }
            b"unlist" => {
                if let Some(folder) = self.look_for(thread, words.as_path())
                    && self.listers.get(&folder) == Some(&Some(thread))
                {
                    self.listers.remove(&folder);
                    self.trace.files.entry(folder).or_default().listed = false;
                }
            }
            _ => _ = self.trace.remarks.insert(remark.as_os_str().as_bytes().into()),
        }
    }

    /// Whether a call is that of the one git which was started right after the remark `label`.
    pub(super) fn is_for_label(&mut self, caller: &Caller<'_>) -> bool {
        self.labeller.take_if(|thread| *thread == caller.thread());
        self.labeller.is_some() && caller.runs("git") && {
            let git = *self.labelling_git.get_or_insert(caller.thread());
            Path::new(&format!("/proc/{git}/task/{}", caller.thread())).exists()
        }
    }

    pub(crate) fn look_for(&mut self, thread: i32, from_root: &Path) -> Option<FileId> {
        let target = self.resolver.resolve(thread, PathBuf::from("/"), from_root, true);
        for (path, found) in &target.passed {
            self.note(path, *found, Touch::LOOKED);
        }
        self.note(&target.path, target.found, Touch::LOOKED)
    }
}
