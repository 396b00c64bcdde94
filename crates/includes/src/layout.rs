//! What the caller said about the tree, in real paths: its roots and its pending files.

use rustc_hash::FxHashMap;

use crate::Options;
use crate::bytes::{self, path};
use crate::disk::{EntryKind, Links, Real};

pub(crate) struct Layout {
    pub links: Links,
    pub roots: Vec<Vec<u8>>,
    /// Sorted.
    pub pending: Vec<Vec<u8>>,
    /// The entries that the build will add to each folder.
    planned: FxHashMap<Vec<u8>, Vec<(Vec<u8>, EntryKind)>>,
}

impl Layout {
    pub(crate) fn new(options: &Options) -> Self {
        let links = Links::default();
        let roots = options.roots.iter().map(|root| links.follow(bytes::of(root)).path).collect();
        let mut pending: Vec<_> =
            options.pending.iter().map(|file| links.entry(bytes::of(file))).collect();
        pending.sort_unstable();
        pending.dedup();
        let mut planned = FxHashMap::<_, Vec<_>>::default();
        for file in &pending {
            let is_folder =
                |other: &Vec<u8>| other.len() > file.len() && bytes::is_within(other, file);
            let first_below = [file, &b"/"[..]].concat();
            let below = pending.partition_point(|other| *other < first_below);
            let mut kind = if pending.get(below).is_some_and(is_folder) {
                EntryKind::Folder
            } else {
                EntryKind::File
            };
            let mut entry = &file[..];
            while entry.len() > 1 {
                let siblings = planned.entry(bytes::parent(entry).to_vec()).or_default();
                siblings.push((bytes::file_name(entry).to_vec(), kind));
                if siblings.len() > 1 {
                    break;
                }
                (entry, kind) = (bytes::parent(entry), EntryKind::Folder);
            }
        }
        Self { links, roots, pending, planned }
    }

    /// With no roots, everything is.
    pub(crate) fn is_in_project(&self, real: &[u8]) -> bool {
        self.roots.is_empty() || self.roots.iter().any(|root| bytes::is_within(real, root))
    }

    pub(crate) fn is_pending(&self, real: &[u8]) -> bool {
        self.pending.binary_search_by(|file| file[..].cmp(real)).is_ok()
    }

    pub(crate) fn pending_in(&self, folder: &[u8]) -> &[(Vec<u8>, EntryKind)] {
        self.planned.get(folder).map_or(&[], Vec::as_slice)
    }

    /// Where a path leads, and if to a file, the real folder that holds the path's last entry.
    pub(crate) fn locate(&self, spelled: &[u8]) -> (Real, Option<Vec<u8>>) {
        let real = self.links.follow(spelled);
        let is_file = |file: &[u8]| path(file).metadata().is_ok_and(|metadata| !metadata.is_dir());
        // `made/../file` will work once the build has made the folder.
        let will_work = || {
            let before_dots = memchr::memmem::find(spelled, b"/../").map(|at| &spelled[..at]);
            before_dots.is_some_and(|it| self.planned.contains_key(&self.links.follow(it).path))
        };
        let exists = self.is_pending(&real.path)
            || real.links.iter().any(|link| self.is_pending(link))
            || is_file(spelled)
            || will_work() && is_file(&real.path);
        (real, exists.then(|| self.links.follow(bytes::parent(spelled)).path))
    }
}
