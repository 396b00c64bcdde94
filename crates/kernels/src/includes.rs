//! The headers that a kernel's sources for one backend may include.
//!
//! The builder copies the sources of all sections, so a header that only CUDA lists is still
//! there for ROCm to use. No compiler is at hand, so the scan errs toward more.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rocsift_inventory::absolute;

use crate::{Backend, Kernel};

/// Every path that an include might resolve to, whether it exists or not.
pub(crate) fn reachable(kernel: &Kernel, backend: Backend) -> BTreeSet<PathBuf> {
    let (mut folders, mut pending) = (BTreeSet::from([kernel.root.clone()]), Vec::new());
    let (mut found, mut defined) = (BTreeSet::new(), BTreeSet::new());
    for (_, section) in kernel.manifest.sections(backend) {
        let paths = |option| section.values_of(option).map(|path| absolute(&kernel.root, path));
        folders.extend(paths("-I").chain(paths("-isystem")));
        found.extend(paths("-include"));
        defined.extend(section.values_of("-D").filter_map(|it| it.split('=').next()));
        folders.extend(section.include.iter().map(|path| absolute(&kernel.root, path)));
        pending.extend(section.src.iter().map(|path| absolute(&kernel.root, path)));
    }
    pending.extend(found.iter().cloned());
    let is_defined = |name: &str| {
        Backend::of_macro(name).filter(|_| !defined.contains(name)).map(|own| own == backend.name())
    };
    let mut scanned = BTreeSet::new();
    while let Some(file) = pending.pop() {
        // By real path, so that a loop of links comes to an end.
        if !file.canonicalize().is_ok_and(|real| scanned.insert(real)) {
            continue;
        }
        pending.extend(children(&file));
        let text = rocsift_sys::read(&file).unwrap_or_default();
        let search = file.parent().into_iter().chain(folders.iter().map(PathBuf::as_path));
        for name in rocsift_includes::mentioned(&text, &is_defined) {
            let candidates = search.clone().map(|dir| absolute(dir, &name));
            pending.extend(candidates.filter(|path| found.insert(path.clone())));
        }
    }
    found
}

/// A `src` entry may be a folder.
fn children(path: &Path) -> impl Iterator<Item = PathBuf> {
    path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}
