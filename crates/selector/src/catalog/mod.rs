//! Ties the tests of all suites to the build's outputs.

mod capabilities;
mod ties;
mod users;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use rocsift_depgraph::{BuildGraph, FileId};
use rocsift_inventory::{Call, Capabilities, Inventory, Test};
use rustc_hash::FxHashSet;

use self::ties::Patterns;
pub(crate) use self::ties::is_exact;
pub(crate) use self::users::{Declared, Target, Tie, User};
use crate::hardware::Needs;
use crate::rules::Rules;

/// A listed suite.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Suite<'a> {
    /// Its name.
    pub name: &'a str,
    /// Its tests.
    pub inventory: &'a Inventory,
    /// How many GPUs each test needs, if the user has said so.
    pub gpus: Option<usize>,
}

impl<'a> Suite<'a> {
    /// A suite whose tests need a GPU if they hold device code.
    pub fn new(name: &'a str, inventory: &'a Inventory) -> Self {
        Self { name, inventory, gpus: None }
    }
}

/// A test, by the positions of its suite and of itself in that suite.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TestId {
    /// The suite's position.
    pub suite: usize,
    /// The test's position.
    pub test: usize,
}

/// The tests of all suites, with what each needs built. Lists of tests are in the order of
/// [`tests`](Self::tests).
pub struct Catalog<'a> {
    pub(crate) graph: Option<&'a BuildGraph>,
    pub(crate) suites: Vec<Suite<'a>>,
    pub(crate) ids: Vec<TestId>,
    /// Every test, in the order of `ids`; every group of the suites; from `run_time` on, every
    /// group of what compiled code does; and last `libraries`.
    pub(crate) users: Vec<User<'a>>,
    run_time: usize,
    /// The user that stands for every library that can be loaded. It has no parent.
    pub(crate) libraries: usize,
    pub(crate) patterns: Patterns<'a>,
    /// For each test, a call that gives it a capability.
    pub(crate) first_calls: Vec<Option<&'a Arc<Call>>>,
    /// The outputs that a capability can reach, each with those that do.
    pub(crate) reachable: Vec<(FileId, Capabilities)>,
}

impl<'a> Catalog<'a> {
    /// Resolves what the tests use. Without a graph, nothing is known to be built.
    pub fn new(graph: Option<&'a BuildGraph>, suites: Vec<Suite<'a>>) -> Self {
        let ids = suites.iter().enumerate().flat_map(|(suite, listed)| {
            (0..listed.inventory.tests.len()).map(move |test| TestId { suite, test })
        });
        let ids: Vec<_> = ids.collect();
        let (mut users, mut groups) = (Vec::new(), Vec::new());
        for suite in &suites {
            let [tests, more] =
                User::all_of(suite.inventory, users.len(), ids.len() + groups.len());
            users.extend(tests);
            groups.extend(more);
        }
        users.append(&mut groups);
        let run_time = users.len();
        let compiled = graph.into_iter().flat_map(|it| User::all_of(it.run_time(), 0, run_time));
        users.extend(compiled.flatten());
        let libraries = users.len();
        users.push(User { label: "a library", ..User::default() });

        let (patterns, first_calls, reachable) = (Patterns::of(&users), Vec::new(), Vec::new());
        let mut catalog = Self {
            graph,
            suites,
            ids,
            users,
            run_time,
            libraries,
            patterns,
            first_calls,
            reachable,
        };
        graph.into_iter().for_each(|graph| catalog.tie_to(graph));
        for parent in 0..catalog.users.len() {
            for (child, _) in catalog.users[parent].children.clone() {
                catalog.users[child].parents.push(parent);
            }
        }
        for user in catalog.below(0..catalog.ids.len(), |certain| certain) {
            catalog.users[user].certain = true;
        }
        catalog.first_calls = catalog.find_first_calls();
        catalog
    }

