//! Weighs a change: explains each file, and decides on each test.

use std::path::Path;

use rocsift_depgraph::{Impact, Usage, is_c_family};
use rocsift_inventory::Capabilities;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::catalog::{Catalog, TestId};
use crate::change::{Change, ChangedFile, Standing};
use crate::globs::TestGlobs;
use crate::hardware::{Hardware, Lane, Needs};
use crate::reach::Reach;
use crate::reason::{Choice, Decision, Explanation, Reason, Widening};
use crate::rules::Rules;
use crate::touched::Touched;

/// What a change means for the tests of a catalog, whatever the hardware.
pub struct Selection<'a> {
    pub(crate) catalog: &'a Catalog<'a>,
    pub(crate) change: &'a Change<'a>,
    pub(crate) rules: &'a Rules,
    pub(crate) touched: Touched<'a>,
    /// For each changed file, the capabilities that reach it, and whether it is a test itself.
    pub(crate) kinds: Vec<(Capabilities, bool)>,
    explanations: Vec<Explanation>,
    widenings: Vec<Widening>,
    /// The outputs that are affected on some architecture.
    impact: Option<Impact<'a>>,
    /// For each test, why it is affected on some architecture.
    pub(crate) affected: Vec<Option<Choice>>,
}

impl<'a> Selection<'a> {
    /// Explains every changed file, and finds the tests that are affected on any architecture.
    pub fn new(catalog: &'a Catalog<'a>, change: &'a Change<'a>, rules: &'a Rules) -> Self {
        let mut selection = Self {
            catalog,
            change,
            rules,
            touched: Touched::new(catalog, change),
            kinds: Vec::new(),
            explanations: Vec::new(),
            widenings: change.widenings.clone(),
            impact: change.trace.map(|trace| trace.impact(&|_| true)),
            affected: Vec::new(),
        };
        let usage = catalog.graph.map(|graph| graph.usage(catalog.outputs_known_used()));
        selection.explain(usage.as_ref());
        selection.kinds = selection.kinds();
        selection.affected = selection.affected_by(selection.impact());
        for (position, is_reached) in selection.reached_directly().into_iter().enumerate() {
            if is_reached && matches!(selection.explanations[position], Explanation::Ignored { .. })
            {
                selection.explanations[position] = Explanation::Possible;
            }
        }
        selection
    }

