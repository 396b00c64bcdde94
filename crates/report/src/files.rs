//! Reading and writing that stays inside a folder, whatever links and names it holds.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use serde::Serialize;
use walkdir::WalkDir;

use crate::Error;

/// Writes a file whole or not at all. A link at `path` is replaced, not followed.
pub(crate) fn write(
    path: &Path,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Error> {
    let attempt = || {
        let draft = tempfile::Builder::new()
            .prefix(".draft-")
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(path.parent().unwrap_or(Path::new(".")))?;
        let mut buffer = BufWriter::with_capacity(1 << 16, draft.as_file());
        fill(&mut buffer)?;
        // Some file systems admit that they are full only now.
        buffer.into_inner()?.sync_all()?;
        draft.persist(path)?;
        Ok(())
    };
    attempt().map_err(Error::writing(path))
}

pub(crate) fn write_json(path: &Path, value: &impl Serialize) -> Result<(), Error> {
    write(path, |out| {
        serde_json::to_writer_pretty(&mut *out, value)?;
        out.write_all(b"\n")
    })
}

/// Removes a file if it is there.
pub(crate) fn remove(path: &Path) -> Result<(), Error> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(Error::writing(path)(error)),
        _ => Ok(()),
    }
}

/// Opens a regular file in `dir`, through no link and no `..`.
pub(crate) fn open(dir: &Path, relative: &Path) -> io::Result<File> {
    let refuse = || io::Error::other("a bundle may hold only plain files, and no links");
    let mut path = dir.to_owned();
    let mut is_file = false;
    for component in relative.components() {
        let Component::Normal(name) = component else { return Err(refuse()) };
        path.push(name);
        let kind = path.symlink_metadata()?.file_type();
        if kind.is_symlink() {
            return Err(refuse());
        }
        is_file = kind.is_file();
    }
    if is_file { File::open(path) } else { Err(refuse()) }
}

/// The regular files under `dir/folder`, sorted and relative to `dir`. Links are left out.
pub(crate) fn list(dir: &Path, folder: &str) -> Result<Vec<PathBuf>, Error> {
    let root = dir.join(folder);
    if !root.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) {
        return Ok(Vec::new());
    }
    let mut files = Vec::new();
    for entry in WalkDir::new(&root).sort_by_file_name() {
        let entry = entry.map_err(|error| Error::reading(&root)(error.into()))?;
        if let (true, Ok(path)) = (entry.file_type().is_file(), entry.path().strip_prefix(dir)) {
            files.push(path.to_owned());
        }
    }
    Ok(files)
}