    /// Whoever names a program or a library also uses what its code does.
    fn tie_to(&mut self, graph: &BuildGraph) {
        ties::tie_to_outputs(&mut self.users, graph, &self.patterns);
        self.reachable = self.find_reachable(graph);
        let code_of = |file| Some(self.run_time + graph.code_of(file)?.index());
        for user in &mut self.users {
            let run = user
                .outputs
                .iter()
                .filter(|(_, tie)| !matches!(tie, Tie::BuildsItself | Tie::Open));
            user.children
                .extend(run.filter_map(|&(file, tie)| Some((code_of(file)?, tie == Tie::Named))));
        }
        let loadable = self.reachable.iter().filter(|(_, kind)| kind.meets(Capabilities::LOAD));
        self.users[self.libraries].children =
            loadable.filter_map(|&(file, _)| Some((code_of(file)?, false))).collect();
    }

    /// Every test.
    pub fn tests(&self) -> &[TestId] {
        &self.ids
    }

    /// A test as its suite lists it.
    pub fn test(&self, id: TestId) -> &'a Test {
        &self.suites[id.suite].inventory.tests[id.test]
    }

    /// Whether a test may run any build output, so that it is affected whenever one is.
    pub fn unbounded(&self) -> Vec<bool> {
        self.tests_above(|user| user.any_output)
    }

    /// The outputs to build before these tests run, with all that their capabilities reach.
    pub fn outputs_needed(&self, tests: &[TestId]) -> Vec<FileId> {
        let outputs = self.outputs_of(tests, |tie| tie != Tie::BuildsItself);
        self.graph.map(|graph| graph.with_undeclared(&outputs)).unwrap_or_default()
    }

    /// The outputs that these tests use, also those that they build themselves.
    pub fn outputs_used(&self, tests: &[TestId]) -> Vec<FileId> {
        let outputs = self.outputs_of(tests, |_| true);
        self.graph.map(|graph| graph.with_undeclared(&outputs)).unwrap_or_default()
    }

    /// For each test, whether it needs one of the outputs that `is_missing` picks.
    pub fn lacking(&self, is_missing: impl Fn(FileId) -> bool) -> Vec<bool> {
        let Some(graph) = self.graph else { return vec![false; self.ids.len()] };
        let any_missing = graph.default_outputs().into_iter().any(&is_missing);
        let lacks = |user: &User<'_>, counts: fn(Tie) -> bool| {
            user.outputs.iter().any(|&(file, tie)| counts(tie) && is_missing(file))
        };
        let named = self.tests_above(|user| {
            user.any_output && any_missing
                || lacks(user, |tie| !matches!(tie, Tie::BuildsItself | Tie::Open))
        });
        let missing = self.reachable.iter().filter(|(file, _)| is_missing(*file));
        let missing = missing.fold(Capabilities::NONE, |all, (_, kind)| all | *kind);
        let opened = self.tests_above(|user| {
            user.calls.iter().any(|call| call.can.meets(missing))
                || lacks(user, |tie| tie == Tie::Open)
        });
        let tests = named.into_iter().zip(opened).zip(&self.first_calls);
        tests.map(|((named, opened), call)| named || opened && call.is_some()).collect()
    }

    /// For each test, what it needs of a machine. `prebuilt` gives the device code of programs
    /// that the build does not make; a target that cannot be parsed stands for an unknown one.
    pub fn needs(&self, rules: &Rules, prebuilt: &BTreeMap<PathBuf, Vec<String>>) -> Vec<Needs> {
        let built = self.graph.map(BuildGraph::device_targets).unwrap_or_default();
        let code_of = |user: &User<'_>| {
            let named = user.outputs.iter().filter(|(_, tie)| *tie == Tie::Named);
            let named = named.filter_map(|(file, _)| built.get(file)).flatten().copied();
            let found = user.declared.iter().filter_map(|file| match file.target() {
                Target::Path(path) => prebuilt.get(path),
                _ => None,
            });
            named.chain(found.flatten().map(String::as_str)).collect::<BTreeSet<&str>>()
        };
        // A library that can load a GPU's backend may well do without one.
        let users = &self.users[..self.run_time];
        let targets: BTreeSet<_> = users.iter().flat_map(code_of).collect();
        let holders: Vec<_> = (targets.into_iter())
            .map(|target| {
                let holds = users.iter().map(|user| user.certain && code_of(user).contains(target));
                (target, self.tests_above_marked(holds.collect()))
            })
            .collect();

        let needs = self.ids.iter().enumerate().map(|(position, &id)| {
            let code: Vec<_> =
                holders.iter().filter(|(_, holds)| holds[position]).map(|(t, _)| *t).collect();
            let matching =
                rules.requirements.iter().filter(|(tests, _)| tests.matches(&self.test(id).name));
            let matching = matching.filter(|(_, it)| it.holds_for(self.suites[id.suite].name));
            let requirements: Vec<_> =
                matching.map(|(_, requirement)| requirement.clone()).collect();
            let own = self.suites[id.suite].gpus.unwrap_or((!code.is_empty()).into());
            let gpus = requirements.iter().map(|r| r.gpu_count()).fold(own, usize::max);
            let known =
                code.iter().map(|&target| target.parse().ok().filter(|_| target != "unknown"));
            let code = known.collect::<Option<_>>().filter(|_| gpus > 0).unwrap_or_default();
            Needs { gpus, code, requirements, xnack: None }
        });
        needs.collect()
    }

    pub(crate) fn position(&self, id: TestId) -> usize {
        self.ids.partition_point(|other| *other < id)
    }

    /// The outputs that tests are known to use.
    pub(crate) fn outputs_known_used(&self) -> impl Iterator<Item = FileId> {
        let outputs = self.users.iter().filter(|user| user.certain).flat_map(|user| &user.outputs);
        outputs.filter(|(_, tie)| !matches!(tie, Tie::Possible | Tie::Open)).map(|(file, _)| *file)
    }

    fn outputs_of(&self, tests: &[TestId], counts: impl Fn(Tie) -> bool) -> Vec<FileId> {
        let tests = || tests.iter().map(|&id| self.position(id));
        let (named, (opened, can)) = (self.below(tests(), |_| true), self.opened_by(tests()));
        let mut outputs = FxHashSet::default();
        for &position in named.union(&opened) {
            let (user, is_opened) = (&self.users[position], opened.contains(&position));
            let ties = user.outputs.iter().filter(|(_, tie)| match tie {
                Tie::Open => is_opened,
                _ => counts(*tie),
            });
            outputs.extend(ties.map(|(file, _)| *file));
        }
        outputs.extend(self.reachable.iter().filter(|(_, kind)| kind.meets(can)).map(|it| it.0));
        if let Some(graph) =
            self.graph.filter(|_| named.iter().any(|&it| self.users[it].any_output))
        {
            outputs.extend(graph.default_outputs());
        }
        BTreeSet::from_iter(outputs).into_iter().collect()
    }

    /// `from`, and the users that they use. `follow` is told whether a use is certain.
    fn below(
        &self,
        from: impl IntoIterator<Item = usize>,
        follow: impl Fn(bool) -> bool,
    ) -> FxHashSet<usize> {
        let mut seen: FxHashSet<_> = from.into_iter().collect();
        let mut stack: Vec<_> = seen.iter().copied().collect();
        while let Some(user) = stack.pop() {
            let children = self.users[user].children.iter().filter(|(_, certain)| follow(*certain));
            stack.extend(children.map(|(child, _)| *child).filter(|&child| seen.insert(child)));
        }
        seen
    }

    /// For each test, whether it or anything that it uses is a user that `picks` accepts.
    fn tests_above(&self, picks: impl Fn(&User<'a>) -> bool) -> Vec<bool> {
        self.tests_above_marked(self.users.iter().map(picks).collect())
    }

    fn tests_above_marked(&self, mut marked: Vec<bool>) -> Vec<bool> {
        marked.resize(self.users.len(), false);
        let mut stack: Vec<_> = (0..marked.len()).filter(|&user| marked[user]).collect();
        while let Some(user) = stack.pop() {
            let parents = self.users[user].parents.iter();
            stack.extend(parents.filter(|&&parent| !std::mem::replace(&mut marked[parent], true)));
        }
        marked.truncate(self.ids.len());
        marked
    }
}
