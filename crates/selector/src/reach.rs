//! Which tests a change reaches through what they use, and by which way.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::path::Path;
use std::sync::Arc;

use rocsift_depgraph::{FileId, Impact, Role};
use rocsift_inventory::Use;
use rustc_hash::FxHashMap;

use crate::catalog::{Catalog, Tie};
use crate::change::{Change, Standing};
use crate::reason::{Choice, Decision, Reason};

/// A changed file, or a file that includes one.
#[derive(Clone, Copy)]
struct Touched<'a> {
    /// The position of the changed file.
    file: usize,
    includer: Option<&'a Path>,
}

/// The changed files, indexed by every way in which a test can name them.
#[derive(Default)]
pub(crate) struct Files<'a> {
    by_path: FxHashMap<&'a OsStr, Vec<Touched<'a>>>,
    by_name: FxHashMap<&'a OsStr, Vec<Touched<'a>>>,
    by_glob: FxHashMap<&'a str, Vec<Touched<'a>>>,
    by_target: FxHashMap<&'a str, Vec<Touched<'a>>>,
}

impl<'a> Files<'a> {
    pub(crate) fn new(catalog: &Catalog<'a>, change: &'a Change<'a>) -> Self {
        let files = change.files.iter().enumerate();
        let files =
            files.map(|(file, changed)| (changed.path.as_path(), Touched { file, includer: None }));
        let includers = change.trace.into_iter().flat_map(|trace| trace.uncompiled_includers());
        let includers = includers
            .map(|(path, file)| (path.as_path(), Touched { file: *file, includer: Some(path) }));

        let mut index = Self::default();
        for (file, changed) in change.files.iter().enumerate() {
            if let Standing::Target(name) = &changed.standing {
                index.by_target.entry(name).or_default().push(Touched { file, includer: None });
            }
        }
        for (path, touched) in files.chain(includers) {
            let counts = |folder: &&Path| match catalog.graph {
                // A folder of this build holds sources of other configurations, which no test reads.
                Some(graph) if touched.includer.is_some() => !graph.configures(folder),
                // A source folder that happens to hold the build tree does not stand for that.
                Some(graph)
                    if change.files[touched.file].standing.is_generated()
                        && path.starts_with(graph.build_dir()) =>
                {
                    folder.starts_with(graph.build_dir())
                }
                _ => true,
            };
            for name in path.ancestors().take_while(counts) {
                index.by_path.entry(name.as_os_str()).or_default().push(touched);
            }
            index.by_name.entry(path.file_name().unwrap_or_default()).or_default().push(touched);
            catalog
                .globs
                .matching(path)
                .for_each(|glob| index.by_glob.entry(glob).or_default().push(touched));
        }
        // A folder of sources does not stand for all that they include.
        for (path, file) in change.trace.into_iter().flat_map(|trace| trace.compiled_includers()) {
            let touched = Touched { file: *file, includer: Some(path) };
            index.by_path.entry(path.as_os_str()).or_default().push(touched);
        }
        index
    }

    /// For each changed file, whether some test is known to use it, or it was a test itself.
    pub(crate) fn used(&self, catalog: &Catalog<'_>, count: usize) -> Vec<bool> {
        let uses = catalog.users.iter().filter(|user| user.certain).flat_map(|user| &user.files);
        let touched = self.touched_by(uses.filter(|(_, certain)| *certain));
        let retired = catalog.suites.iter().flat_map(|suite| &suite.inventory.retired);
        let retired = retired.filter_map(|path| self.by_path.get(path.as_os_str())).flatten();
        marks(touched.chain(retired).filter(|touched| touched.includer.is_none()), count)
    }

    /// For each changed file, whether some test uses it or may do so.
    pub(crate) fn named(&self, catalog: &Catalog<'_>, count: usize) -> Vec<bool> {
        marks(self.touched_by(catalog.users.iter().flat_map(|user| &user.files)), count)
    }

    fn touched_by<'u>(
        &self,
        uses: impl Iterator<Item = &'u (&'u Use, bool)>,
    ) -> impl Iterator<Item = &Touched<'a>> {
        let lists = uses.map(|(used, _)| self.named_by(used));
        let mut lists: Vec<_> = lists.filter(|list| !list.is_empty()).collect();
        // Thousands of tests may name one folder that holds thousands of changed files.
        lists.sort_unstable_by_key(|list| list.as_ptr());
        lists.dedup_by_key(|list| list.as_ptr());
        lists.into_iter().flatten()
    }

    fn named_by(&self, used: &Use) -> &[Touched<'a>] {
        let found = match used {
            Use::Path(path) => self.by_path.get(path.as_os_str()),
            Use::Name(name) => self.by_name.get(OsStr::new(name)),
            Use::Glob(glob) => self.by_glob.get(glob.as_str()),
            Use::Target(target) => self.by_target.get(target.as_str()),
            _ => None,
        };
        found.map_or(&[], Vec::as_slice)
    }
}

