//! Finds the files that the configure step wrote, among those that builds and tests left.
//!
//! CMake keeps no list of them. In a scratch tree they are all there is. In the user's tree their
//! times tell, and where those cannot, their names.

use std::cell::LazyCell;
use std::ffi::OsStr;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rocsift_change::{State, Status};
use rocsift_ninja::Manifest;
use rocsift_syntax::kinds::is_c_family;
use rocsift_syntax::text;
use rustc_hash::FxHashSet;
use walkdir::{DirEntry, WalkDir};

use super::place::Place;
use crate::declarations::Declarations;
use crate::disk;

const BOOKKEEPING_FOLDERS: &[&str] = &[
    ".rocsift",
    "rocsift-kept",
    ".git",
    ".cmake",
    "__pycache__",
    ".pytest_cache",
    "CMakeScratch",
    "CMakeTmp",
    "pkgRedirects",
    "fc-stamp",
    "fc-tmp",
    "meson-info",
    "meson-logs",
    "meson-private",
    "meson-uninstalled",
];
const BOOKKEEPING_FILES: &[&str] = &[
    "CMakeCache.txt",
    "CTestTestfile.cmake",
    "CTestConfiguration.ini",
    "DartConfiguration.tcl",
    "CPackConfig.cmake",
    "CPackSourceConfig.cmake",
    "CPackProperties.cmake",
    "install_manifest.txt",
    ".gitignore",
    ".hgignore",
    "CACHEDIR.TAG",
    ".lit_test_times.txt",
];

/// The configure step's files, by what they are for.
#[derive(Default)]
pub(super) struct Found {
    pub(super) files: Vec<PathBuf>,
    /// Those of them whose names the CMake code holds.
    pub(super) named: FxHashSet<PathBuf>,
    /// Those that the latest configure step is not seen to have written. CMake leaves a file alone
    /// if it is up to date, but also if it is no longer wanted.
    pub(super) untouched: FxHashSet<PathBuf>,
    pub(super) empty_folders: Vec<PathBuf>,
    pub(super) install_scripts: Vec<PathBuf>,
    /// The scripts that ask a built program for its tests.
    pub(super) discoveries: Vec<PathBuf>,
}

pub(super) struct Survey<'a> {
    pub(super) place: &'a Place,
    pub(super) manifest: &'a Manifest,
    pub(super) declarations: &'a Declarations,
    pub(super) status: &'a [Status],
}

impl Survey<'_> {
    /// `tracked` is sorted by bytes. `outside` are further folders that only the configure step writes to.
    pub(super) fn run(&self, tracked: &[PathBuf], outside: &[PathBuf]) -> Found {
        let (build, repository) = (self.place.build(), self.place.repository());
        let tracked_names: LazyCell<FxHashSet<&OsStr>, _> =
            LazyCell::new(|| tracked.iter().filter_map(|path| path.file_name()).collect());
        let is_tracked = |path: &Path| {
            tracked.binary_search_by_key(&path.as_os_str(), |it| it.as_os_str()).is_ok()
        };
        // A folder's copy holds files that no statement names.
        let is_named = |path: &Path| {
            let name = disk::name_of(path);
            let mut folders = path.ancestors().take_while(|&dir| dir != build && dir != repository);
            self.declarations.writes(&name)
                || folders.any(|dir| self.declarations.writes(&disk::name_of(dir)))
                    && tracked_names.contains(path.file_name().unwrap_or_default())
        };

        let times = Times::of(self.manifest);
        let in_build = self.walk(&build).filter(|(path, metadata)| match times.origin(metadata) {
            _ if is_tracked(path) => false,
            _ if self.place.is_scratch() => true,
            Origin::Configure => true,
            Origin::Unknown => is_c_family(path) || is_test_script(path) || is_named(path),
            Origin::Later => false,
        });
        let in_source = self.status.iter().filter(|entry| {
            let is_named = || self.declarations.writes(&disk::name_of(&entry.path));
            self.place.is_scratch() || entry.state == State::Ignored && is_named()
        });
        let in_source =
            in_source.flat_map(|entry| self.walk(&entry.path)).filter(|(path, metadata)| {
                !path.starts_with(&build)
                    && (self.place.is_scratch()
                        || times.origin(metadata) != Origin::Later && is_named(path))
            });
        let all = in_build.chain(in_source).chain(outside.iter().flat_map(|it| self.walk(it)));
        all.fold(Found::default(), |mut found, (path, metadata)| {
            if metadata.is_dir() {
                found.empty_folders.push(path);
                return found;
            }
            found.named.extend(is_named(&path).then(|| path.clone()));
            found.untouched.extend((!times.is_of_last_configure(&metadata)).then(|| path.clone()));
            found.with(path)
        })
    }

    /// The files, links and empty folders under `root` that no step writes and that are no bookkeeping.
    fn walk(&self, root: &Path) -> impl Iterator<Item = (PathBuf, Metadata)> {
        let build = self.place.build();
        let walk = WalkDir::new(root).follow_root_links(false).sort_by_file_name().into_iter();
        let entries = walk
            .filter_entry(move |entry| entry.path() == build || !is_bookkeeping_folder(entry))
            .flatten();
        entries
            .filter(|entry| match entry.file_type() {
                kind if kind.is_dir() => {
                    entry.path().read_dir().is_ok_and(|mut it| it.next().is_none())
                }
                kind => kind.is_file() || kind.is_symlink(),
            })
            .filter(|entry| !self.is_built_or_bookkeeping(entry.path()))
            .filter_map(|entry| Some((entry.path().to_owned(), entry.metadata().ok()?)))
    }

    fn is_built_or_bookkeeping(&self, path: &Path) -> bool {
        let relative = path.strip_prefix(self.manifest.build_dir()).unwrap_or(path);
        let name = disk::name_of(path);
        if name == "cmake_install.cmake" {
            return false;
        }
        let nodes = [path, relative].map(|path| self.manifest.node(path));
        let mut steps = nodes.iter().flatten().filter_map(|&node| self.manifest.producer(node));
        // Unity sources and precompiled headers lie among CMake's own files.
        let is_internal = relative.iter().any(|part| part == "CMakeFiles") && !is_c_family(path);
        steps.any(|step| !step.is_phony())
            || is_internal
            || BOOKKEEPING_FILES.contains(&name.as_str())
            || name.starts_with(".ninja_")
            || name.contains("compile_commands.")
            || [".ninja", ".log"].iter().any(|ending| name.ends_with(ending))
                && !self.declarations.writes(&name)
    }
}

