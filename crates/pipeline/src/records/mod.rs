//! Ties records to a project: reads the nearest set, revises the graph's decisions by it before
//! and after the build, and stores what the tests of this run were seen to use.

mod capture;
mod code;
mod definition;
mod findings;
mod job;
mod plan;
mod reach;
mod revise;
mod save;
mod setting;
mod words;

use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use rocsift_depgraph::FileId;
use rocsift_records::{Aspect, Disk, Pruned, Roots, Set, Setting, Store, StoredSet};
use rocsift_runner::Watcher;
use rocsift_selector::{Hardware, Reason};
use rustc_hash::{FxHashMap, FxHashSet};

use self::code::Code;
pub(crate) use self::plan::revise_plan;
use self::reach::Reach;
pub(crate) use self::revise::{Listing, Spared};
pub(crate) use self::save::Ran;
use crate::analysis::diff::Diff;
use crate::analysis::{Build, project_files};
use crate::lanes::NamedLane;
use crate::project::Project;
use crate::suites::Suites;
use crate::{Error, Observer, Request, RunOptions};

/// Stands for the commit of a project that is in no repository.
const NO_COMMIT: &str = "unversioned";
/// How many commits back a set is looked for.
const MOST_ANCESTORS: usize = 5000;
const DEFAULT_DAYS: f64 = 14.0;

/// What the tests are being decided for.
#[derive(Clone, Copy)]
pub(crate) enum Purpose<'a> {
    Select,
    Run { options: &'a RunOptions, out: &'a Path },
}

/// The records of one lane, for the length of one command.
pub(crate) struct Records {
    store: Store,
    lane: NamedLane,
    setting: Setting,
    disk: Disk,
    code: Code,
    /// Empty if the store has none for this commit's ancestors.
    set: Set,
    /// The commit for whose programs the graph can vouch, and what has changed since.
    since: Option<String>,
    reach: Reach,
    /// The files that are checked in, or about to be.
    supplied: FxHashSet<PathBuf>,
    /// The files that the build is known to use, and that are not checked in.
    toolchain: Vec<PathBuf>,
    /// Where the results go.
    out: Option<PathBuf>,
    /// Why this job adds nothing to the store, if it does not.
    read_only: Option<String>,
    is_run: bool,
    is_shadow: bool,
    built: Built,
    /// The positions of the records that the latest revision found to hold.
    held: Vec<usize>,
}

/// What is known to be up to date.
#[derive(Default)]
struct Built {
    /// The user says so.
    everything: bool,
    outputs: FxHashSet<FileId>,
    /// The tests whose needs were built, by suite and by the name that they have unbuilt.
    families: FxHashSet<(String, String)>,
}

impl Records {
    /// `None` where no store is named, or it cannot be used. Only a wrong address is an error.
    pub(crate) fn open(
        project: &Project<'_>,
        build: Option<&Build>,
        suites: &Suites,
        lane: &NamedLane,
        purpose: Purpose<'_>,
    ) -> Result<Option<Self>, Error> {
        let store = match open_store(project) {
            Some(Ok(store)) if project.request.head.is_none() => store,
            Some(Err(rocsift_records::Error::Address(why))) => return Err(Error::Usage(why)),
            Some(Err(error)) => {
                project.warn(&format!("records are not used: {error}"));
                return Ok(None);
            }
            _ => return Ok(None),
        };
        let (options, out) = match purpose {
            Purpose::Run { options, out } => (Some(options), Some(out.to_owned())),
            Purpose::Select => (None, None),
        };
        let plan = options.and_then(|options| options.plan.clone());
        let ignore: Vec<_> = out.iter().cloned().chain(plan).collect();
        let roots = Roots::new(project.top(), project.build_dir.as_deref());
        let set = read(project, &store, &lane_name(lane)).unwrap_or_else(|error| {
            project.warn(&format!("records are not used: {error}"));
            Set::default()
        });
        let read_only = job::why_read_only(project, &ignore);
        let needs_graph = build.is_none() && options.is_some() && read_only.is_none();
        let own = needs_graph.then(|| setting::graph(project)).flatten();
        let graph = build.map(|build| &build.graph).or(own.as_ref());
        let setting = setting::here(project, graph, lane, &roots);
        let since = most_checked(&set, &setting, suites).filter(|_| !project.request.all);
        let mut reach = Reach::find(project, build, suites, lane, since.as_deref(), &ignore)?;
        let vouched = set.records.iter().filter(|it| Some(&it.checked) == since.as_ref());
        let mut then =
            vouched.map(|it| &set.settings[it.setting]).filter(|it| it.is_like(&setting));
        if then.any(|it| it.commands.zip(setting.commands).is_some_and(|(then, now)| then != now)) {
            reach.outputs.note_other_commands();
        }
        let mut supplied = FxHashSet::from_iter(reach.changed.iter().cloned());
        if project.repository.is_some() {
            supplied.extend(project_files(project, &Diff::default())?);
        }
        let everything = project.request.built || options.is_some_and(|options| options.no_build);
        Ok(Some(Self {
            toolchain: setting::toolchain(project, graph, &roots, &supplied),
            disk: Disk::new(roots, Some(&project.scratch)),
            code: Code::new(project.top(), project.build_dir.as_deref(), lane.targets()),
            read_only,
            is_run: options.is_some(),
            is_shadow: options.is_some_and(|options| options.shadow),
            built: Built { everything, ..Built::default() },
            held: Vec::new(),
            lane: lane.clone(),
            store,
            setting,
            set,
            since,
            reach,
            supplied,
            out,
        }))
    }

