//! A small project in a git repository, and its differences as text.

use std::path::PathBuf;

use rocsift_baseline::{BuildTree, Difference, Error, Project, Snapshot};
use rocsift_testkit::Scratch;

pub(crate) const MAIN: &str = "int main(void) { return 0; }\n";

/// Leaves the test unless the programs that every fixture needs are there.
macro_rules! require_tools {
    () => {
        rocsift_testkit::require!("cmake", "ninja", "git", "cc")
    };
}
pub(crate) use require_tools;

/// A top `CMakeLists.txt` that enables no language, which makes it quick to configure.
pub(crate) fn plain(body: &str) -> String {
    format!("cmake_minimum_required(VERSION 3.25)\nproject(p NONE)\nenable_testing()\n{body}\n")
}

/// A top `CMakeLists.txt` for C.
pub(crate) fn with_c(body: &str) -> String {
    plain(&format!("set(CMAKE_C_COMPILER_FORCED ON)\nenable_language(C)\n{body}"))
}

pub(crate) struct Repo {
    pub(crate) dir: Scratch,
    pub(crate) source: PathBuf,
    pub(crate) build: PathBuf,
}

impl Repo {
    /// The files, committed and tagged `base`.
    pub(crate) fn new(lists: &str, files: &[(&str, &str)]) -> Self {
        let dir = Scratch::with(files);
        dir.write("CMakeLists.txt", lists);
        dir.write(".gitignore", "/build*/\n*.local.*\n");
        dir.sh("git init -qb main && git add -A && git commit -qm base && git tag base");
        Self { source: dir.root().to_owned(), build: dir.path("build"), dir }
    }

    /// Makes what is in the work tree the base.
    pub(crate) fn rebase(&self) {
        self.dir.sh("git add -A && git commit -qm base && git tag -f base");
    }

    /// Replaces text in a file, and commits.
    pub(crate) fn edit(&self, file: &str, old: &str, new: &str) -> &Self {
        let text = self.dir.read(file);
        assert!(text.contains(old), "{file} lacks {old}");
        self.dir.write(file, text.replace(old, new));
        self.commit()
    }

    pub(crate) fn commit(&self) -> &Self {
        self.dir.sh("git add -A && git commit -qm change");
        self
    }

    pub(crate) fn configure(&self, args: &str) -> &Self {
        self.dir.sh(&format!(
            "cmake -G Ninja -S '{}' -B '{}' {args}",
            self.source.display(),
            self.build.display()
        ));
        self
    }

    pub(crate) fn tree(&self) -> BuildTree {
        BuildTree::open(&self.build).unwrap()
    }

    pub(crate) fn project(&self) -> Project {
        Project::discover(&self.source).unwrap()
    }

    pub(crate) fn snapshot(&self) -> Snapshot {
        let tree = self.tree();
        Snapshot::capture(&tree, &tree.load(None).unwrap(), &self.project()).unwrap()
    }

    pub(crate) fn compare(&self, project: &Project) -> Result<Difference, Error> {
        let tree = self.tree();
        let today = Snapshot::capture(&tree, &tree.load(project.config.as_deref())?, project)?;
        Ok(Snapshot::of_commit(&tree, project, "base")?.compare(&today))
    }

    /// The difference from the base, a line for each entry.
    pub(crate) fn difference(&self) -> Vec<String> {
        self.lines(&self.compare(&self.project()).unwrap_or_else(|error| panic!("{error}")))
    }

    pub(crate) fn lines(&self, difference: &Difference) -> Vec<String> {
        let short = |path: &PathBuf| {
            let inside =
                path.strip_prefix(&self.build).or_else(|_| path.strip_prefix(self.dir.root()));
            inside.unwrap().display().to_string()
        };
        let steps = difference.steps.iter().filter(|step| !step.phony);
        let steps = steps.map(|step| format!("step {}: {}", short(&step.output), step.detail));
        let files = difference
            .files
            .iter()
            .map(|file| format!("file {}: {}", short(&file.path), file.detail));
        let tests =
            difference.tests.iter().map(|test| format!("test {}: {}", test.name, test.detail));
        steps.chain(files).chain(tests).collect()
    }
}

/// Checks a change to `CMakeLists.txt` on a tree that was built and tested at the base, on one
/// that is only configured, and on that one once it is built and tested.
#[track_caller]
pub(crate) fn check(
    lists: &str,
    files: &[(&str, &str)],
    (old, new): (&str, &str),
    expected: &[&str],
) {
    let mut repo = Repo::new(lists, files);
    repo.configure("").dir.sh("cd build && ninja && ctest");
    repo.edit("CMakeLists.txt", old, new);
    assert_eq!(repo.difference(), expected, "regenerated");
    repo.build = repo.dir.path("build-fresh");
    assert_eq!(repo.configure("").difference(), expected, "configured");
    repo.dir.sh("cd build-fresh && ninja && ctest");
    assert_eq!(repo.difference(), expected, "built");
}
