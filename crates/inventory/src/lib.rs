//! Tests and the things that they use.
//!
//! Test runners describe their tests in these terms, and the selector decides from them, so
//! neither needs to know the other. Every path is absolute, with no `.` or `..` in it.

mod decision;
mod evidence;
mod result;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

pub use decision::{BuildSteps, Decision};
pub use evidence::{Call, Capabilities, Capability, Evidence, Guess, Link};
pub use result::{Attempt, Fault, Share, Status, TestResult};

/// The tests of one suite.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Inventory {
    /// The tests, in the runner's order. Names may repeat; the position is the identity.
    pub tests: Vec<Test>,
    /// What [`Use::Group`] refers to. Groups may use each other, also in cycles.
    pub groups: Vec<Group>,
    /// The groups that hold every output which the tests may open, if the project declares them,
    /// as a `check-*` target does. Otherwise empty.
    pub declared_outputs: Vec<GroupId>,
    /// The deleted files that were tests, or went with one. By themselves they select nothing.
    pub retired: Vec<PathBuf>,
    /// What the listing could not understand, and how it erred wide instead.
    pub warnings: Vec<String>,
}

impl Inventory {
    /// Adds a group, to be used by any number of tests and groups.
    pub fn add_group(&mut self, label: impl Into<String>, uses: Vec<Use>) -> GroupId {
        self.groups.push(Group { label: label.into(), uses });
        GroupId(self.groups.len() - 1)
    }

    /// A group that [`add_group`](Self::add_group) added, for completing a cycle.
    pub fn group_mut(&mut self, id: GroupId) -> &mut Group {
        &mut self.groups[id.0]
    }
}

/// The smallest thing that can be selected: a ctest or lit test, a pytest file, a command.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Test {
    /// The runner's own name for it.
    pub name: String,
    /// Everything whose change could alter its result.
    pub uses: Vec<Use>,
    /// The file that is the test, if one is. No capability of another test reaches it.
    pub file: Option<PathBuf>,
    /// Whether a `[[bound]]` lists all that it reaches, so that its calls and guesses do not count.
    pub bounded: bool,
    /// Positions of the tests that must run with it: its fixtures' set-up and clean-up.
    pub companions: Vec<usize>,
    /// Whether it stands for tests whose names are known only after the build.
    pub placeholder: bool,
    /// The name of the placeholder that stands for this test on an unbuilt tree.
    pub origin: Option<String>,
}

impl Test {
    /// A test with no companions, whose name is final.
    pub fn new(name: impl Into<String>, uses: Vec<Use>) -> Self {
        Self { name: name.into(), uses, ..Self::default() }
    }
}

/// Uses that many tests share: a Python module's imports, a lit config's tools.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Group {
    /// Names the group in the chain from a changed file to a test; often a file's path.
    pub label: String,
    /// What it uses.
    pub uses: Vec<Use>,
}

/// The position of a [`Group`] in its [`Inventory`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct GroupId(usize);

impl GroupId {
    /// The position in [`Inventory::groups`].
    pub fn index(self) -> usize {
        self.0
    }
}

/// Something that a test runs, reads or looks for.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Use {
    /// A file, or a folder and all that is in it or built into it. It need not exist: a failed
    /// lookup is a dependency too. If the build makes it, it is built before the test runs.
    Path(PathBuf),
    /// Every source file or build output that matches an absolute glob, in which `*` stops at `/`.
    Glob(String),
    /// Every source file or build output whose path ends in these components, wherever it lies: a
    /// program on a search path, or a path from an unknown folder. `*` stands for any text, and a
    /// slash at the end for all that is in a folder.
    Name(String),
    /// A Ninja target, as given to `cmake --build --target`.
    Target(String),
    /// More than the test is likely to need. It selects the test as the inner use would, but does
    /// not explain the changed file, which still selects everything if nothing else is known of it.
    Maybe(Box<Use>),
    /// Any build output: the test runs the build.
    AnyOutput,
    /// Every file of the kinds that a call can reach.
    Call(Arc<Call>),
    /// The files that some text may mean. It counts only for a test that also has a call.
    Guess(Arc<Guess>),
    /// All that a group uses.
    Group(GroupId),
    /// All that the test at this position uses: a fixture's set-up, or a test that runs first.
    Test(usize),
}

impl Use {
    /// The same, as a [`Use::Maybe`].
    #[must_use]
    pub fn maybe(self) -> Self {
        Self::Maybe(Box::new(self))
    }
}

/// Joins `path` to `base` and resolves `.` and `..` without asking the file system.
pub fn absolute(base: &Path, path: impl AsRef<Path>) -> PathBuf {
    let path = path.as_ref();
    let base = if path.is_absolute() { Path::new("") } else { base };
    let mut joined = PathBuf::with_capacity(base.as_os_str().len() + 1 + path.as_os_str().len());
    joined.extend([base, path]);
    // Most paths are plain, and taking one apart is slow.
    let mut parts = joined.as_os_str().as_encoded_bytes().split(|&byte| byte == b'/');
    if parts.next() == Some(b"") && parts.all(|part| !matches!(part, b"" | b"." | b"..")) {
        return joined;
    }
    let mut resolved = PathBuf::new();
    for component in joined.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => _ = resolved.pop(),
            other => resolved.push(other),
        }
    }
    resolved
}

/// [`Path::starts_with`] for paths as [`absolute`] gives them, and many times faster.
pub fn is_within(path: &Path, folder: &Path) -> bool {
    let folder = folder.as_os_str().as_encoded_bytes();
    let rest = path.as_os_str().as_encoded_bytes().strip_prefix(folder);
    rest.is_some_and(|rest| matches!(rest, [] | [b'/', ..]) || folder.ends_with(b"/"))
}

/// A path's folder and name. For paths as [`absolute`] gives them, this is many times faster than
/// [`Path::parent`] and [`Path::file_name`].
pub fn split(path: &Path) -> Option<(&Path, &OsStr)> {
    let bytes = path.as_os_str().as_bytes();
    match bytes.iter().rposition(|&byte| byte == b'/').map(|at| bytes.split_at(at)) {
        Some((folder @ [.., last], [_, name @ ..]))
            if !matches!(last, b'/' | b'.') && !matches!(name, b"" | b"." | b"..") =>
        {
            Some((OsStr::from_bytes(folder).as_ref(), OsStr::from_bytes(name)))
        }
        _ => path.parent().zip(path.file_name()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_splits_as_in_the_standard_library() {
        for path in ["/a/b", "/a", "/", "a", "a/b/", "/a//b", "/a/./b", "/a/..", "/a./b", ""] {
            let path = Path::new(path);
            assert_eq!(split(path), path.parent().zip(path.file_name()), "{path:?}");
        }
    }

    #[test]
    fn a_resolved_path_has_one_spelling() {
        let cases = [
            ("/a", "b/c", "/a/b/c"),
            ("/a/", "b/", "/a/b"),
            ("/a", "", "/a"),
            ("/a", "/b//c/.", "/b/c"),
            ("/a/b", "../.c/..d", "/a/.c/..d"),
            ("/", "../..", "/"),
            ("a", "./b", "a/b"),
        ];
        for (base, path, resolved) in cases {
            assert_eq!(absolute(base.as_ref(), path).as_os_str(), resolved);
        }
    }
}
