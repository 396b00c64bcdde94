//! What pytest needs to run a kernel's `kernels_ci` tests on a built variant.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rocsift_inventory::absolute;
use walkdir::{DirEntry, WalkDir};

use crate::files;
use crate::{Backend, Error, Kernel, Lane, Skip, Variant};

const MARKER: &str = "kernels_ci";

/// What can be done about a kernel's tests on a lane.
#[derive(Debug)]
#[non_exhaustive]
pub enum Tests {
    /// Run them.
    Run(Pytest),
    /// The kernel is of no concern to the lane.
    Skip(Skip),
    /// It has no `kernels_ci` test, for this reason. That is no pass.
    Untested(&'static str),
    /// It has tests, but no variant that fits is on disk. That is a failure, with this message.
    NotBuilt(String),
}

/// A run of pytest. If it selects no test after all (status 5), the kernel is untested.
#[derive(Debug)]
#[non_exhaustive]
pub struct Pytest {
    /// The variant under test.
    pub variant: Variant,
    /// The folder of the tests. Its parent is the one to work in.
    pub tests: PathBuf,
    /// The options, without the folder.
    pub args: Vec<String>,
    /// The variables to set. They keep the entries that this process has in them.
    pub env: Vec<(&'static str, OsString)>,
    /// Reasons to doubt that the change itself is what gets tested.
    pub warnings: Vec<String>,
}

impl Kernel {
    /// Prepares its tests. Nothing is built, and Nix is not asked.
    ///
    /// Those of `others` that it depends on are used from their own build folders.
    pub fn tests(&self, lane: &Lane, others: &[Kernel]) -> Result<Tests, Error> {
        if let Some(skip) = lane.skip(&self.manifest) {
            return Ok(Tests::Skip(skip));
        }
        let Some(tests) = self.places("tests").find(|path| path.is_dir()) else {
            return Ok(Tests::Untested("it has no tests folder"));
        };
        if !self.may_use_marker() {
            return Ok(Tests::Untested("none of its tests is marked kernels_ci"));
        }
        let Some((variant, folder)) = self.built_variant(lane, &lane.listed_variants())? else {
            return Ok(Tests::NotBuilt(self.not_built(lane)?));
        };

        let backend = lane.chosen_backend();
        let mut warnings = Vec::from_iter(self.staleness(backend, &folder));
        let mut local = Vec::from_iter(self.manifest.repo_id().map(|id| assignment(id, &folder)));
        for (id, used) in self.local_dependencies(backend, others) {
            if let Some((_, folder)) = used.built_variant(lane, &[])? {
                warnings.extend(used.staleness(backend, &folder));
                local.push(assignment(id, &folder));
            } else {
                warnings.push(format!("{} is not built, so the Hub's {id} is used", used.name()));
            }
        }
        let mut env = vec![search_path("PYTHONPATH", &[folder.into()])?];
        if self.manifest.repo_id().is_none() {
            warnings
                .push("its build.toml has no repo-id, so get_kernel() loads the Hub's copy".into());
        }
        if !local.is_empty() {
            env.push(search_path("LOCAL_KERNELS", &local)?);
        }
        let args = ["-m", MARKER, "-p", "no:cacheprovider"].map(String::from).into();
        Ok(Tests::Run(Pytest { variant, tests, args, env, warnings }))
    }

    /// Any Python file counts, since a `conftest.py` or a helper may add the marker.
    fn may_use_marker(&self) -> bool {
        let mentions = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).contains(MARKER);
        let is_python = |entry: &DirEntry| entry.path().extension() == Some("py".as_ref());
        let above = self.dir().ancestors().skip(1).map(|folder| folder.join("conftest.py"));
        above.filter_map(|file| rocsift_sys::read(&file).ok()).any(mentions)
            || files::walk(self.dir(), true).any(|entry| match entry {
                Ok(entry) => {
                    is_python(&entry) && rocsift_sys::read(entry.path()).map_or(true, mentions)
                }
                Err(error) => error
                    .io_error()
                    .is_some_and(|e| e.kind() == std::io::ErrorKind::PermissionDenied),
            })
    }

