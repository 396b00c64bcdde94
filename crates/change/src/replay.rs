//! Steps a scratch copy of a repository through its history.

use std::io;
use std::path::Path;

use crate::checkout::{submodules, unwritable};
use crate::program::Offline;
use crate::{Error, Repository};

impl Repository {
    /// Commits the files of `commit` on top of `HEAD`, and checks them out. The file `kept` stays as
    /// it is. This must be a private copy of the repository at `origin`.
    pub fn commit_again(&self, origin: &Path, commit: &str, kept: &Path) -> Result<(), Error> {
        let (git, text) = (Offline(self.root()), rocsift_sys::read(kept).ok());
        if !rocsift_sys::is_private(self.root()) {
            return Err(unwritable(self.root())(io::Error::other("it is no scratch copy")));
        }
        git.run(&[&"read-tree", &"--reset", &"-u", &commit])?;
        submodules(Offline(origin), git)?;
        if let Some(text) = text {
            rocsift_sys::write(kept, text).map_err(unwritable(kept))?;
            git.run(&[&"update-index", &"--add", &"--", &kept])?;
        }
        git.run(&[&"config", &"user.name", &"rocsift"])?;
        git.run(&[&"config", &"user.email", &"rocsift@example.com"])?;
        git.run(&[&"commit", &"--quiet", &"--allow-empty", &"--no-gpg-sign", &"-m", &commit])?;
        Ok(())
    }
}
