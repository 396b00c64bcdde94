//! Publishes a bundle to a folder or an S3 store: logs, reports, the manifest, and `_SUCCESS`.

mod archive;
mod folder;
mod jax;
mod key;
#[cfg(feature = "s3")]
mod s3;

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;
use std::time::Duration;

use crate::ci::{self, Vars};
use crate::{Ci, Error, files, stored};

const ARCHIVE: &str = "logs.tar.gz";
const MARKER: &str = "_SUCCESS";

/// Where and how to publish a bundle.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Upload {
    /// `s3://BUCKET/PREFIX`, or a folder.
    pub destination: String,
    /// The template of the path below it, such as `{ref}/{run}/{arch}`. The layout has a default.
    pub key: Option<String>,
    /// Which objects to write.
    pub layout: Layout,
    /// The address of an S3-compatible store. The default comes from `AWS_ENDPOINT_URL`.
    pub endpoint: Option<String>,
    /// How often a request is repeated after a failure that may pass.
    pub retries: u32,
    /// The wait before the first repeat. It doubles each time.
    pub back_off: Duration,
    /// Larger objects go up in parts of this size. S3 wants at least 5 MiB.
    pub part_bytes: u64,
}

/// The objects that an upload consists of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Layout {
    /// The bundle's reports as they are, and its logs as `logs.tar.gz`.
    #[default]
    Bundle,
    /// `logs.tar.gz` and `run-manifest.json`, as JAX's database loads them.
    Jax,
}

/// A finished upload.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Uploaded {
    /// The folder or `s3://` prefix that holds it.
    pub location: String,
    /// The objects' names, in the order in which they were sent.
    pub objects: Vec<String>,
    /// Their size.
    pub bytes: u64,
}

/// One prefix of a place that holds objects.
trait Store {
    fn location(&self) -> String;
    /// A small object, if it is there and may be read.
    fn get(&self, name: &str) -> Result<Option<Vec<u8>>, Error>;
    /// Stores an object whole or not at all.
    fn put(&self, name: &str, file: &File) -> Result<(), Error>;
    fn remove(&self, name: &str) -> Result<(), Error>;
}

/// Names and contents in the order of sending, the manifest last.
type Objects = Vec<(&'static str, File)>;

impl Upload {
    /// An upload in the bundle layout, under the default key.
    pub fn new(destination: impl Into<String>) -> Self {
        Self {
            destination: destination.into(),
            key: None,
            layout: Layout::Bundle,
            endpoint: None,
            retries: 5,
            back_off: Duration::from_millis(500),
            part_bytes: 16 << 20,
        }
    }

    /// Publishes the bundle in `dir`, green or not. `_SUCCESS` says only that all of it arrived.
    pub fn send(&self, dir: &Path) -> Result<Uploaded, Error> {
        self.send_with_vars(dir, ci::process_var)
    }

    /// The same, with the AWS and CI variables from elsewhere than the process's environment.
    pub fn send_with_vars(
        &self,
        dir: &Path,
        lookup: impl Fn(&str) -> Option<String>,
    ) -> Result<Uploaded, Error> {
        let var = |name: &str| lookup(name).filter(|value| !value.is_empty());
        if !stored::is_bundle(dir) {
            let cure = "has no manifest.json; give the --out folder of a finished run or merge";
            return Err(Error::bundle(dir, cure));
        }
        let mut manifest: stored::Manifest = stored::read(dir, stored::MANIFEST)?;
        manifest.run.ci = manifest.run.ci.or_else(|| Ci::from_vars(var));
        let template = self.key.as_deref().unwrap_or(match self.layout {
            Layout::Bundle => key::DEFAULT,
            Layout::Jax => jax::KEY,
        });
        let store = self.store(&key::expand(template, &manifest)?, &var)?;
        let objects = match self.layout {
            Layout::Bundle => bundle_objects(dir)?,
            Layout::Jax => jax::objects(dir, &manifest)?,
        };
        publish(&*store, objects)
    }

    #[cfg_attr(not(feature = "s3"), expect(unused_variables, reason = "only S3 has settings"))]
    fn store(&self, key: &str, var: Vars) -> Result<Box<dyn Store>, Error> {
        let usage = |problem| Err(Error::Usage(format!("`{}`: {problem}", self.destination)));
        match self.destination.split_once("://") {
            #[cfg(feature = "s3")]
            Some(("s3", place)) => Ok(Box::new(s3::open(self, place, key, var)?)),
            #[cfg(not(feature = "s3"))]
            Some(("s3", _)) => usage("this rocsift was built without the feature `s3`"),
            Some(("file", path)) => Ok(Box::new(folder::Folder(Path::new(path).join(key)))),
            None if !self.destination.is_empty() => {
                Ok(Box::new(folder::Folder(Path::new(&self.destination).join(key))))
            }
            _ => usage("a destination is s3://BUCKET/PREFIX or a folder"),
        }
    }
}

fn bundle_objects(dir: &Path) -> Result<Objects, Error> {
    let logs = files::list(dir, crate::logs::FOLDER)?;
    let members = logs.into_iter().map(|log| (log.clone(), log));
    let mut objects = vec![(ARCHIVE, archive::pack(dir, members)?)];
    for name in stored::ALL.into_iter().rev() {
        match files::open(dir, Path::new(name)) {
            Ok(file) => objects.push((name, file)),
            Err(error) if error.kind() == io::ErrorKind::NotFound && stored::is_optional(name) => {}
            Err(error) => return Err(Error::reading(&dir.join(name))(error)),
        }
    }
    Ok(objects)
}

fn publish(store: &dyn Store, mut objects: Objects) -> Result<Uploaded, Error> {
    withdraw_marker(store, &objects)?;
    objects.push((MARKER, scratch_file(|_| Ok(()))?));
    let mut uploaded = Uploaded { location: store.location(), objects: Vec::new(), bytes: 0 };
    for (name, file) in &objects {
        store.put(name, file)?;
        uploaded.objects.push((*name).to_owned());
        uploaded.bytes += file.metadata().map_or(0, |metadata| metadata.len());
    }
    Ok(uploaded)
}

/// An earlier upload's marker must not vouch for a mixture of old and new objects.
fn withdraw_marker(store: &dyn Store, objects: &Objects) -> Result<(), Error> {
    if store.get(MARKER)?.is_none() {
        return Ok(());
    }
    let Err(refusal) = store.remove(MARKER) else { return Ok(()) };
    // CI's keys often may not delete. Sending the same bundle again mixes nothing.
    let Some((name, manifest)) = objects.last() else { return Err(refusal) };
    let ours = contents(manifest).map_err(Error::reading(Path::new(name)))?;
    if store.get(name)? == Some(ours) { Ok(()) } else { Err(refusal) }
}

fn contents(mut file: &File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// A file without a name, so nothing is left behind and the bundle may be read-only.
fn scratch_file(fill: impl FnOnce(&File) -> io::Result<()>) -> Result<File, Error> {
    let filled = tempfile::tempfile().and_then(|file| fill(&file).map(|()| file));
    filled.map_err(Error::writing(&std::env::temp_dir()))
}
