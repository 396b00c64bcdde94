//! Packs logs into a `.tar.gz`. The same logs always give the same bytes.

use std::env;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::{Error, files};

/// `members` are files in `dir`, each with its name in the archive.
pub(super) fn pack(
    dir: &Path,
    members: impl Iterator<Item = (PathBuf, PathBuf)>,
) -> Result<File, Error> {
    let scratch = env::temp_dir();
    let file = super::scratch_file(|_| Ok(()))?;
    let mut archive = tar::Builder::new(GzEncoder::new(file, Compression::fast()));
    for (path, name) in members {
        let opened = files::open(dir, &path).and_then(|file| Ok((file.metadata()?.len(), file)));
        let (size, file) = opened.map_err(Error::reading(&dir.join(&path)))?;
        let mut header = tar::Header::new_gnu();
        header.set_size(size);
        header.set_mode(0o644);
        header.set_uid(0);
        header.set_gid(0);
        archive
            .append_data(&mut header, name, file.take(size))
            .map_err(Error::writing(&scratch))?;
    }
    archive.into_inner().and_then(GzEncoder::finish).map_err(Error::writing(&scratch))
}
