//! A CMake tree for Make, and its twin: the same configuration for Ninja, in a private folder.
//!
//! Makefiles are not read. The twin gives the graph, and is never built in.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use rocsift_syntax::text;

use crate::cache::Cache;
use crate::error::{At, Error};
use crate::{disk, regenerate};

const CACHE: &str = "CMakeCache.txt";
/// CMake writes it at the end of every configure step.
const LAST_CONFIGURED: &str = "CMakeFiles/cmake.check_cache";
/// In the twin: a hash of the cache that its own was made from.
const ORIGIN: &str = ".rocsift/origin";

/// A build tree that one of CMake's Makefile generators made.
#[derive(Debug)]
pub struct MakeTree {
    dir: PathBuf,
    cmake: PathBuf,
    source_dir: PathBuf,
}

impl MakeTree {
    /// `None` if `dir`, a real path, is no such tree.
    pub fn open(dir: &Path) -> Option<Self> {
        let cache = Cache::read(dir).ok()?;
        cache.get("CMAKE_GENERATOR").filter(|name| name.ends_with("Makefiles"))?;
        let source_dir = cache.source_dir()?;
        Some(Self { dir: dir.to_owned(), cmake: regenerate::cmake(&cache), source_dir })
    }

    /// The tree's real path.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The real path of the folder with the top `CMakeLists.txt`.
    pub fn source_dir(&self) -> &Path {
        &self.source_dir
    }

    /// The CMake that made the tree, while it exists.
    pub fn cmake(&self) -> &Path {
        &self.cmake
    }

    /// Fails if the tree is not where CMake made it.
    pub fn check_in_place(&self) -> Result<(), Error> {
        regenerate::check_in_place(&self.dir)
    }

    /// The names that `cmake --build --target` takes.
    pub fn targets(&self) -> BTreeSet<String> {
        let folders = disk::text(&self.dir.join("CMakeFiles/TargetDirectories.txt"));
        let name = |line: &str| Some(line.rsplit('/').next()?.strip_suffix(".dir")?.to_owned());
        folders.lines().filter_map(name).collect()
    }

    /// Runs the configure step again if Make would.
    pub fn regenerate_if_stale(&self) -> Result<(), Error> {
        self.check_in_place()?;
        let _lock = disk::lock(&self.dir, "regenerate.lock")?;
        self.run(&self.dir, &["--build", ".", "--target", "cmake_check_build_system"])
    }

    /// Runs the configure step again.
    pub fn reconfigure(&self) -> Result<(), Error> {
        let _lock = disk::lock(&self.dir, "regenerate.lock")?;
        self.run(&self.dir, &[])
    }

    /// Gives the private folder `twin` this tree's options and checks, and configures it for Ninja,
    /// unless it has them already.
    pub fn make_twin(&self, twin: &Path) -> Result<(), Error> {
        let _lock = disk::lock(&self.dir, "twin.lock")?;
        let (cache, origin) = (Cache::read(&self.dir)?, twin.join(ORIGIN));
        // Nothing is downloaded twice.
        for sources in cache.path("FETCHCONTENT_BASE_DIR").iter().flat_map(|it| disk::fetched(it)) {
            let link = twin.join("_deps").join(disk::name_of(&sources));
            rocsift_sys::remove(&link)
                .and_then(|()| std::fs::create_dir_all(twin.join("_deps")))
                .at(&link)?;
            std::os::unix::fs::symlink(&sources, &link).at(&link)?;
        }
        if self.has_options_of(twin) {
            return Ok(());
        }
        // What CMake found out about the compilers, without which it would start afresh.
        let mut folders = self.dir.join("CMakeFiles").read_dir().at(&self.dir)?.flatten();
        let found = folders.find(|it| text::of(it.file_name()).starts_with(&cache.version()));
        let found =
            Path::new("CMakeFiles").join(found.map_or(cache.version().into(), |it| it.file_name()));
        let copy = twin.join(&found);
        rocsift_sys::remove(&origin).and_then(|()| rocsift_sys::remove(&copy)).at(&copy)?;
        rocsift_sys::copy_tree(&self.dir.join(found), &copy).at(&copy)?;

        let own = regenerate::cache_dir(&cache, &self.dir);
        let lines = disk::text(&self.dir.join(CACHE));
        let lines =
            lines.lines().map(|line| twin_entry(line, &text::of(&own), &text::of(twin)) + "\n");
        rocsift_sys::write(&twin.join(CACHE), text::encode(&String::from_iter(lines))).at(twin)?;
        let configured = self.run(twin, &["-DFETCHCONTENT_FULLY_DISCONNECTED=ON"]);
        // Even a failed step may have written into the sources.
        let followed = self.reconfigure();
        configured.and(followed)?;
        rocsift_sys::write(&origin, self.cache_digest()).at(&origin)
    }

    /// Whether [`make_twin`](Self::make_twin) and [`follow`](Self::follow) have no step to run.
    pub fn is_in_step_with(&self, twin: &Path) -> bool {
        self.has_options_of(twin) && self.is_later_than(twin)
    }

    /// Runs the configure step again if the twin's has run since. That one may have had reasons that
    /// Make does not know, and may have written its own paths into files among the sources.
    pub fn follow(&self, twin: &Path) -> Result<(), Error> {
        if self.is_later_than(twin) { Ok(()) } else { self.reconfigure() }
    }

    fn has_options_of(&self, twin: &Path) -> bool {
        disk::text(&twin.join(ORIGIN)) == self.cache_digest() && twin.join("build.ninja").exists()
    }

    fn is_later_than(&self, twin: &Path) -> bool {
        let configured = |dir: &Path| rocsift_sys::modified(&dir.join(LAST_CONFIGURED));
        configured(twin) < configured(&self.dir)
    }

    fn cache_digest(&self) -> String {
        disk::digest(rocsift_sys::read(&self.dir.join(CACHE)).unwrap_or_default())
    }

    /// Runs CMake in `dir`. With no `--build`, that configures it.
    fn run(&self, dir: &Path, arguments: &[&str]) -> Result<(), Error> {
        let mut cmake = Command::new(&self.cmake);
        cmake.current_dir(dir).args(arguments);
        if !arguments.contains(&"--build") {
            cmake.arg(regenerate::cache_dir(&Cache::read(dir)?, dir));
        }
        let output = disk::output(&mut cmake)?;
        if output.status.success() { Ok(()) } else { Err(regenerate::failure(dir.into(), &output)) }
    }
}

/// A line of the cache, for the twin. Paths into the tree stay unless something is written there:
/// the others lead to toolchain files and dependencies.
fn twin_entry(line: &str, own: &str, twin: &str) -> String {
    let Some((key, value)) = line.split_once('=').filter(|_| !line.starts_with(['/', '#'])) else {
        return line.to_owned();
    };
    let name = key.split(':').next().unwrap_or(key);
    let is_written = ["CACHEFILE", "BINARY", "OUTPUT"].iter().any(|part| name.contains(part));
    let below = value.strip_prefix(own).filter(|rest| rest.is_empty() || rest.starts_with('/'));
    match (name, below) {
        ("CMAKE_GENERATOR", _) => format!("{key}=Ninja"),
        ("CMAKE_MAKE_PROGRAM", _) => format!("{key}=CMAKE_MAKE_PROGRAM-NOTFOUND"),
        ("FETCHCONTENT_BASE_DIR", _) => format!("{key}={twin}/_deps"),
        (_, Some(rest)) if is_written => format!("{key}={twin}{rest}"),
        _ => line.to_owned(),
    }
}
