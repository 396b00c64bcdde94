//! Finds the bytecode that Python would wrongly take for fresh.
//!
//! Python goes by a module's size and by its modification time in whole seconds, and so does pytest.
//! An edit may keep both, so bytecode is trusted only if it is younger than its source's change time.

use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rocsift_sys::{last_change, modified};
use walkdir::{DirEntry, WalkDir};

const CACHE: &str = "__pycache__";

/// The doubtful bytecode of the modules in `folder`. It also holds the folders in which a deleted
/// package left nothing but bytecode, since Python would import those as namespace packages.
pub fn doubtful_bytecode(folder: &Path) -> Vec<PathBuf> {
    let mut doubtful = Vec::new();
    for compiled in compiled_in(folder) {
        let Some(cache) = compiled.parent().filter(|cache| cache.ends_with(CACHE)) else {
            continue;
        };
        let package = cache.parent().unwrap_or(cache);
        let mut left = package.ancestors().take_while(|it| *it != folder && is_only_bytecode(it));
        let module = is_doubtful(&compiled, package).then_some(&*compiled);
        doubtful.extend(left.by_ref().last().or(module).map(Path::to_owned));
    }
    if let Some(prefix) = std::env::var_os("PYTHONPYCACHEPREFIX").filter(|it| !it.is_empty()) {
        let mirror = Path::new(&prefix).join(folder.strip_prefix("/").unwrap_or(folder));
        doubtful.extend(compiled_in(&mirror).filter(|compiled| {
            let package = compiled.parent().and_then(|it| it.strip_prefix(&mirror).ok());
            package.is_some_and(|package| is_doubtful(compiled, &folder.join(package)))
        }));
    }
    doubtful.sort();
    doubtful.dedup();
    doubtful
}

/// Installed packages are none of the project's.
fn compiled_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_apart = |entry: &DirEntry| {
        let name = entry.file_name().to_str().unwrap_or_default();
        matches!(name, ".git" | ".rocsift" | "CMakeFiles" | "site-packages" | "rocsift-kept")
    };
    let entries = WalkDir::new(folder).into_iter().filter_entry(move |it| !is_apart(it)).flatten();
    entries.map(DirEntry::into_path).filter(|path| is_bytecode(path))
}

fn is_bytecode(path: &Path) -> bool {
    path.extension() == Some(OsStr::new("pyc"))
}

fn is_only_bytecode(folder: &Path) -> bool {
    WalkDir::new(folder).into_iter().all(|entry| {
        entry.is_ok_and(|it| {
            let is_cached = it.path().parent().is_some_and(|cache| cache.ends_with(CACHE));
            it.file_type().is_dir() || is_cached && is_bytecode(it.path())
        })
    })
}

/// `compiled` has a name such as `a.cpython-311.pyc`, and its source lies in `package`.
fn is_doubtful(compiled: &Path, package: &Path) -> bool {
    let name = compiled.file_name().unwrap_or_default().to_string_lossy();
    let source = package.join(format!("{}.py", name.split(".cpython-").next().unwrap_or(&name)));
    let (Ok(real), Ok(found)) = (source.canonicalize(), source.metadata()) else { return false };
    let is_accepted = || {
        let header = rocsift_sys::head(compiled, 16).unwrap_or_default();
        let stamp = [0, found.mtime() as u32, found.size() as u32].map(u32::to_le_bytes).concat();
        // The flag 1 stands for a hash of the source that Python never checks.
        header.get(4..) == Some(&stamp[..]) || header.get(4) == Some(&1)
    };
    last_change(&source).max(last_change(&real)) >= modified(compiled) && is_accepted()
}
