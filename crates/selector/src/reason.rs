//! The selector's answers. They are stored in plans; `Display` gives each in words.

use std::fmt::{self, Display, Formatter};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// What is to become of one test, and why.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Choice {
    /// Whether it runs.
    pub decision: Decision,
    /// Why it is affected, or why it is spared.
    pub reason: Reason,
    /// The way from the change to the test, one phrase a step. Empty where there is none.
    pub chain: Arc<[String]>,
}

impl Choice {
    /// A choice with no chain.
    pub fn new(decision: Decision, reason: Reason) -> Self {
        Self { decision, reason, chain: Arc::default() }
    }
}

/// Whether a test runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Decision {
    /// It is affected and can run here.
    Run,
    /// It need not run.
    Unaffected,
    /// It is affected, but this hardware cannot run it.
    Incompatible,
}

/// Why a test is affected or spared.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Reason {
    /// It depends on something that changed.
    Changed {
        /// The changed file, or the output of the changed step.
        path: String,
    },
    /// It is new, or its command or properties changed.
    Redefined {
        /// The difference.
        detail: String,
    },
    /// A `[[rule]]` ties it to a changed file.
    Rule {
        /// The changed file.
        path: String,
    },
    /// It names no build output, so that it may run any, and one of them is affected.
    Unbounded {
        /// The changed file that affects the build.
        path: String,
    },
    /// Everything is selected, for the first of the plan's widenings.
    Everything {
        /// That widening, in words.
        why: String,
    },
    /// It sets up or cleans up a fixture of a selected test.
    Fixture {
        /// That test.
        of: String,
    },
    /// No change reaches it.
    Unreached,
    /// The change reaches only its device code for other GPUs.
    OtherArchitecture,
    /// `--test` leaves it out.
    FilteredOut,
    /// Another shard runs it.
    OtherShard {
        /// That shard, from 1.
        shard: u32,
    },
}

impl Display for Reason {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Changed { path } => write!(f, "depends on {path}"),
            Self::Redefined { detail } => write!(f, "its definition changed: {detail}"),
            Self::Rule { path } => write!(f, "a rule ties it to {path}"),
            Self::Unbounded { path } => {
                write!(f, "names none of the programs that it runs, and {path} affects the build")
            }
            Self::Everything { why } => write!(f, "everything runs: {why}"),
            Self::Fixture { of } => write!(f, "is a fixture of {of}"),
            Self::Unreached => f.write_str("no change reaches it"),
            Self::OtherArchitecture => {
                f.write_str("the change reaches only its code for other GPUs")
            }
            Self::FilteredOut => f.write_str("left out by --test"),
            Self::OtherShard { shard } => write!(f, "runs in shard {shard}"),
        }
    }
}

/// What accounts for a changed file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Explanation {
    /// The build reads it.
    Build,
    /// A test uses it directly.
    Test,
    /// The configure step reads it.
    Configure,
    /// A `[[rule]]` covers it.
    Rule,
    /// A built-in rule says that no test needs it.
    Ignored {
        /// The rule's name.
        rule: String,
    },
    /// Nothing does, so it selects everything.
    Unexplained {
        /// What keeps a built-in rule from applying, if anything.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        note: Option<String>,
    },
}

impl Display for Explanation {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Build => f.write_str("read by the build"),
            Self::Test => f.write_str("used by tests"),
            Self::Configure => f.write_str("read by the configure step"),
            Self::Rule => f.write_str("covered by a rule"),
            Self::Ignored { rule } => write!(f, "no test needs it (built-in rule `{rule}`)"),
            Self::Unexplained { note: None } => f.write_str("nothing explains it"),
            Self::Unexplained { note: Some(note) } => write!(f, "nothing explains it, and {note}"),
        }
    }
}

/// A reason to select everything.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Widening {
    /// The user asked for it.
    Requested,
    /// rocsift.toml changed, and with it perhaps how tests are run.
    Configuration,
    /// The change could not be found with certainty.
    UnknownChange {
        /// The cause, and the cure.
        why: String,
    },
    /// The build's definition changed, and there is no base to compare it with.
    NoBaseline {
        /// The file that calls for the comparison.
        path: String,
        /// The cause, and the cure.
        why: String,
    },
    /// Nothing explains a changed file.
    Unexplained {
        /// The file.
        path: String,
    },
    /// An affected library or data file has no known user, so any test may open it.
    LooseOutput {
        /// The output.
        path: String,
    },
}

impl Display for Widening {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Requested => f.write_str("--all was given"),
            Self::Configuration => f.write_str("rocsift.toml changed"),
            Self::UnknownChange { why } => write!(f, "the change is not known: {why}"),
            Self::NoBaseline { path, why } => {
                write!(
                    f,
                    "{path} can change the build, which cannot be compared with the base's: {why}"
                )
            }
            Self::Unexplained { path } => {
                write!(f, "nothing explains {path}; a [[rule]] in rocsift.toml can")
            }
            Self::LooseOutput { path } => {
                write!(f, "{path} is affected and has no known user, so any test may open it")
            }
        }
    }
}
