//! Finds and lists a project's suites.

use std::sync::Arc;

use rayon::prelude::*;
use rocsift_depgraph::BuildGraph;
use rocsift_runner::Tree;
use rocsift_selector::{self as selector, Catalog, Needs, Requirement, Rules, TestId};

use crate::Error;
use crate::analysis::diff::Diff;
use crate::bounds::Bounds;
use crate::config::SuiteSpec;
use crate::listed::Listed;
use crate::project::Project;

/// The suites that were asked for, and after them any that were listed only to explain files.
pub(crate) struct Suites {
    pub(crate) listed: Vec<Listed>,
    /// How many of `listed` were asked for.
    pub(crate) asked: usize,
    others: Vec<SuiteSpec>,
    pub(crate) tree: Tree,
    bounds: Bounds,
}

impl Suites {
    pub(crate) fn list(
        project: &Project<'_>,
        graph: Option<&BuildGraph>,
        diff: &Diff,
    ) -> Result<Self, Error> {
        Self::list_named(project, graph, diff, &project.request.suites)
    }

    /// Lists the suites with these names, or all if there is no name.
    pub(crate) fn list_named(
        project: &Project<'_>,
        graph: Option<&BuildGraph>,
        diff: &Diff,
        names: &[String],
    ) -> Result<Self, Error> {
        let tree = tree(project, graph, diff)?;
        let specs = specs(project, &tree)?;
        let required = project.config.keys.require.iter().flat_map(|it| &it.get_ref().suites);
        check_names(&specs, names.iter().chain(required))?;
        let (asked, others) =
            specs.into_iter().partition(|it| names.is_empty() || names.contains(&it.suite.name));
        let mut suites = Self::new(tree, asked, others, Bounds::of(project))?;
        project.widen_for_twin(&mut suites.listed);
        suites.check_not_empty(project)?;
        Ok(suites)
    }

    /// Lists these suites in place of the project's own. They may be empty.
    pub(crate) fn of(project: &Project<'_>, specs: Vec<SuiteSpec>) -> Result<Self, Error> {
        Self::new(tree(project, None, &Diff::default())?, specs, Vec::new(), Bounds::of(project))
    }

    fn new(
        mut tree: Tree,
        asked: Vec<SuiteSpec>,
        others: Vec<SuiteSpec>,
        bounds: Bounds,
    ) -> Result<Self, Error> {
        // It ends with this listing, since a build may add files before the next.
        let names = Arc::default();
        tree.names = Arc::downgrade(&names);
        let peers: Vec<_> = asked.iter().map(|spec| spec.suite.clone()).collect();
        let list = |spec: SuiteSpec| {
            let suite = spec.suite.name.clone();
            Listed::new(spec, &peers, &tree, &bounds).map_err(|cause| Error::Suite { suite, cause })
        };
        // The first error in the order of the suites is reported, whichever came first in time.
        let listed: Vec<_> = asked.into_par_iter().with_max_len(1).map(list).collect();
        let listed: Vec<_> = listed.into_iter().collect::<Result<_, _>>()?;
        Ok(Self { asked: listed.len(), listed, others, tree, bounds })
    }

    /// Lists the suites that were not asked for, and tells whether there are any. They may explain
    /// a file that would otherwise select everything.
    pub(crate) fn list_others(&mut self) -> bool {
        let others = std::mem::take(&mut self.others);
        // One that cannot be listed explains nothing, which errs wide.
        let before = self.listed.len();
        self.listed.extend(
            others.into_iter().filter_map(|it| Listed::new(it, &[], &self.tree, &self.bounds).ok()),
        );
        self.listed.len() > before
    }

    /// Lists a suite again, after a build.
    pub(crate) fn relist(&mut self, suite: usize) -> Result<(), rocsift_runner::Error> {
        let listed = &mut self.listed[suite];
        listed.inventory = listed.adapter.list_built()?;
        listed.look_at_disk(&self.tree, &self.bounds);
        Ok(())
    }

