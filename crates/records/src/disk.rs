//! The digests that files have now.

use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bstr::ByteSlice;
use rocsift_sys::Stamp;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Aspect, Digest, Root, Roots, format};

/// A larger file is taken for data, in which the checkout's path is not looked for.
const LARGEST_TEXT: u64 = 16 << 20;

/// The dynamic loader's index, which changes whenever any package is installed.
const LIBRARY_INDEX: &str = "/etc/ld.so.cache";

/// The names in a folder, each with whether it is a folder.
type Listing = Arc<[(OsString, bool)]>;

/// Measures files. It may be asked from many threads, and hashes a file again only when that has
/// changed.
#[derive(Debug)]
pub struct Disk {
    roots: Roots,
    cache: rocsift_cache::Store,
    contents: Mutex<FxHashMap<OsString, (Stamp, Digest)>>,
    listings: Mutex<FxHashMap<PathBuf, Listing>>,
    unlisted: FxHashSet<PathBuf>,
}

impl Disk {
    /// Keeps the digests of files between runs in the private folder `cache`.
    pub fn new(roots: Roots, cache: Option<&Path>) -> Self {
        let cache = rocsift_cache::Store::new(cache, "digests", format::VERSION);
        let contents = Mutex::new(cache.load().unwrap_or_default());
        Self { roots, cache, contents, listings: Mutex::default(), unlisted: FxHashSet::default() }
    }

    /// Where the project lies.
    pub fn roots(&self) -> &Roots {
        &self.roots
    }

    /// Forgets what folders held, and from now on leaves these paths out of them: the files that
    /// tests or we ourselves have made.
    pub fn list_without(&mut self, paths: FxHashSet<PathBuf>) {
        locked(&self.listings).clear();
        self.unlisted = paths;
    }

    /// Whether a path is never an input: it is ours, or a cache that Python checks by itself.
    pub fn is_ignored(&self, path: &Path) -> bool {
        // What tests share through pytest's folders is an input like any other.
        let is_ignored = |folder: &Path, name: &[u8]| {
            let within = || path.strip_prefix(folder).unwrap_or(path).as_os_str().as_bytes();
            let starts = |starts: &[&str]| starts.iter().any(|it| within().starts_with_str(it));
            match name {
                b"__pycache__" | b".rocsift" => true,
                b".pytest_cache" => starts(&["v/cache"]) || !starts(&["v/", "d/"]),
                _ if name.starts_with(b"pytest-of-") => {
                    within().is_empty() || starts(&["pytest-", "garbage-"])
                }
                _ => name.starts_with(b".rocsift-") || name.starts_with(b"rocsift-scratch-"),
            }
        };
        // The project itself may lie in such a folder.
        path.ancestors().any(|folder| {
            folder.file_name().is_some_and(|name| is_ignored(folder, name.as_bytes()))
                && !self.roots.is_above(folder)
        })
    }

    /// Whether a folder was made for the results of a run.
    pub fn is_bundle(folder: &Path) -> bool {
        [".rocsift-files", ".gitignore"].iter().all(|name| folder.join(name).exists())
    }

    /// Whether the file at `path` is an index of names, and counts by [`Aspect::Names`].
    pub fn is_library_index(path: &Path) -> bool {
        path.as_os_str() == LIBRARY_INDEX
    }

    /// The digest of one aspect of a file, or `None` if it is not there. A part is not known here.
    pub fn digest(&self, path: &Path, aspect: &Aspect) -> io::Result<Option<Digest>> {
        if let Aspect::Names(pattern) = aspect {
            return Ok(Some(match pattern.strip_prefix('+') {
                Some(pattern) => Digest::of(self.names_below(path, pattern)?),
                None => Digest::of(matching(&self.listing(path)?, pattern)),
            }));
        }
        let Some(found) = present(path.symlink_metadata())? else { return Ok(None) };
        let kind = self.kind(path, &found)?;
        Ok(Some(match aspect {
            Aspect::Kind => kind,
            Aspect::Part(_) => return Err(ErrorKind::Unsupported.into()),
            _ if found.is_file() => {
                Digest::of([kind.0, present(self.content(path, &found))?.unwrap_or_default().0])
            }
            _ => kind,
        }))
    }

    /// Keeps the digests for the next run.
    pub fn save(&self) -> io::Result<()> {
        let mut contents = locked(&self.contents);
        contents.retain(|path, (stamp, _)| Stamp::holds(Some(*stamp), path.as_ref()));
        self.cache.save(&*contents)
    }

