//! Finds and lists a project's suites.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rocsift_depgraph::{BuildGraph, Links};
use rocsift_gpu_detect::{DeviceCode, device_code};
use rocsift_inventory::{Inventory, Use};
use rocsift_runner::{Adapter, Kind, Tree};
use rocsift_selector::{self as selector, Catalog, Needs, Rules, TestId};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Error;
use crate::config::SuiteSpec;
use crate::project::Project;

/// A suite and its tests.
pub(crate) struct Listed {
    pub(crate) spec: SuiteSpec,
    pub(crate) adapter: Box<dyn Adapter>,
    pub(crate) inventory: Inventory,
    /// The ctest tests that only wrap a lit suite which runs by itself.
    wrappers: Vec<String>,
}

/// The suites that were asked for, and after them any that were listed only to explain files.
pub(crate) struct Suites {
    pub(crate) listed: Vec<Listed>,
    /// How many of `listed` were asked for.
    pub(crate) asked: usize,
    others: Vec<SuiteSpec>,
    tree: Tree,
    /// The device code of programs that the build does not make.
    prebuilt: BTreeMap<PathBuf, Vec<String>>,
}

impl Suites {
    pub(crate) fn list(
        project: &Project<'_>,
        graph: Option<&BuildGraph>,
        deleted: Vec<PathBuf>,
    ) -> Result<Self, Error> {
        Self::list_named(project, graph, deleted, &project.request.suites)
    }

    /// Lists the suites with these names, or all if there is no name.
    pub(crate) fn list_named(
        project: &Project<'_>,
        graph: Option<&BuildGraph>,
        deleted: Vec<PathBuf>,
        names: &[String],
    ) -> Result<Self, Error> {
        let tree = tree(project, graph, deleted)?;
        let (asked, others) = pick(specs(project, &tree)?, names)?;
        let suites = Self::new(tree, asked, others)?;
        suites.check_not_empty(project)?;
        Ok(suites)
    }

    /// Lists these suites in place of the project's own. They may be empty.
    pub(crate) fn of(project: &Project<'_>, specs: Vec<SuiteSpec>) -> Result<Self, Error> {
        Self::new(tree(project, None, Vec::new())?, specs, Vec::new())
    }

    fn new(tree: Tree, asked: Vec<SuiteSpec>, others: Vec<SuiteSpec>) -> Result<Self, Error> {
        let peers: Vec<_> = asked.iter().map(|spec| spec.suite.clone()).collect();
        let mut suites = Self {
            listed: Vec::new(),
            asked: asked.len(),
            others,
            tree,
            prebuilt: BTreeMap::new(),
        };
        for spec in asked {
            let name = spec.suite.name.clone();
            suites.add(spec, &peers).map_err(|cause| Error::Suite { suite: name, cause })?;
        }
        Ok(suites)
    }

    /// Lists the suites that were not asked for, and tells whether there are any. They may explain
    /// a file that would otherwise select everything.
    pub(crate) fn list_others(&mut self) -> bool {
        let others = std::mem::take(&mut self.others);
        // One that cannot be listed explains nothing, which errs wide.
        others.into_iter().filter_map(|spec| self.add(spec, &[]).ok()).count() > 0
    }

