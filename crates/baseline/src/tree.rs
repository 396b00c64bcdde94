//! A configured build tree: its kind, its configurations and its manifest.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use rocsift_ninja::Manifest;
use rocsift_syntax::text;

use crate::cache::Cache;
use crate::error::Error;
use crate::{base, configure_inputs, disk, regenerate};

/// A build tree for Ninja, made by CMake or by anything else.
#[derive(Debug)]
pub struct BuildTree {
    dir: PathBuf,
    source_dir: Option<PathBuf>,
    configurations: Vec<String>,
    default_configuration: Option<String>,
    /// Those of the manifest loaded last, kept since it may be gigabytes long.
    configure_inputs: Mutex<Option<Vec<PathBuf>>>,
}

impl BuildTree {
    /// Checks that `build_dir` was configured for Ninja. Reads no manifest yet.
    pub fn open(build_dir: &Path) -> Result<Self, Error> {
        let not_a_tree = |why| Error::NotATree { dir: build_dir.to_owned(), why };
        if !build_dir.is_dir() {
            return Err(not_a_tree("there is no such folder"));
        }
        let dir = disk::real(build_dir)?;
        let cache = Cache::read(&dir)?;
        let generator = cache.get("CMAKE_GENERATOR");
        if let Some(generator) = generator.filter(|name| !name.starts_with("Ninja")) {
            return Err(Error::Generator { dir, generator: generator.to_owned() });
        }
        if !dir.join("build.ninja").exists() {
            let why = if generator.is_some() {
                "CMake did not finish there"
            } else {
                "it has no build.ninja"
            };
            return Err(not_a_tree(why));
        }
        let configurations = match generator {
            Some("Ninja Multi-Config") => configurations(&dir, &cache),
            _ => Vec::new(),
        };
        let preferred = cache.get("CMAKE_DEFAULT_BUILD_TYPE");
        let default = configurations.iter().find(|name| Some(name.as_str()) == preferred);
        Ok(Self {
            source_dir: cache.source_dir(),
            default_configuration: default.or(configurations.first()).cloned(),
            configurations,
            dir,
            configure_inputs: Mutex::default(),
        })
    }

    /// The tree's real path.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The real path of the folder with the top `CMakeLists.txt`, if CMake made the tree.
    pub fn source_dir(&self) -> Option<&Path> {
        self.source_dir.as_deref()
    }

    /// Fails if the tree is not where CMake made it. Its commands then name the original's files.
    pub fn check_in_place(&self) -> Result<(), Error> {
        regenerate::check_in_place(&self.dir)
    }

    /// When CMake began this tree's cache, which `cmake --fresh` does anew.
    pub fn first_configured(&self) -> Option<SystemTime> {
        let folders = self.dir.join("CMakeFiles").read_dir().ok()?.flatten();
        folders.filter_map(|it| rocsift_sys::modified(&it.path().join("CMakeSystem.cmake"))).min()
    }

    /// The configurations of a multi-config tree; empty for any other.
    pub fn configurations(&self) -> &[String] {
        &self.configurations
    }

    /// The configuration that plain `ninja` builds in a multi-config tree.
    pub fn default_configuration(&self) -> Option<&str> {
        self.default_configuration.as_deref()
    }

    /// The configuration that `config` names in any case, or the default; `None` unless the tree
    /// is multi-config.
    pub fn configuration(&self, config: Option<&str>) -> Result<Option<&str>, Error> {
        let Some(asked) = config.filter(|_| !self.configurations.is_empty()) else {
            return Ok(self.default_configuration());
        };
        match self.configurations.iter().find(|name| name.eq_ignore_ascii_case(asked)) {
            Some(name) => Ok(Some(name)),
            None => Err(Error::Configuration {
                asked: asked.to_owned(),
                known: self.configurations.clone(),
            }),
        }
    }

    /// The name of a configuration's manifest in the tree.
    pub fn manifest_file(&self, config: Option<&str>) -> Result<String, Error> {
        Ok(self
            .configuration(config)?
            .map_or("build.ninja".into(), |name| format!("build-{name}.ninja")))
    }

    /// The Ninja that CMake found, while it exists. Another release may discard the tree's log.
    pub fn ninja(&self) -> Result<PathBuf, Error> {
        regenerate::ninja(&self.dir)
    }

    /// Whether Ninja has nothing to do for the default targets.
    pub fn is_built(&self, config: Option<&str>) -> Result<bool, Error> {
        regenerate::is_built(&self.dir, &self.manifest_file(config)?)
    }

    /// The project's preset files. They are no inputs of the manifest, yet a comparison with the
    /// base accounts for a change to them.
    pub fn preset_files(&self) -> Vec<PathBuf> {
        self.source_dir().map(base::preset_files).unwrap_or_default()
    }

    /// Loads the manifest, after regenerating it if Ninja would.
    pub fn load(&self, config: Option<&str>) -> Result<Manifest, Error> {
        Ok(self.remember(regenerate::if_stale(&self.dir, &self.manifest_file(config)?)?))
    }

    /// Runs the configure step again whether or not Ninja would, and loads the manifest.
    pub fn reconfigure(&self, config: Option<&str>) -> Result<Manifest, Error> {
        self.reconfigure_without(config, &[])
    }

    /// As [`reconfigure`](Self::reconfigure), after removing these entries from the cache.
    pub fn reconfigure_without(
        &self,
        config: Option<&str>,
        entries: &[&str],
    ) -> Result<Manifest, Error> {
        Ok(self.remember(regenerate::now(&self.dir, &self.manifest_file(config)?, entries)?))
    }

    fn remember(&self, manifest: Manifest) -> Manifest {
        *self.configure_inputs.lock().unwrap_or_else(PoisonError::into_inner) =
            Some(configure_inputs(&manifest));
        manifest
    }

    /// Loads the manifest as it is.
    pub(crate) fn read(&self, config: Option<&str>) -> Result<Manifest, Error> {
        regenerate::read(&self.dir, &self.manifest_file(config)?)
    }

    pub(crate) fn configure_inputs(&self, config: Option<&str>) -> Result<Vec<PathBuf>, Error> {
        let known = self.configure_inputs.lock().unwrap_or_else(PoisonError::into_inner).clone();
        known.map_or_else(|| Ok(configure_inputs(&self.read(config)?)), Ok)
    }
}

/// The cache's list, or the manifests on disk where the project overrides it with a variable.
fn configurations(dir: &Path, cache: &Cache) -> Vec<String> {
    let listed = cache.get("CMAKE_CONFIGURATION_TYPES").unwrap_or_default().split(';');
    let mut names: Vec<String> = listed
        .filter(|name| dir.join(format!("build-{name}.ninja")).exists())
        .map(str::to_owned)
        .collect();
    let files =
        dir.read_dir().into_iter().flatten().flatten().map(|file| text::of(file.file_name()));
    let mut others: Vec<String> = files
        .filter_map(|file| Some(file.strip_prefix("build-")?.strip_suffix(".ninja")?.to_owned()))
        .filter(|name| !names.contains(name))
        .collect();
    others.sort();
    names.extend(others);
    names
}