    /// What is to watch the tests, if this job writes records.
    pub(crate) fn watcher(&self) -> Option<Watcher> {
        self.writes().then(|| Watcher::with_code(self.code.roots()).unwrap_or_default())
    }

    pub(crate) fn writes(&self) -> bool {
        self.read_only.is_none()
    }

    /// Has the disk leave out of folders what we and the tests have made, and look at them anew.
    fn list_without_leftovers(&mut self, project: &Project<'_>, new: Vec<PathBuf>) {
        let made = self.set.inputs.iter().filter(|input| input.aspect == Aspect::Made);
        let made = made.filter_map(|input| self.disk.roots().path(&input.place)).chain(new);
        let default_out =
            project.build_dir.as_ref().unwrap_or(&project.root).join("rocsift-results");
        let own = self.out.iter().chain(&project.build_dir).cloned().chain([default_out]);
        let paths = made.chain(own).filter(|path| !self.supplied.contains(path)).collect();
        self.disk.list_without(paths);
    }
}

/// Removes the sets that are older than `age`, by default twice as old as a pass is trusted.
pub fn prune_records(
    request: &Request,
    age: Option<Duration>,
    dry_run: bool,
    observer: Observer<'_>,
) -> Result<Pruned, Error> {
    let project = Project::open(request, observer)?;
    let cure = "name a store with --records, or with `records` in rocsift.toml";
    let store = open_store(&project).ok_or_else(|| Error::Usage(cure.into()))?;
    let age = age.map_or(2 * trusted_for(&project), |age| age.as_millis() as u64);
    store.and_then(|store| store.prune(now().saturating_sub(age), dry_run)).map_err(|error| {
        match error {
            rocsift_records::Error::Address(why) => Error::Usage(why),
            error => Error::Machine(error.to_string()),
        }
    })
}

/// Whether a cause says that nothing calls for the test.
pub(crate) fn is_spared(cause: &Reason) -> bool {
    matches!(cause, Reason::Unreached | Reason::OtherArchitecture | Reason::Passed { .. })
}

/// The address of the store, if one is named, and the folder that it may be relative to.
pub(crate) fn address<'p>(project: &'p Project<'_>) -> Option<(&'p str, &'p Path)> {
    let given = project.request.records.as_deref().map(|given| (given, "".as_ref()));
    let configured = project.config.keys.records.as_deref().map(|it| (it, &*project.root));
    given.or(configured).filter(|(address, _)| *address != "none")
}

fn open_store(project: &Project<'_>) -> Option<Result<Store, rocsift_records::Error>> {
    address(project).map(|(address, base)| Store::open(address, base))
}

/// The set of the nearest ancestor that has one.
fn read(project: &Project<'_>, store: &Store, lane: &str) -> Result<Set, rocsift_records::Error> {
    let sets = store.sets(Some(lane))?;
    let by_commit: FxHashMap<_, &StoredSet> = sets.iter().map(|set| (&*set.commit, set)).collect();
    let repository = project.repository.as_ref();
    let ancestors = repository.into_iter().flat_map(|it| it.ancestors()).take(MOST_ANCESTORS);
    let nearest = ancestors.take_while(|_| !sets.is_empty()).find_map(|it| by_commit.get(&*it));
    // Where the history is not known, digests alone decide, and any set will do for those.
    let latest = sets.first().filter(|_| repository.is_none_or(|it| it.is_shallow()));
    nearest.copied().or(latest).map_or(Ok(Set::default()), |stored| store.read(stored))
}

/// The commit at which most of the records that concern this job were last checked.
fn most_checked(set: &Set, here: &Setting, suites: &Suites) -> Option<String> {
    let mut counts = FxHashMap::<_, (usize, usize)>::default();
    for record in set.records.iter().filter(|it| !it.checked.is_empty()) {
        if suites.listed.iter().any(|listed| listed.spec.suite.name == record.test.suite) {
            let (alike, all) = counts.entry(&record.checked).or_default();
            *alike += usize::from(set.settings[record.setting].is_like(here));
            *all += 1;
        }
    }
    counts.into_iter().max_by_key(|&(commit, count)| (count, commit)).map(|(it, _)| it.clone())
}

/// The lane's folder in a store: its processors without their features, which are in the key.
fn lane_name(lane: &NamedLane) -> String {
    let mut processors: Vec<_> =
        lane.targets().iter().map(|it| it.processor().to_owned()).collect();
    processors.sort();
    processors.dedup();
    if processors.is_empty() { "none".into() } else { processors.join("_") }
}

/// Whether the tests would run on a machine of which only the GPU's target is known.
fn is_elsewhere(lane: &NamedLane) -> bool {
    matches!(&lane.lane.hardware, Hardware::Claimed(targets) if !targets.is_empty())
}

/// In milliseconds.
fn trusted_for(project: &Project<'_>) -> u64 {
    let days = project.config.keys.records_days.map_or(DEFAULT_DAYS, |days| days.0);
    (days * 86_400_000.0) as u64
}

/// In milliseconds since 1970.
fn now() -> u64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}
