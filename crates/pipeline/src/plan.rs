//! The plan: what `select --format json` prints and `run --plan` reads.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use rocsift_depgraph::{BuildGraph, FileId};
pub use rocsift_inventory::BuildSteps;
use rocsift_inventory::Evidence;
use rocsift_selector::{Choice, Decision, Explanation, Needs, Reason, Widening};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::records::Spared;
use crate::{Error, Shard};

pub(crate) const SCHEMA: u32 = 1;

/// What a change calls for, with every reason. It names no absolute path that it can avoid, so
/// it can be run on another machine.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Plan {
    /// The version of this format.
    pub schema: u32,
    /// The commit that was checked out.
    #[serde(default)]
    pub commit: Option<String>,
    /// What the change was measured from, if git found it.
    #[serde(default)]
    pub base: Option<PlannedBase>,
    /// The changed files.
    #[serde(default)]
    pub changed: Vec<PlannedChange>,
    /// The reasons why everything is selected. Usually there are none.
    #[serde(default)]
    pub widened: Vec<Widening>,
    /// The lanes that it was made for. With none, every architecture counts.
    #[serde(default)]
    pub lanes: Vec<PlannedLane>,
    /// The suites that it was cut down to, if it was.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub suites: Vec<String>,
    /// The shard that it was cut down to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    /// Every known test. With several lanes, a test runs if it runs in any.
    pub tests: Vec<PlannedTest>,
    /// The Ninja targets that the selected tests need.
    #[serde(default)]
    pub targets: Vec<String>,
    /// The other targets of the default build that the change affects. A run builds them after
    /// the tests, so that a broken tool or example fails it too.
    #[serde(default)]
    pub other_targets: Vec<String>,
    /// The targets that are not built even for a test that names them, since a fresh build would not
    /// make them: the change takes them out of the build, or they would rewrite a checked-in file.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unbuilt_targets: Vec<String>,
    /// The GPU targets that the change takes out of the build.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dropped_targets: Vec<String>,
    /// How much of the build both lists of targets are.
    #[serde(default)]
    pub steps: Option<BuildSteps>,
    /// What was not understood, and what could make the answer narrower.
    #[serde(default)]
    pub warnings: Vec<String>,
}

/// The base of a change.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PlannedBase {
    /// The revision.
    pub reference: String,
    /// Who named it.
    pub origin: String,
    /// The commit that the change starts at.
    pub merge_base: Option<String>,
}

/// A changed file.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PlannedChange {
    /// Its path from the project's root.
    pub path: String,
    /// What happened to it.
    pub change: String,
    /// What accounts for it.
    pub explanation: Explanation,
    /// A hash of its content, by which a run notices a later edit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
}

/// What one kind of machine has to do.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PlannedLane {
    /// Its architectures, joined by commas, or `none`.
    pub arch: String,
    /// How many tests run in it.
    pub tests: usize,
    /// The Ninja targets that those need.
    pub targets: Vec<String>,
}

/// A test, and what becomes of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PlannedTest {
    /// Its suite's name.
    pub suite: String,
    /// The runner's name for it.
    pub name: String,
    /// Whether it runs.
    pub decision: Decision,
    /// Why, in words.
    #[serde(default)]
    pub reason: String,
    /// Why, as data.
    #[serde(default = "unreached")]
    pub cause: Reason,
    /// How surely it is affected.
    #[serde(default, skip_serializing_if = "is_declared")]
    pub evidence: Evidence,
    /// The way from the change to the test, one phrase a step.
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub chain: Arc<[String]>,
    /// What it needs of a machine.
    #[serde(default, skip_serializing_if = "Needs::is_empty")]
    pub needs: Needs,
    /// The decision in each lane, if there are several.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub lanes: BTreeMap<String, Decision>,
    /// Whether it stands for tests whose names are known only after the build.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub placeholder: bool,
    /// The placeholder that stands for it on an unbuilt tree.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
    /// Whether its cases may go to several shards. Set only if the request asks for it.
    #[serde(skip)]
    pub divisible: bool,
    /// For a GoogleTest program whose cases are split among all shards, the one that this is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub split: Option<Shard>,
    /// The positions in the plan of the tests that must run with it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub companions: Vec<usize>,
    /// Each run asks the records anew.
    #[serde(skip)]
    pub(crate) spared: Spared,
}

fn is_declared(evidence: &Evidence) -> bool {
    *evidence == Evidence::Declared
}

fn unreached() -> Reason {
    Reason::Unreached
}

impl Plan {
    /// The outputs behind [`unbuilt_targets`](Self::unbuilt_targets).
    pub(crate) fn unbuilt(&self, graph: Option<&BuildGraph>) -> FxHashSet<FileId> {
        let targets: FxHashSet<_> = self.unbuilt_targets.iter().map(Path::new).collect();
        let Some(graph) = graph.filter(|_| !targets.is_empty()) else {
            return FxHashSet::default();
        };
        let is_listed =
            |&output: &FileId| graph.target(output).is_some_and(|it| targets.contains(it));
        graph.outputs().iter().copied().filter(is_listed).collect()
    }

    /// Reads what was stored as JSON.
    pub fn read(path: &Path) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Version {
            schema: u32,
        }
        let fault = |what: String| {
            Error::Usage(format!(
                "{} {what}; write one with `rocsift select --format json`",
                path.display()
            ))
        };
        let malformed = |error| fault(format!("is not a plan ({error})"));
        let bytes = rocsift_sys::read_given(path).map_err(Error::io(path))?;
        let text = rocsift_sys::decode(&bytes);
        let Version { schema } = serde_json::from_str(&text).map_err(malformed)?;
        if schema != SCHEMA {
            return Err(fault(format!(
                "is a plan of schema {schema}, which this rocsift cannot read"
            )));
        }
        let plan: Self = serde_json::from_str(&text).map_err(malformed)?;
        if plan
            .tests
            .iter()
            .flat_map(|test| &test.companions)
            .any(|&other| other >= plan.tests.len())
        {
            return Err(fault("names a companion that it does not hold".into()));
        }
        Ok(plan)
    }

    /// The tests that run.
    pub fn selected(&self) -> impl Iterator<Item = &PlannedTest> {
        self.tests.iter().filter(|test| test.decision == Decision::Run)
    }
}

impl PlannedTest {
    pub(crate) fn new(
        suite: &str,
        test: &rocsift_inventory::Test,
        choice: &Choice,
        needs: Needs,
    ) -> Self {
        Self {
            suite: suite.into(),
            name: test.name.clone(),
            decision: choice.decision,
            reason: choice.reason.to_string(),
            cause: choice.reason.clone(),
            evidence: choice.evidence,
            chain: Arc::default(),
            needs,
            lanes: BTreeMap::new(),
            placeholder: test.placeholder,
            origin: test.origin.clone(),
            divisible: false,
            split: None,
            companions: Vec::new(),
            spared: Spared::default(),
        }
    }

    pub(crate) fn decide(&mut self, decision: Decision, cause: Reason) {
        (self.decision, self.reason, self.cause) = (decision, cause.to_string(), cause);
    }

    /// The name that it has in common with the other tests of its program, built or not.
    pub(crate) fn family(&self) -> &str {
        self.origin.as_deref().unwrap_or(&self.name)
    }
}