    pub(crate) fn catalog<'a>(&'a self, graph: Option<&'a BuildGraph>) -> Catalog<'a> {
        let suite = |listed: &'a Listed| {
            let mut suite = selector::Suite::new(&listed.spec.suite.name, &listed.inventory);
            suite.gpus = listed.spec.gpus;
            suite
        };
        Catalog::new(graph, self.listed.iter().map(suite).collect())
    }

    /// What each of the catalog's tests needs, by its code, the configuration and its definition.
    pub(crate) fn needs(&self, catalog: &Catalog<'_>, rules: &Rules) -> Vec<Needs> {
        let prebuilt = self.listed.iter().flat_map(|it| it.prebuilt.clone()).collect();
        let mut all = catalog.needs(rules, &prebuilt);
        for (id, needs) in catalog.tests().iter().zip(&mut all) {
            let demands = self.listed[id.suite].adapter.gpu_demands(id.test);
            if !demands.architectures.is_empty() {
                let mut requirement = Requirement::default();
                requirement.arch = demands.architectures;
                needs.requirements.push(requirement);
                needs.gpus = needs.gpus.max(1);
            }
            needs.xnack = demands.xnack.filter(|_| needs.gpus > 0);
        }
        all
    }

    /// Whether a test belongs in the plan.
    pub(crate) fn offers(&self, id: TestId) -> bool {
        let listed = &self.listed[id.suite];
        id.suite < self.asked && !listed.wrappers.contains(&listed.inventory.tests[id.test].name)
    }

    pub(crate) fn name(&self, id: TestId) -> &str {
        &self.listed[id.suite].spec.suite.name
    }

    fn check_not_empty(&self, project: &Project<'_>) -> Result<(), Error> {
        let is_empty =
            |listed: &&Listed| listed.inventory.tests.is_empty() && !listed.spec.suite.allow_empty;
        if let Some(Listed { spec: SuiteSpec { suite, .. }, .. }) =
            self.listed.iter().filter(is_empty).find(|l| l.spec.declared)
        {
            return Err(Error::Usage(format!(
                "suite `{}` has no test in {}; set `allow-empty = true` if that is fine",
                suite.name,
                suite.dir.display()
            )));
        }
        if self.listed.iter().all(|listed| is_empty(&listed)) {
            let place = project.build_dir.as_ref().unwrap_or(&project.root).display();
            return Err(Error::Usage(format!(
                "found no ctest, lit or pytest tests in {place}; pass -B with a configured build tree, \
                 or declare a [[suite]] in rocsift.toml (`rocsift init` writes one)"
            )));
        }
        Ok(())
    }
}

pub(crate) fn tree(
    project: &Project<'_>,
    graph: Option<&BuildGraph>,
    diff: &Diff,
) -> Result<Tree, Error> {
    let mut tree = Tree::new(&project.root, &project.scratch);
    tree.build.clone_from(&project.build_dir);
    tree.config = project.configuration()?;
    tree.deleted = diff.deleted();
    tree.came_or_went = diff.came_or_went().into_iter().map(Into::into).collect();
    tree.cancel = project.request.cancel.clone();
    if let Some(graph) = graph {
        let manifest = graph.manifest();
        tree.manifest = Some(graph.shared_manifest()).into();
        tree.outputs =
            graph.outputs().iter().map(|&output| graph.path(output).to_owned()).collect();
        tree.stale = graph.pending_files().into();
        let phonies =
            manifest.edges().filter(|edge| edge.is_phony()).flat_map(|edge| edge.outputs());
        tree.targets =
            phonies.filter_map(|&node| manifest.path(node).to_str()).map(Into::into).collect();
    }
    Ok(tree)
}

/// Declared suites replace the discovered ones of their kind, and no others: a project that adds
/// a command suite must not lose its ctest tests.
fn specs(project: &Project<'_>, tree: &Tree) -> Result<Vec<SuiteSpec>, Error> {
    let declared = project.config.keys.suite.iter();
    let declared =
        declared.map(|keys| keys.get_ref().resolve(&project.root, project.build_dir.as_deref()));
    let mut specs = declared.collect::<Result<Vec<_>, _>>()?;
    if project.config.keys.discover.unwrap_or(true) {
        let mut found = rocsift_runner::discover(tree);
        found.retain(|suite| specs.iter().all(|spec| spec.suite.kind != suite.kind));
        for mut suite in found {
            if specs.iter().any(|spec| spec.suite.name == suite.name) {
                suite.name.push_str(" (discovered)");
            }
            specs.push(SuiteSpec::discovered(suite));
        }
    }
    if let Some(cache) = project.bytecode.get() {
        let variable = ("PYTHONPYCACHEPREFIX".to_owned(), cache.to_string_lossy().into_owned());
        specs.iter_mut().for_each(|spec| spec.suite.env.extend([variable.clone()]));
    }
    Ok(specs)
}

fn check_names<'a>(
    specs: &[SuiteSpec],
    mut names: impl Iterator<Item = &'a String>,
) -> Result<(), Error> {
    let known: Vec<_> = specs.iter().map(|spec| spec.suite.name.as_str()).collect();
    if let Some(name) = names.find(|name| !known.contains(&name.as_str())) {
        return Err(Error::Usage(format!(
            "there is no suite `{name}`; the suites are: {}",
            known.join(", ")
        )));
    }
    Ok(())
}