    fn built_variant(
        &self,
        lane: &Lane,
        only: &[&str],
    ) -> Result<Option<(Variant, PathBuf)>, Error> {
        let mut built = self.built_variants()?;
        let names: Vec<_> =
            built.keys().filter(|name| only.is_empty() || only.contains(&name.as_str())).collect();
        let variant = Variant::choose(&names, lane)?;
        Ok(variant.and_then(|variant| built.remove(variant.name()).map(|folder| (variant, folder))))
    }

    fn not_built(&self, lane: &Lane) -> Result<String, Error> {
        let built: Vec<_> = self.built_variants()?.into_keys().collect();
        let torch =
            lane.torch.as_ref().map(|torch| format!(" for Torch {torch}")).unwrap_or_default();
        let listed = if lane.listed_variants().is_empty() { "" } else { " of those given" };
        let found = if built.is_empty() { "nothing".into() } else { built.join(", ") };
        Ok(format!(
            "no {} variant{listed} is built{torch} (found {found}); run `nix run .#build-and-copy` in {}",
            lane.chosen_backend(),
            self.dir().display()
        ))
    }

    /// The kernels among `others` that it uses, at any remove, each with the id that loads it.
    fn local_dependencies<'a>(
        &'a self,
        backend: Backend,
        others: &'a [Kernel],
    ) -> Vec<(&'a str, &'a Kernel)> {
        let mut found: Vec<(&str, &Kernel)> = Vec::new();
        let mut pending: Vec<_> = self.manifest.dependencies(backend).collect();
        while let Some(id) = pending.pop() {
            let used =
                others.iter().find(|other| other.answers_to(id) && other.dir() != self.dir());
            if let Some(used) = used.filter(|_| found.iter().all(|(known, _)| *known != id)) {
                found.push((id, used));
                pending.extend(used.manifest.dependencies(backend));
            }
        }
        found
    }

    /// Only a warning, because a checkout or a download also sets time stamps.
    fn staleness(&self, backend: Backend, folder: &Path) -> Option<String> {
        let (built, _) = newest([folder.to_owned()])?;
        let sources = self.manifest.sections(backend).flat_map(|(_, section)| &section.src);
        let sources =
            sources.map(|path| absolute(&self.root, path)).chain(self.places("torch-ext"));
        let (edited, source) = newest(sources)?;
        // Everything in the Nix store is dated one second after 1970 began.
        let stale = edited > built && built > SystemTime::UNIX_EPOCH + Duration::from_secs(1);
        stale.then(|| {
            format!("{} is newer than {}; build again", source.display(), folder.display())
        })
    }
}

fn newest(roots: impl IntoIterator<Item = PathBuf>) -> Option<(SystemTime, PathBuf)> {
    let wanted = |entry: &DirEntry| entry.file_name() != "__pycache__";
    let entries =
        roots.into_iter().flat_map(|root| WalkDir::new(root).into_iter().filter_entry(wanted));
    let files = entries.flatten().filter(|entry| entry.file_type().is_file());
    files.filter_map(|file| Some((file.metadata().ok()?.modified().ok()?, file.into_path()))).max()
}

/// Naming the variant's own folder stops `get_kernel()` from choosing another.
fn assignment(repo_id: &str, folder: &Path) -> OsString {
    [OsStr::new(repo_id), folder.as_os_str()].join(OsStr::new("="))
}

/// Our entries outrank inherited ones: the first wins in `PYTHONPATH`, and the last in the other.
fn search_path(name: &'static str, ours: &[OsString]) -> Result<(&'static str, OsString), Error> {
    if let Some(entry) = ours.iter().find(|entry| entry.as_encoded_bytes().contains(&b':')) {
        return Err(Error::Colon(entry.into()));
    }
    let mut entries = ours.to_vec();
    if let Some(inherited) = std::env::var_os(name).filter(|value| !value.is_empty()) {
        entries.insert(if name == "PYTHONPATH" { ours.len() } else { 0 }, inherited);
    }
    Ok((name, entries.join(OsStr::new(":"))))
}