    /// The outputs that the change can alter on some architecture. `None` without a graph.
    pub fn impact(&self) -> Option<&Impact<'a>> {
        self.impact.as_ref()
    }

    /// What accounts for each of the change's files.
    pub fn explanations(&self) -> &[Explanation] {
        &self.explanations
    }

    /// The reasons to select everything. Usually there are none.
    pub fn widenings(&self) -> &[Widening] {
        &self.widenings
    }

    /// The patterns in rules and requirements that match no test.
    pub fn unmatched_patterns(&self) -> Vec<&'a str> {
        let tests = || self.catalog.ids.iter().map(|&id| self.catalog.test(id));
        if tests().any(|test| test.placeholder) {
            return Vec::new();
        }
        let is_unmatched = |globs: TestGlobs| !tests().any(|test| globs.matches(&test.name));
        let in_rules = self.rules.user.iter().flat_map(|rule| rule.tests.patterns());
        let in_rules = in_rules
            .filter(|&pattern| is_unmatched(TestGlobs::for_files(std::slice::from_ref(pattern))));
        let in_requirements =
            self.rules.requirements.iter().flat_map(|(tests, _)| tests.patterns());
        let in_requirements = in_requirements
            .filter(|&pattern| is_unmatched(TestGlobs::new(std::slice::from_ref(pattern))));
        in_rules.chain(in_requirements).map(String::as_str).collect()
    }

    /// Decides on each test for a lane. `needs` is from [`Catalog::needs`]. With a `filter`, only
    /// the tests that match it run, and their fixtures.
    pub fn decide(&self, lane: &Lane, needs: &[Needs], filter: Option<&TestGlobs>) -> Vec<Choice> {
        let narrows =
            !matches!(lane.hardware, Hardware::Any) && needs.iter().any(|needs| needs.gpus > 0);
        let trace = self.change.trace.filter(|_| narrows && self.widenings.is_empty());
        let here = trace
            .map(|trace| self.affected_by(Some(&trace.impact(&|target| lane.counts_pass(target)))));

        let catalog = self.catalog;
        let fits =
            |id: TestId| lane.fits(catalog.suites[id.suite].name, &needs[catalog.position(id)]);
        let decide = |(position, &id): (usize, &TestId)| {
            let test = catalog.test(id);
            let spared = |reason| Choice::new(Decision::Unaffected, reason);
            let Some(choice) = &self.affected[position] else { return spared(Reason::Unreached) };
            if filter.is_some_and(|filter| !test.placeholder && !filter.matches(&test.name)) {
                return spared(Reason::FilteredOut);
            }
            if !(fits(id) && test.companions.iter().all(|&test| fits(TestId { test, ..id }))) {
                return Choice { decision: Decision::Incompatible, ..choice.clone() };
            }
            // A test that runs on no GPU may still look at the code for any.
            match here.as_ref().filter(|_| needs[position].gpus > 0) {
                Some(here) => {
                    here[position].clone().unwrap_or_else(|| spared(Reason::OtherArchitecture))
                }
                None => choice.clone(),
            }
        };
        let mut choices: Vec<_> = catalog.ids.iter().enumerate().map(decide).collect();
        catalog.add_fixtures(&mut choices);
        choices
    }

    fn explain(&mut self, usage: Option<&Usage<'_>>) {
        let change = self.change;
        let by_build = change.trace.zip(usage).map(|(trace, usage)| trace.explained(usage));
        let by_tests = self.touched.explained(self.catalog);
        for (position, file) in change.files.iter().enumerate() {
            let explanation = if file.standing == Standing::ConfigureInput {
                Explanation::Configure
            } else if matches!(
                file.standing,
                Standing::Step | Standing::Dropped | Standing::Target(_)
            ) || by_build.as_ref().is_some_and(|by| by[position])
            {
                Explanation::Build
            } else if by_tests[position] {
                Explanation::Test
            } else {
                self.explain_by_rule(file)
            };
            if matches!(explanation, Explanation::Unexplained { .. }) {
                self.widenings.push(Widening::Unexplained { path: change.show(&file.path) });
            }
            self.explanations.push(explanation);
        }
    }

    fn explain_by_rule(&self, file: &ChangedFile) -> Explanation {
        let path = Change::relative(self.change.project, &file.path);
        if self.rules.user.iter().any(|rule| rule.paths.is_match(&path)) {
            return Explanation::Rule;
        }
        let unexplained = |note| Explanation::Unexplained { note };
        let show = |path| self.change.show(path);
        match (
            &file.standing,
            self.rules.default_for(self.within_sibling(&file.path).unwrap_or(&path)),
        ) {
            (Standing::Configured, _) if is_c_family(&path) => Explanation::Build,
            (Standing::Configured, _) => unexplained(Some("the configure step writes it".into())),
            (Standing::Copied(copy), _) => {
                unexplained(Some(format!("{} may be a copy of it", show(copy))))
            }
            (Standing::NamedIn(script), _) => {
                unexplained(Some(format!("{} names it", show(script))))
            }
            (_, Some(rule)) if !rule.c_family || self.catalog.graph.is_some() => {
                Explanation::Ignored { rule: rule.name.clone() }
            }
            _ => unexplained(None),
        }
    }

    /// A folder beside the project that this build configures, as LLVM's does clang, is no other
    /// project. This gives a path relative to that folder.
    fn within_sibling<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        let outside =
            path.ancestors().take_while(|folder| !self.change.project.starts_with(folder));
        let sibling = outside.last().filter(|_| !path.starts_with(self.change.project))?;
        path.strip_prefix(sibling)
            .ok()
            .filter(|_| self.catalog.graph.is_some_and(|graph| graph.configures(sibling)))
    }

    fn kinds(&self) -> Vec<(Capabilities, bool)> {
        let Catalog { graph, suites, .. } = self.catalog;
        let inventories = || suites.iter().map(|suite| suite.inventory);
        let tests = inventories().flat_map(|it| &it.tests).flat_map(|test| &test.file);
        let tests: FxHashSet<_> = tests
            .chain(inventories().flat_map(|it| &it.retired))
            .map(|it| it.as_os_str())
            .collect();
        let kind = |(file, explanation): (&ChangedFile, &Explanation)| {
            let path = Change::relative(self.change.project, &file.path);
            let is_test = tests.contains(file.path.as_os_str());
            let is_out_of_reach = is_test
                || matches!(file.standing, Standing::Target(_))
                || self.rules.is_harmless(self.within_sibling(&file.path).unwrap_or(&path))
                || file.in_other_project && matches!(explanation, Explanation::Ignored { .. });
            match graph {
                _ if is_out_of_reach => (Capabilities::NONE, is_test),
                Some(graph) if file.standing != Standing::Dropped => {
                    (graph.reached_by(&file.path), false)
                }
                _ => (rocsift_references::reached_by(&file.path), false),
            }
        };
        self.change.files.iter().zip(&self.explanations).map(kind).collect()
    }

    pub(crate) fn reach<'s>(&'s self, impact: Option<&'s Impact<'s>>) -> Reach<'s> {
        let Self { catalog, change, touched, kinds, .. } = self;
        Reach { catalog, change, touched, kinds, impact, alters_build: None }
    }

    fn affected_by(&self, impact: Option<&Impact<'_>>) -> Vec<Option<Choice>> {
        let (catalog, change) = (self.catalog, self.change);
        let alters_build =
            change.files.iter().zip(&self.explanations).position(|(file, explanation)| {
                let is_ignored =
                    matches!(explanation, Explanation::Ignored { .. } | Explanation::Rule);
                file.standing.is_generated() || catalog.graph.is_none() && !is_ignored
            });
        let mut affected = Reach { alters_build, ..self.reach(impact) }.tests();

        let redefined: FxHashMap<_, _> =
            change.redefined.iter().map(|(name, detail)| (name, detail)).collect();
        let fired = self
            .rules
            .user
            .iter()
            .filter(|rule| !rule.tests.patterns().is_empty())
            .filter_map(|rule| {
                let mut paths =
                    change.files.iter().map(|file| Change::relative(change.project, &file.path));
                Some((
                    &rule.tests,
                    paths.find(|path| rule.paths.is_match(path))?.to_string_lossy().into_owned(),
                ))
            });
        let fired: Vec<_> = fired.collect();
        let everything =
            self.widenings.first().map(|why| Reason::Everything { why: why.to_string() });
        let other_reason = |id| {
            let test = catalog.test(id);
            // The names behind a placeholder are not known yet, so any of them may match.
            let rule =
                fired.iter().find(|(tests, _)| test.placeholder || tests.matches(&test.name));
            (redefined.get(&test.name).map(|&detail| Reason::Redefined { detail: detail.clone() }))
                .or_else(|| rule.map(|(_, path)| Reason::Rule { path: path.clone() }))
        };
        let mut causes = Vec::new();
        for (position, &id) in catalog.ids.iter().enumerate() {
            if let Some(reason) = other_reason(id).filter(|_| affected[position].is_none()) {
                affected[position] = Some(Choice::new(Decision::Run, reason));
                causes.push(position);
            }
        }
        // A test whose fixture was redefined is affected too.
        while let Some(cause) = causes.pop() {
            for &user in
                catalog.users[cause].parents.iter().filter(|&&user| user < catalog.ids.len())
            {
                if affected[user].is_none() {
                    let reason = Reason::Changed {
                        path: format!("the test {}", catalog.users[cause].label),
                    };
                    affected[user] = Some(Choice::new(Decision::Run, reason));
                    causes.push(user);
                }
            }
        }
        let otherwise = || everything.clone().map(|reason| Choice::new(Decision::Run, reason));
        affected.into_iter().map(|choice| choice.or_else(otherwise)).collect()
    }
}

impl Catalog<'_> {
    /// Makes the set-up and clean-up of every test that runs run too.
    pub fn add_fixtures(&self, choices: &mut [Choice]) {
        let mut running: Vec<_> =
            (0..choices.len()).filter(|&test| choices[test].decision == Decision::Run).collect();
        while let Some(position) = running.pop() {
            let (id, test) = (self.ids[position], self.test(self.ids[position]));
            for companion in
                test.companions.iter().map(|&test| self.position(TestId { test, ..id }))
            {
                if choices[companion].decision == Decision::Unaffected {
                    choices[companion] =
                        Choice::new(Decision::Run, Reason::Fixture { of: test.name.clone() });
                    running.push(companion);
                }
            }
        }
    }
}