    fn kind(&self, path: &Path, found: &Metadata) -> io::Result<Digest> {
        if found.is_symlink() {
            let target = fs::read_link(path)?;
            return Ok(Digest::of([b"link", &*self.roots.relocate(target.as_os_str().as_bytes())]));
        }
        Ok(Digest::of([match found.is_file() {
            true if found.permissions().mode() & 0o100 != 0 => "program",
            true => "file",
            false if found.is_dir() => "folder",
            false => "other",
        }]))
    }

    fn content(&self, path: &Path, found: &Metadata) -> io::Result<Digest> {
        let stamp = Stamp::at(path).filter(|stamp| !stamp.is_racy());
        let known = locked(&self.contents).get(path.as_os_str()).copied();
        if let Some((_, digest)) = known.filter(|(known, _)| Some(*known) == stamp) {
            return Ok(digest);
        }
        // The configure step and installers write the checkout's path into scripts and settings.
        let is_own = self.roots.place(path).root != Root::Machine;
        let digest = if found.len() <= LARGEST_TEXT {
            let bytes = rocsift_sys::read(path)?;
            let is_text = is_own && bytes.find_byte(0).is_none();
            blake3::hash(&if is_text { self.roots.relocate(&bytes) } else { bytes.into() }).into()
        } else {
            blake3::Hasher::new().update_reader(rocsift_sys::open(path)?)?.finalize().into()
        };
        locked(&self.contents).extend(stamp.map(|stamp| (path.into(), (stamp, digest))));
        Ok(digest)
    }

    /// As in pytest's search, hidden folders are left out.
    fn names_below(&self, folder: &Path, pattern: &str) -> io::Result<Vec<Vec<u8>>> {
        let listing = self.listing(folder)?;
        let mut names: Vec<_> = matching(&listing, pattern).map(<[u8]>::to_vec).collect();
        for (name, is_folder) in listing.iter() {
            if *is_folder && !name.as_bytes().starts_with(b".") {
                let below = self.names_below(&folder.join(name), pattern)?;
                names.extend(below.iter().map(|below| [name.as_bytes(), b"/", below].concat()));
            }
        }
        Ok(names)
    }

    fn listing(&self, folder: &Path) -> io::Result<Listing> {
        if let Some(known) = locked(&self.listings).get(folder) {
            return Ok(Arc::clone(known));
        }
        let mut names = Vec::new();
        if Self::is_library_index(folder) {
            // Its table of strings holds the path of each library.
            let index = present(rocsift_sys::read(folder))?.unwrap_or_default();
            let paths = index.split(|&byte| byte == 0).filter(|text| text.starts_with(b"/"));
            names.extend(paths.map(|path| (std::ffi::OsStr::from_bytes(path).into(), false)));
        } else {
            for entry in present(fs::read_dir(folder))?.into_iter().flatten() {
                let entry = entry?;
                let path = entry.path();
                let is_folder = entry.file_type()?.is_dir();
                let is_left_out = self.is_ignored(&path) || self.unlisted.contains(&path);
                if !(is_left_out || is_folder && Self::is_bundle(&path)) {
                    names.push((entry.file_name(), is_folder));
                }
            }
        }
        names.sort();
        Ok(Arc::clone(locked(&self.listings).entry(folder.into()).or_insert(names.into())))
    }
}

fn matching<'l>(listing: &'l Listing, pattern: &'l str) -> impl Iterator<Item = &'l [u8]> {
    let ends = pattern.split_once('*');
    listing.iter().map(|(name, _)| name.as_bytes()).filter(move |name| {
        // The loader's index holds whole paths.
        let name = name.rsplit_str("/").next().unwrap_or(name);
        match ends {
            Some((start, end)) => name.starts_with_str(start) && name.ends_with_str(end),
            None => matches!(name.strip_prefix(pattern.as_bytes()), Some([] | [b'.', ..])),
        }
    })
}

fn present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    use ErrorKind::{InvalidFilename, NotADirectory, NotFound, PermissionDenied};
    match result {
        // What we may not look at, a test could not see either.
        Err(error)
            if matches!(
                error.kind(),
                NotFound | NotADirectory | InvalidFilename | PermissionDenied
            ) =>
        {
            Ok(None)
        }
        result => result.map(Some),
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