impl Found {
    fn with(mut self, path: PathBuf) -> Self {
        let list = if path.ends_with("cmake_install.cmake") {
            &mut self.install_scripts
        } else if is_test_script(&path) && is_discovery(&path) {
            &mut self.discoveries
        } else {
            &mut self.files
        };
        list.push(path);
        self
    }
}

fn is_bookkeeping_folder(entry: &DirEntry) -> bool {
    let (path, name) = (entry.path(), text::of(entry.file_name()));
    let in_cmake_files = path.parent().is_some_and(|parent| parent.ends_with("CMakeFiles"));
    entry.file_type().is_dir()
        && (BOOKKEEPING_FOLDERS.contains(&name.as_str())
            || name == "Testing" && path.join("Temporary").is_dir()
            || in_cmake_files && path.join("CMakeSystem.cmake").exists()
            || path.join("CMakeCache.txt").exists())
}

/// Whether the name is like those of `gtest_discover_tests` and its kin.
fn is_test_script(path: &Path) -> bool {
    let name = disk::name_of(path);
    name.ends_with(".cmake") && ["_include", "_discovery"].iter().any(|part| name.contains(part))
}

fn is_discovery(path: &Path) -> bool {
    let text = disk::text(path);
    ["_NOT_BUILT", "_discover_tests_impl(", "${CTEST_CONFIGURATION_TYPE}.cmake"]
        .iter()
        .any(|mark| text.contains(mark))
}

#[derive(PartialEq)]
enum Origin {
    Configure,
    /// From between the first build and the last configure step, or copied in with an old date.
    Unknown,
    Later,
}

struct Times {
    /// When the tree was first built or tested.
    first_use: Option<SystemTime>,
    configure_start: Option<SystemTime>,
    configure_end: Option<SystemTime>,
    /// Whether the tree was unpacked or copied into place, which hides when each file arrived.
    is_restored: bool,
}

impl Times {
    fn of(manifest: &Manifest) -> Self {
        let dir = manifest.build_dir();
        let made = |name| {
            let folder = dir.join(name).metadata();
            folder.and_then(|folder| folder.created().or_else(|_| folder.modified())).ok()
        };
        let configures = ["RERUN_CMAKE", "VERIFY_GLOBS", "REGENERATE_BUILD"];
        let steps =
            manifest.edges().filter(|edge| !edge.is_phony() && !configures.contains(&edge.rule()));
        let outputs = steps.flat_map(|edge| edge.explicit_outputs());
        let built =
            outputs.filter_map(|&node| rocsift_sys::modified(&dir.join(manifest.path(node))));
        // CMake writes one of these last, and makes `pkgRedirects` anew whenever it starts.
        let markers =
            ["CMakeFiles/cmake.check_cache", "build.ninja"].map(|name| dir.join(name).metadata());
        let last = markers.into_iter().flatten().max_by_key(|file| file.modified().ok());
        let configure_end = last.as_ref().and_then(|file| file.modified().ok());
        Self {
            first_use: built.chain(made("Testing/Temporary")).min(),
            configure_start: made("CMakeFiles/pkgRedirects"),
            is_restored: last.map(|file| placed(&file))
                > configure_end.map(|end| end + Duration::from_secs(1)),
            configure_end,
        }
    }

    fn is_of_last_configure(&self, file: &Metadata) -> bool {
        self.configure_start.is_some_and(|start| placed(file) >= start)
    }

    fn origin(&self, file: &Metadata) -> Origin {
        let placed = placed(file);
        if file.modified().ok() > self.configure_end {
            Origin::Later
        } else if Some(placed) > self.configure_end && !self.is_restored {
            Origin::Unknown
        } else if self.is_of_last_configure(file)
            || self.first_use.is_none_or(|first| placed < first)
        {
            Origin::Configure
        } else {
            Origin::Unknown
        }
    }
}

/// When a file arrived. `file(COPY)` and installing keep the original's modification time.
fn placed(file: &Metadata) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32)
}
