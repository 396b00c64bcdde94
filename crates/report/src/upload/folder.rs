//! A folder as a store.

use std::fs::File;
use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use rocsift_sys::SharedFolder;

use super::{ARCHIVE, MARKER, Store, jax};
use crate::folder::has_verdict;
use crate::{Error, files, stored};

pub(super) struct Folder(pub(super) PathBuf);

impl Store for Folder {
    fn location(&self) -> String {
        self.0.display().to_string()
    }

    fn get(&self, name: &str) -> Result<Option<Vec<u8>>, Error> {
        match files::open(&self.0, Path::new(name)).and_then(|file| super::contents(&file)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => read.map(Some).map_err(Error::reading(&self.0.join(name))),
        }
    }

    fn put(&self, name: &str, mut file: &File) -> Result<(), Error> {
        files::write(&self.0, name, |out| {
            file.rewind()?;
            io::copy(&mut file, out).map(drop)
        })
    }

    fn remove(&self, name: &str) -> Result<(), Error> {
        // The marker of an upload that left no list of its files vouches for them.
        let folder = SharedFolder::new(&self.0);
        if name == MARKER && folder.is_foreign(MARKER) {
            // Other tools leave such a marker too.
            let is_bundle = has_verdict(&folder.path(stored::MANIFEST));
            let reports = stored::ALL.into_iter().filter(|_| is_bundle);
            let names = reports.chain([ARCHIVE, jax::MANIFEST, MARKER]);
            for name in names.filter(|name| folder.path(name).is_file()) {
                folder.adopt(name).map_err(Error::writing(&folder.path(name)))?;
            }
        }
        files::remove(&self.0, &[name])
    }
}
