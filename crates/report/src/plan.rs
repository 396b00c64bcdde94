//! The selection, as far as a report needs it.

pub use rocsift_inventory::{BuildSteps, Decision};
use serde::{Deserialize, Serialize};

/// What was selected, and why.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Selected {
    /// Equal for all shards of one lane, and different if the code or the selection differs.
    pub fingerprint: String,
    /// Every known test, of all shards.
    pub tests: Vec<PlannedTest>,
    /// The change.
    pub changes: Vec<ChangedFile>,
    /// What made the selection wider than the graph asked for, one sentence each.
    pub widened: Vec<String>,
    /// How much of the build the selected tests need.
    pub build: Option<BuildSteps>,
}

/// A test, and the decision about it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PlannedTest {
    /// The suite's name.
    pub suite: String,
    /// Its name. A result covers it if it has this `name`, or is `part_of` it.
    pub name: String,
    /// Whether it is to run.
    pub decision: Decision,
    /// Why, in one line.
    pub reason: String,
    /// The steps from a changed file to the test.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub chain: Vec<String>,
    /// The hardware that would test it, if this lane cannot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub needs: Option<String>,
    /// How long it took when it last ran.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seconds: Option<f64>,
    /// The time of what is spared of it, multiplied by the GPUs that it needs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spared_gpu_seconds: Option<f64>,
    /// The suites of a GoogleTest program whose records hold. A shadow run runs them all the same.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub spared_suites: Vec<String>,
    /// The shard that runs it, from 1. With `None`, every shard owes a result.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<u32>,
    /// The placeholder that stood for it before the build. That one then needs no result.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
    /// Whether the lack of a result fails the run.
    pub blocking: bool,
    /// Whether filters turned out to leave out all its cases. It then needs no result.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub deselected: bool,
    /// Whether it turned out to hold no case, in a suite that must have some.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub empty: bool,
}

impl PlannedTest {
    /// A blocking test in no particular shard.
    pub fn new(
        suite: impl Into<String>,
        name: impl Into<String>,
        decision: Decision,
        reason: impl Into<String>,
    ) -> Self {
        Self {
            suite: suite.into(),
            name: name.into(),
            decision,
            reason: reason.into(),
            chain: Vec::new(),
            needs: None,
            seconds: None,
            spared_gpu_seconds: None,
            spared_suites: Vec::new(),
            shard: None,
            origin: None,
            blocking: true,
            deselected: false,
            empty: false,
        }
    }

    /// Notes that filters leave out all its cases.
    pub fn deselect(&mut self) {
        (self.decision, self.deselected) = (Decision::Unaffected, true);
        self.reason = "the filters leave out all its cases".into();
    }
}

/// A file of the change.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ChangedFile {
    /// Its path in the project.
    pub path: String,
    /// What it selects and why, in one line.
    pub explanation: String,
}

impl ChangedFile {
    /// A file and its explanation.
    pub fn new(path: impl Into<String>, explanation: impl Into<String>) -> Self {
        Self { path: path.into(), explanation: explanation.into() }
    }
}
