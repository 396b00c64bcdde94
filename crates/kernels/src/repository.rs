//! Finds the kernels in a repository.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::files::is_hidden;
use crate::kernel::{MANIFEST, manifest_folder};
use crate::manifest::Manifest;
use crate::{Error, Kernel};

/// A folder with kernels at any depth below it, or one that is itself a kernel.
#[derive(Debug)]
pub struct Repository {
    pub(crate) root: PathBuf,
    kernels: Vec<Kernel>,
}

impl Repository {
    /// Reads every kernel. One broken manifest is an error, since it might depend on any other.
    pub fn open(root: &Path) -> Result<Self, Error> {
        let root = root.canonicalize().map_err(Error::read(root))?;
        let mut kernels = Vec::new();
        let walk = WalkDir::new(&root).sort_by_file_name().into_iter();
        let mut folders =
            walk.filter_entry(|entry| entry.file_type().is_dir() && !is_hidden(entry));
        while let Some(entry) = folders.next() {
            let dir = entry.map_err(|cause| Error::read(&root)(cause.into()))?.into_path();
            if manifest_folder(&dir).is_some() {
                folders.skip_current_dir();
                let name = dir.strip_prefix(&root).unwrap_or(&dir).to_string_lossy().into_owned();
                kernels.push(if name.is_empty() {
                    Kernel::open(&dir)
                } else {
                    Kernel::named(name, dir)
                }?);
            }
        }
        if kernels.is_empty() {
            return Err(Error::NoKernel(root));
        }
        Ok(Self { root, kernels })
    }

    /// Its kernels, by name.
    pub fn kernels(&self) -> &[Kernel] {
        &self.kernels
    }

    /// Supplies the manifests from before the change, so that editing only another backend's part
    /// of one spares the kernel. `read` is given the path, from the root, of each changed manifest.
    pub fn compare_with_base(
        &mut self,
        changed: &[PathBuf],
        mut read: impl FnMut(&Path) -> Option<Vec<u8>>,
    ) {
        for kernel in &mut self.kernels {
            let manifest = kernel.root.join(MANIFEST);
            let path = changed.iter().find(|path| self.root.join(path) == manifest);
            kernel.base = path.and_then(|path| Manifest::parse(&read(path)?, path).ok());
        }
    }

    /// A path as the user knows it.
    pub(crate) fn relative<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.root).unwrap_or(path)
    }
}
