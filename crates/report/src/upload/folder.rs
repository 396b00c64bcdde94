//! A folder as a store.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use super::Store;
use crate::{Error, files};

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
        fs::create_dir_all(&self.0).map_err(Error::writing(&self.0))?;
        files::write(&self.0.join(name), |out| {
            file.rewind()?;
            io::copy(&mut file, out).map(drop)
        })
    }

    fn remove(&self, name: &str) -> Result<(), Error> {
        files::remove(&self.0.join(name))
    }
}