fn marks<'t>(touched: impl Iterator<Item = &'t Touched<'t>>, count: usize) -> Vec<bool> {
    let mut marks = vec![false; count];
    touched.for_each(|touched| marks[touched.file] = true);
    marks
}

/// The way from a change to a user.
#[derive(Clone)]
struct Way {
    file: usize,
    unbounded: bool,
    chain: Arc<[String]>,
}

/// Walks from the change to the tests, for one choice of device passes.
pub(crate) struct Reach<'a> {
    pub(crate) catalog: &'a Catalog<'a>,
    pub(crate) change: &'a Change<'a>,
    pub(crate) files: &'a Files<'a>,
    pub(crate) impact: Option<&'a Impact<'a>>,
    /// A changed file that alters the build in a way that the graph does not show.
    pub(crate) alters_build: Option<usize>,
}

impl Reach<'_> {
    /// For each test, why it is affected, if it is.
    pub(crate) fn tests(&self) -> Vec<Option<Choice>> {
        let users = &self.catalog.users;
        let mut ways: Vec<Option<Way>> = vec![None; users.len()];
        let mut by_output = FxHashMap::default();
        // What is certain spreads first, so that a chain holds a guess only where it needs one.
        for certain in [true, false] {
            let direct = (0..users.len()).filter(|&user| ways[user].is_none());
            let direct =
                direct.filter_map(|user| Some((user, self.direct(user, certain, &mut by_output)?)));
            let direct = direct.collect();
            self.spread(direct, &mut ways);
        }
        if users.iter().any(|user| user.any_output)
            && let Some(way) = self.to_any_output()
        {
            let unbounded = (0..users.len()).filter(|&user| users[user].any_output);
            self.spread(unbounded.map(|user| (user, way.clone())).collect(), &mut ways);
        }
        ways.truncate(self.catalog.ids.len());
        ways.into_iter().map(|way| way.map(|way| self.choice(way))).collect()
    }

    fn direct(
        &self,
        user: usize,
        certain: bool,
        by_output: &mut FxHashMap<FileId, Option<Way>>,
    ) -> Option<Way> {
        let user = &self.catalog.users[user];
        let mut files = user.files.iter().filter(|(_, is_certain)| *is_certain == certain);
        if let Some(touched) = files.find_map(|(used, _)| self.files.named_by(used).first()) {
            return Some(
                self.way(touched.file, touched.includer.map(|path| self.change.show(path))),
            );
        }
        let impact = self.impact?;
        let mut outputs = user.outputs.iter().filter(|(_, tie)| (*tie != Tie::Guessed) == certain);
        let &(output, _) = outputs.find(|(output, _)| impact.affects(*output))?;
        by_output.entry(output).or_insert_with(|| self.to_output(output)).clone()
    }

    fn spread(&self, mut queue: VecDeque<(usize, Way)>, ways: &mut [Option<Way>]) {
        while let Some((position, way)) = queue.pop_front() {
            let user = &self.catalog.users[position];
            if ways[position].is_some() {
                continue;
            }
            if !user.parents.is_empty() {
                let label = Path::new(user.label);
                let label =
                    if label.is_absolute() { self.change.show(label) } else { user.label.into() };
                let label = Some(label).filter(|label| way.chain.last() != Some(label));
                let onward = Way { chain: way.chain.iter().cloned().chain(label).collect(), ..way };
                queue.extend(user.parents.iter().map(|&parent| (parent, onward.clone())));
            }
            ways[position] = Some(way);
        }
    }

    fn to_output(&self, output: FileId) -> Option<Way> {
        let (file, chain) = self.impact?.chain(output, &|path| self.change.show(path))?;
        Some(self.way(file, chain))
    }

    fn to_any_output(&self) -> Option<Way> {
        let graph = self.catalog.graph;
        // The stamp of a `lint` target is affected by every source, and means nothing.
        let counts = |&output: &FileId| {
            graph.is_some_and(|g| {
                g.role(output) != Some(Role::Stamp) || g.is_built_by_default(output)
            })
        };
        let is_program =
            |&output: &FileId| graph.is_some_and(|g| g.role(output) == Some(Role::Executable));
        let outputs = || self.impact.into_iter().flat_map(Impact::outputs).filter(counts);
        let way = outputs()
            .find(is_program)
            .or_else(|| outputs().next())
            .and_then(|output| self.to_output(output));
        let way = way.or_else(|| Some(self.way(self.alters_build?, None)))?;
        Some(Way { unbounded: true, ..way })
    }

    fn way(&self, file: usize, rest: impl IntoIterator<Item = String>) -> Way {
        let changed = &self.change.files[file];
        let path = self.change.show(&changed.path);
        let first =
            changed.detail.as_ref().map_or(path.clone(), |detail| format!("{path}: {detail}"));
        Way { file, unbounded: false, chain: [first].into_iter().chain(rest).collect() }
    }

    fn choice(&self, way: Way) -> Choice {
        let path = self.change.show(&self.change.files[way.file].path);
        let reason =
            if way.unbounded { Reason::Unbounded { path } } else { Reason::Changed { path } };
        Choice { decision: Decision::Run, reason, chain: way.chain }
    }
}