    /// Lists a suite again, after a build.
    pub(crate) fn relist(&mut self, suite: usize) -> Result<(), rocsift_runner::Error> {
        let listed = &mut self.listed[suite];
        listed.inventory = listed.adapter.list()?;
        self.look_at_disk(suite);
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

    pub(crate) fn needs(&self, catalog: &Catalog<'_>, rules: &Rules) -> Vec<Needs> {
        catalog.needs(rules, &self.prebuilt)
    }

    /// Whether a test belongs in the plan.
    pub(crate) fn offers(&self, id: TestId) -> bool {
        let listed = &self.listed[id.suite];
        id.suite < self.asked && !listed.wrappers.contains(&listed.inventory.tests[id.test].name)
    }

    pub(crate) fn name(&self, id: TestId) -> &str {
        &self.listed[id.suite].spec.suite.name
    }

    fn add(
        &mut self,
        spec: SuiteSpec,
        peers: &[rocsift_runner::Suite],
    ) -> Result<(), rocsift_runner::Error> {
        let mut adapter = rocsift_runner::adapter(&spec.suite, &self.tree);
        let inventory = adapter.list()?;
        let mut wrappers = Vec::new();
        if spec.suite.kind == Kind::Ctest && peers.iter().any(|suite| suite.kind == Kind::Lit) {
            let found = rocsift_runner::lit_wrappers(&spec.suite, &self.tree).unwrap_or_default();
            wrappers
                .extend(found.into_iter().filter(|it| it.is_covered_by(peers)).map(|it| it.name));
        }
        self.listed.push(Listed { spec, adapter, inventory, wrappers });
        self.look_at_disk(self.listed.len() - 1);
        Ok(())
    }

    /// Adds the real names of the paths that a suite reaches through links, and reads the device
    /// code of the programs among them.
    fn look_at_disk(&mut self, suite: usize) {
        let Inventory { tests, groups, .. } = &mut self.listed[suite].inventory;
        let mut lists: Vec<_> = tests
            .iter_mut()
            .map(|t| &mut t.uses)
            .chain(groups.iter_mut().map(|g| &mut g.uses))
            .collect();
        let paths: FxHashSet<_> = lists
            .iter()
            .flat_map(|uses| uses.iter())
            .filter_map(path_of)
            .map(Path::as_os_str)
            .collect();
        let paths: Vec<_> = paths.into_iter().map(Path::new).collect();
        let found = paths
            .par_iter()
            .with_min_len(16_384)
            .map_init(Links::default, |links, &path| (path, links.names(path)));
        let aliases: FxHashMap<_, _> = found
            .filter(|(path, names)| names != &[*path])
            .map(|(p, n)| (p.to_owned(), n))
            .collect();

        let built: FxHashSet<_> = self.tree.outputs.iter().map(|path| path.as_os_str()).collect();
        let prebuilt = paths.par_iter().filter(|path| !built.contains(path.as_os_str()));
        self.prebuilt
            .par_extend(prebuilt.filter_map(|&path| Some((path.to_owned(), targets_in(path)?))));

        for uses in lists.iter_mut().filter(|_| !aliases.is_empty()) {
            let more = uses.iter().filter_map(|used| Some((used, aliases.get(path_of(used)?)?)));
            let more = more.flat_map(|(used, names)| {
                let paths = names.iter().cloned().map(Use::Path);
                paths.map(
                    move |path| {
                        if let Use::Maybe(_) = used { Use::Maybe(path.into()) } else { path }
                    },
                )
            });
            let more: Vec<_> = more.collect();
            uses.extend(more);
        }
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

fn path_of(used: &Use) -> Option<&Path> {
    match used {
        Use::Path(path) => Some(path),
        Use::Maybe(inner) => path_of(inner),
        _ => None,
    }
}

fn targets_in(path: &Path) -> Option<Vec<String>> {
    // Scripts and test inputs are many, and have extensions that tell them from programs.
    let is_text = |extension: &str| {
        extension.chars().all(char::is_alphabetic)
            && !["so", "exe", "bin", "out"].contains(&extension)
    };
    if path.extension().and_then(|extension| extension.to_str()).is_some_and(is_text) {
        return None;
    }
    path.metadata()
        .ok()
        .filter(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)?;
    match device_code(path).ok()? {
        DeviceCode::None => None,
        DeviceCode::Targets(targets) => Some(targets.iter().map(ToString::to_string).collect()),
        _ => Some(vec!["unknown".into()]),
    }
}

pub(crate) fn tree(
    project: &Project<'_>,
    graph: Option<&BuildGraph>,
    deleted: Vec<PathBuf>,
) -> Result<Tree, Error> {
    let mut tree = Tree::new(&project.root, &project.scratch);
    tree.build.clone_from(&project.build_dir);
    tree.config = project.configuration()?;
    tree.deleted = deleted;
    tree.cancel = project.request.cancel.clone();
    if let Some(graph) = graph {
        let manifest = graph.manifest();
        tree.outputs =
            graph.outputs().iter().map(|&output| graph.path(output).to_owned()).collect();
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
    Ok(specs)
}

fn pick(
    specs: Vec<SuiteSpec>,
    names: &[String],
) -> Result<(Vec<SuiteSpec>, Vec<SuiteSpec>), Error> {
    let known: Vec<_> = specs.iter().map(|spec| spec.suite.name.as_str()).collect();
    if let Some(name) = names.iter().find(|name| !known.contains(&name.as_str())) {
        return Err(Error::Usage(format!(
            "there is no suite `{name}`; the suites are: {}",
            known.join(", ")
        )));
    }
    Ok(specs.into_iter().partition(|spec| names.is_empty() || names.contains(&spec.suite.name)))
}
