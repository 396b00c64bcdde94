//! What is known of a test's dependencies, and how surely.

use std::fmt::{self, Display, Formatter};
use std::ops::BitOr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// Why a test is taken to depend on a file, the surest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Evidence {
    /// The build graph, an include, an import, the test's definition or a rule says so.
    #[default]
    Declared,
    /// A record of the test's own run says so.
    Observed,
    /// Some code could reach any file of this kind.
    Capability,
    /// Such code also holds text that looks like the file's name.
    Guessed,
}

/// Something that code can do to a file whose name we cannot know.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Capability {
    /// Start a program or a script, or import a Python module.
    Start,
    /// Load a shared library or a code object.
    Load,
    /// Compile while it runs.
    Compile,
    /// Open a data file.
    Open,
}

impl Capability {
    /// Every capability.
    pub const ALL: [Self; 4] = [Self::Start, Self::Load, Self::Compile, Self::Open];
}

/// A set of capabilities.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
#[serde(from = "Vec<Capability>", into = "Vec<Capability>")]
pub struct Capabilities(u8);

impl Capabilities {
    /// None.
    pub const NONE: Self = Self(0);
    /// Only [`Capability::Start`].
    pub const START: Self = Self::only(Capability::Start);
    /// Only [`Capability::Load`].
    pub const LOAD: Self = Self::only(Capability::Load);
    /// Only [`Capability::Compile`].
    pub const COMPILE: Self = Self::only(Capability::Compile);
    /// Only [`Capability::Open`].
    pub const OPEN: Self = Self::only(Capability::Open);
    /// All four, as code has that runs other code which we cannot read.
    pub const ALL: Self = Self(0b1111);

    /// The set of one.
    pub const fn only(capability: Capability) -> Self {
        Self(1 << capability as u8)
    }

    /// Whether the two sets share a capability.
    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// Its members.
    pub fn iter(self) -> impl Iterator<Item = Capability> {
        Capability::ALL.into_iter().filter(move |&it| self.meets(Self::only(it)))
    }
}

impl BitOr for Capabilities {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl From<Vec<Capability>> for Capabilities {
    fn from(list: Vec<Capability>) -> Self {
        list.into_iter().map(Self::only).fold(Self::NONE, BitOr::bitor)
    }
}

impl From<Capabilities> for Vec<Capability> {
    fn from(set: Capabilities) -> Self {
        set.iter().collect()
    }
}

/// Completes "it can ...".
impl Display for Capabilities {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if *self == Self::ALL {
            return f.write_str("run any program or module");
        }
        let phrases = self.iter().map(|capability| match capability {
            Capability::Start => "start any program",
            Capability::Load => "load any library",
            Capability::Compile => "compile any header",
            Capability::Open => "open any data file",
        });
        f.write_str(&phrases.collect::<Vec<_>>().join(" and "))
    }
}

/// A place in the project's own code that opens a capability.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Call {
    /// The file that holds it. A build step's own command goes by the step's first output.
    pub file: PathBuf,
    /// From 1. It is 0 for a command line, and for a file as a whole.
    pub line: usize,
    /// The function or program that is called.
    pub name: String,
    /// What it can do.
    pub can: Capabilities,
    /// What is known of its argument, as for [`Use::Name`](crate::Use::Name). It reaches these
    /// files whatever their kind.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub names: Vec<String>,
}

impl Call {
    /// A call at a place.
    pub fn new(file: impl Into<PathBuf>, line: usize, name: &str, can: Capabilities) -> Self {
        Self { file: file.into(), line, name: name.into(), can, names: Vec::new() }
    }

    /// The same call, with its file as `show` spells it.
    pub fn shown(&self, show: &dyn Fn(&Path) -> String) -> Self {
        Self { file: show(&self.file).into(), ..self.clone() }
    }
}

/// Such as `` `fopen` at src/io.c:12 ``.
impl Display for Call {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => write!(f, "`{}` in {}", self.name, self.file.display()),
            line => write!(f, "`{}` at {}:{line}", self.name, self.file.display()),
        }
    }
}

/// Text that looks like the names of files. It leads to those files, and from them nowhere.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Guess {
    /// The file that holds the text.
    pub file: PathBuf,
    /// The ends of paths, as in [`Use::Name`](crate::Use::Name).
    pub names: Vec<String>,
    /// Whether they say so little that they stand only for sources which the build does not
    /// compile, and for headers.
    pub is_vague: bool,
}

impl Guess {
    /// The names in one file.
    pub fn new(file: impl Into<PathBuf>, names: Vec<String>) -> Self {
        Self { file: file.into(), names, is_vague: false }
    }

    /// Whether it can lead to a file that these capabilities reach.
    pub fn may_mean(&self, kind: Capabilities) -> bool {
        !self.is_vague || kind.meets(Capabilities::COMPILE)
    }
}

/// One step of the way from a change to a test.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Link {
    /// The changed file, with the change in words where the path alone does not tell it.
    Changed(PathBuf, Option<String>),
    /// A file that includes or imports the one before, or is made from it.
    File(PathBuf),
    /// Uses that many tests share, by their label.
    Group(String),
    /// This call can reach the file before.
    Call(Arc<Call>),
    /// Text in this file looks like the name of the file before.
    Guess(PathBuf, String),
    /// The build may read the file before, for this reason.
    Possibly(&'static str),
}

impl Link {
    /// How sure the step is.
    pub fn evidence(&self) -> Evidence {
        match self {
            Self::Call(_) => Evidence::Capability,
            Self::Guess(..) => Evidence::Guessed,
            _ => Evidence::Declared,
        }
    }

    /// The step in words, with paths as `show` spells them. One that errs wide is in brackets.
    pub fn describe(&self, show: &dyn Fn(&Path) -> String) -> String {
        match self {
            Self::Changed(path, Some(detail)) => format!("{}: {detail}", show(path)),
            Self::Changed(path, None) | Self::File(path) => show(path),
            Self::Group(label) => label.clone(),
            Self::Call(call) => format!("({} can {})", call.shown(show), call.can),
            Self::Guess(file, name) => format!("(\"{name}\" in {} may mean it)", show(file)),
            Self::Possibly(why) => format!("({why})"),
        }
    }
}
