//! A change, as the selector is told of it.

use std::path::{Component, Path, PathBuf};

use rocsift_depgraph::Trace;

use crate::reason::Widening;

/// Everything that differs from the base.
#[non_exhaustive]
pub struct Change<'a> {
    /// The project's root, which rules and reasons are relative to.
    pub project: &'a Path,
    /// What changed. With a trace, these are its seeds, in the same order.
    pub files: Vec<ChangedFile>,
    /// Where the files enter the build graph, if the project has one.
    pub trace: Option<&'a Trace<'a>>,
    /// The names of the tests that are new or defined differently, each with the difference.
    pub redefined: Vec<(String, String)>,
    /// The reasons, known beforehand, to select everything.
    pub widenings: Vec<Widening>,
}

impl<'a> Change<'a> {
    /// A change to these files of a project that has no build graph.
    pub fn new(project: &'a Path, files: Vec<ChangedFile>) -> Self {
        Self { project, files, trace: None, redefined: Vec::new(), widenings: Vec::new() }
    }

    /// The way from the project's root to `path`, through `..` if need be.
    pub fn relative(project: &Path, path: &Path) -> PathBuf {
        let common =
            project.components().zip(path.components()).take_while(|(a, b)| a == b).count();
        let up = project.components().skip(common).map(|_| Component::ParentDir);
        up.chain(path.components().skip(common)).collect()
    }

    /// A path as reasons spell it: relative where that is the shorter.
    pub fn show(&self, path: &Path) -> String {
        let relative = Self::relative(self.project, path);
        let is_shorter = relative.as_os_str().len() < path.as_os_str().len();
        if is_shorter { &relative } else { path }.to_string_lossy().into_owned()
    }
}

/// One changed file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ChangedFile {
    /// Its real, absolute path.
    pub path: PathBuf,
    /// The change in words, where the path alone does not tell it.
    pub detail: Option<String>,
    /// What is known of it besides the graph and the tests.
    pub standing: Standing,
    /// Whether it lies in a project of its own beside this one, which no capability reaches.
    pub in_other_project: bool,
}

impl ChangedFile {
    /// A file of which nothing more is known.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), detail: None, standing: Standing::Plain, in_other_project: false }
    }
}

/// What is known of a changed file besides the graph and the tests.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Standing {
    /// Nothing.
    Plain,
    /// The configure step reads it, and its effect is among the other changes or widenings.
    ConfigureInput,
    /// The build tree holds this copy of it, so no built-in rule can vouch for it.
    Copied(PathBuf),
    /// This build script names it, so it may be compiled in a way that the graph does not show.
    NamedIn(PathBuf),
    /// The configure step writes it. Unless it is C or C++, some use of it must be known.
    Configured,
    /// The build makes it, or used to, and does so differently now. It needs no explanation.
    Step,
    /// The build can still make it, but a step that had it made no longer does.
    Dropped,
    /// It is this Ninja target, which stands for other outputs than before.
    Target(String),
}

impl Standing {
    /// Whether the build or the configure step makes it.
    pub(crate) fn is_generated(&self) -> bool {
        matches!(self, Self::Configured | Self::Step | Self::Dropped | Self::Target(_))
    }
}
