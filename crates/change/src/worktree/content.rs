//! Reads a file that may have changed, and works out what git would store for it.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use gix::ObjectId;
use gix::filter::Pipeline;
use gix::filter::plumbing::pipeline::convert::ToGitOutcome;
use gix::objs::Kind;
use gix::worktree::stack::state::attributes::Source;

use crate::index::Index;
use crate::store::Store;
use crate::tree::{Difference, Entry, Mode};

/// A path whose state only the disk can tell.
pub(super) struct Suspect {
    pub(super) path: Vec<u8>,
    pub(super) old: Option<Entry>,
    pub(super) staged: Option<Entry>,
}

pub(super) struct Reader<'a> {
    store: &'a Store,
    local: &'a gix::Repository,
    index: &'a Index,
    trusts_executable_bit: bool,
    has_symlinks: bool,
    filters: Option<Pipeline<'a>>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(store: &'a Store, local: &'a gix::Repository, index: &'a Index) -> Self {
        let setting = |name| local.config_snapshot().boolean(name).unwrap_or(true);
        let (trusts_executable_bit, has_symlinks) =
            (setting("core.fileMode"), setting("core.symlinks"));
        Self { store, local, index, trusts_executable_bit, has_symlinks, filters: None }
    }

    /// Whatever cannot be read counts as changed.
    pub(super) fn examine(&mut self, suspect: &Suspect) -> Difference {
        let Suspect { path, old, staged } = suspect;
        let unknown = self.local.object_hash().null();
        let new = match fs::symlink_metadata(self.store.absolute(path)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(_) => Some(Entry { mode: Mode::Special, id: unknown }),
            Ok(found) if found.is_dir() => {
                Some(Entry { mode: Mode::Submodule, id: staged.map_or(unknown, |entry| entry.id) })
            }
            Ok(found) => {
                let mode = self.mode(Mode::from_bits(found.mode()), staged.or(*old));
                let same = old.filter(|old| old.mode == mode && self.holds(path, &found, old.id));
                Some(same.unwrap_or(Entry { mode, id: unknown }))
            }
        };
        Difference { path: path.clone(), old: *old, new }
    }

    /// Some file systems cannot show a mode, and git is told to keep the recorded one.
    fn mode(&self, on_disk: Mode, recorded: Option<Entry>) -> Mode {
        match recorded.map(|entry| entry.mode).filter(|_| on_disk.is_regular()) {
            Some(Mode::Symlink) if !self.has_symlinks => Mode::Symlink,
            Some(recorded) if recorded.is_regular() && !self.trusts_executable_bit => recorded,
            _ => on_disk,
        }
    }

    fn holds(&mut self, path: &[u8], found: &fs::Metadata, id: ObjectId) -> bool {
        let absolute = self.store.absolute(path);
        let hash = |bytes: &[u8]| gix::objs::compute_hash(id.kind(), Kind::Blob, bytes).ok();
        if found.is_symlink() {
            let target = fs::read_link(absolute);
            return target.is_ok_and(|target| hash(target.as_os_str().as_bytes()) == Some(id));
        }
        found.is_file()
            && (hash_file(&absolute, found.len(), id.kind()) == Some(id)
                || self.filtered(path).is_some_and(|bytes| hash(&bytes) == Some(id)))
    }

    /// The file after line-ending conversion and clean filters, if any apply.
    fn filtered(&mut self, path: &[u8]) -> Option<Vec<u8>> {
        let state = self.index.state();
        if self.filters.is_none() {
            let attributes =
                self.local.attributes_only(state, Source::WorktreeThenIdMapping).ok()?;
            self.filters = Pipeline::new(self.local, attributes.detach()).ok();
        }
        let file = File::open(self.store.absolute(path)).ok()?;
        let relative = Path::new(OsStr::from_bytes(path));
        match self.filters.as_mut()?.convert_to_git(file, relative, state).ok()? {
            ToGitOutcome::Unchanged(_) => None,
            ToGitOutcome::Buffer(bytes) => Some(bytes.to_vec()),
            ToGitOutcome::Process(mut output) => {
                let mut bytes = Vec::new();
                output.read_to_end(&mut bytes).ok().map(|_| bytes)
            }
        }
    }
}

fn hash_file(path: &Path, length: u64, hash: gix::hash::Kind) -> Option<ObjectId> {
    let (mut file, mut progress) = (File::open(path).ok()?, gix::progress::Discard);
    let never_stop = Default::default();
    gix::objs::compute_stream_hash(hash, Kind::Blob, &mut file, length, &mut progress, &never_stop)
        .ok()
}
