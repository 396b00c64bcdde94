//! Watches the processes of a run, and tells which test each of them served.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rocsift_inventory::Status;
use rocsift_observe::{Doubt, File, Observer, Trace, TreeId, Watch};

use crate::CasesBySuite;

/// Collects what the tests of one run use. It is cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct Watcher {
    observer: Observer,
    seen: Arc<Mutex<Seen>>,
}

/// All that was seen of one test.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Observed {
    /// The position of its suite.
    pub suite: usize,
    /// Its position in the suite's listing.
    pub test: usize,
    /// The suite of a GoogleTest program, where each has a process of its own.
    pub group: Option<String>,
    /// What the program listed, if its suites have processes of their own and this is none of them.
    pub listing: Option<CasesBySuite>,
    /// What its processes did, and what its runner had done for all tests by then.
    pub traces: Vec<Arc<Trace>>,
    /// The process trees that served it.
    pub trees: Vec<TreeId>,
}

/// The suite, the test and the group of an [`Observed`].
type Unit = (usize, usize, Option<String>);

#[derive(Debug, Default)]
struct Seen {
    units: BTreeMap<Unit, Observed>,
    /// The trees that may do more. A fixture's daemon outlives its test.
    live: Vec<(Unit, Watch)>,
    /// The tests that watching may have made fail, by suite and position. They now run unwatched.
    exempt: BTreeMap<(usize, usize), &'static str>,
}

impl Watcher {
    /// One that also sees which functions run of the programs and modules in these folders.
    pub fn with_code(roots: Vec<PathBuf>) -> io::Result<Self> {
        Ok(Self { observer: Observer::with_code(roots)?, ..Self::default() })
    }

    /// Every file that was touched, and what each test did. Call it after the run.
    pub fn finish(&self) -> (Vec<File>, Vec<Observed>) {
        let mut seen = locked(&self.seen);
        seen.collect(|_| true);
        let mut tests: Vec<_> = std::mem::take(&mut seen.units).into_values().collect();
        // What was done to find a GoogleTest program was done for each of its suites.
        for units in tests.chunk_by_mut(|a, b| (a.suite, a.test) == (b.suite, b.test)) {
            if let [program @ Observed { group: None, .. }, suites @ ..] = units {
                let lookups = program.traces.iter().filter(|trace| trace.code.files.is_empty());
                suites.iter_mut().for_each(|suite| suite.traces.extend(lookups.clone().cloned()));
            }
        }
        (self.observer.files(), tests)
    }
}

impl Seen {
    fn add(&mut self, unit: &Unit, tree: Option<TreeId>, trace: Arc<Trace>) {
        let (suite, test, group) = unit.clone();
        let new = || Observed { suite, test, group, ..Observed::default() };
        let observed = self.units.entry(unit.clone()).or_insert_with(new);
        observed.trees.extend(tree);
        if !observed.traces.iter().any(|known| Arc::ptr_eq(known, &trace)) {
            observed.traces.push(trace);
        }
    }

    fn collect(&mut self, is_due: impl Fn(&Watch) -> bool) {
        let due: Vec<_> = self.live.extract_if(.., |(_, watch)| is_due(watch)).collect();
        for (unit, watch) in due {
            self.add(&unit, Some(watch.id()), watch.take().into());
        }
    }
}

/// Watches the processes of one worker.
#[derive(Debug)]
pub(crate) struct WorkerWatch {
    watcher: Watcher,
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    /// The test that the worker serves now.
    unit: Unit,
    since: Instant,
    /// Whether the latest process was disturbed, so that none of its cases has really failed.
    is_excused: bool,
    /// The processes that were started for it.
    started: Vec<Watch>,
    /// A runner that serves one test after another, and what it has done for all of them.
    resident: Option<Watch>,
    common: Arc<Trace>,
}

impl WorkerWatch {
    pub(crate) fn new(watcher: &Watcher, suite: usize, test: usize) -> Arc<Self> {
        let state = State {
            unit: (suite, test, None),
            since: Instant::now(),
            is_excused: false,
            started: Vec::new(),
            resident: None,
            common: Arc::default(),
        };
        Arc::new(Self { watcher: watcher.clone(), state: state.into() })
    }

    /// The test that the worker serves.
    pub(crate) fn test(&self) -> usize {
        locked(&self.state).unit.1
    }

    /// From now on, what the worker does is this test's.
    pub(crate) fn serve(&self, test: usize) {
        let mut state = locked(&self.state);
        if state.unit.1 != test {
            self.end_test(&mut state);
            state.unit = (state.unit.0, test, None);
        }
    }

    /// From now on, what the worker starts is for this suite of a GoogleTest program, or for none.
    pub(crate) fn serve_group(&self, group: Option<&str>) {
        let mut state = locked(&self.state);
        self.end_test(&mut state);
        state.unit.2 = group.map(str::to_owned);
    }

    /// Notes the cases that the program which is being served has listed.
    pub(crate) fn note_listing(&self, cases: CasesBySuite) {
        let (state, mut seen) = (locked(&self.state), locked(&self.watcher.seen));
        seen.add(&state.unit, None, Arc::clone(&state.common));
        seen.units.entry(state.unit.clone()).and_modify(|it| it.listing = Some(cases));
    }

    /// Starts a process for the test that is being served.
    pub(crate) fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        let mut state = locked(&self.state);
        state.is_excused = false;
        let exemption =
            locked(&self.watcher.seen).exempt.get(&(state.unit.0, state.unit.1)).copied();
        if let Some(why) = exemption {
            locked(&self.watcher.seen).add(&state.unit, None, doubt(why));
            return command.spawn();
        }
        let (child, watch) = self.watcher.observer.spawn(command)?;
        locked(&self.watcher.seen).live.push((state.unit.clone(), watch.clone()));
        state.started.push(watch);
        Ok(child)
    }

    /// Says that the process which was started last is a runner that serves one test after another.
    pub(crate) fn keep_resident(&self) {
        let mut state = locked(&self.state);
        state.resident = state.started.pop();
        if state.resident.is_none() {
            state.common = doubt("its runner was started for a test that cannot be");
        }
        let id = state.resident.as_ref().map(Watch::id);
        locked(&self.watcher.seen).live.retain(|(_, watch)| Some(watch.id()) != id);
    }

    /// Says that what the resident runner has just done counts for every test that follows.
    pub(crate) fn share(&self) {
        let mut state = locked(&self.state);
        let Some(trace) = state.resident.as_ref().map(Watch::take) else { return };
        // Most loads add nothing, and then thousands of tests can share one trace.
        if !(trace.files.is_empty() && trace.lookups.is_empty() && trace.doubt.is_none()) {
            Arc::make_mut(&mut state.common).extend(&trace);
        }
    }

    /// Says that the process which was started last has so far only done what every test needs.
    pub(crate) fn share_start(&self) {
        let mut state = locked(&self.state);
        if let Some(trace) = state.started.last().map(Watch::take) {
            Arc::make_mut(&mut state.common).extend(&trace);
        }
    }

    /// Gives that process to another test, unless the present one has left something running in it.
    pub(crate) fn hand_over(&self, test: usize) -> bool {
        let (mut state, mut seen) = (locked(&self.state), locked(&self.watcher.seen));
        let next = (state.unit.0, test, None);
        let is_exempt = seen.exempt.contains_key(&(next.0, test));
        let Some(watch) = state.started.last().filter(|_| !is_exempt) else { return false };
        let id = watch.id();
        let Some(trace) = watch.start_anew() else { return false };
        seen.add(&state.unit, None, Arc::clone(&state.common));
        seen.add(&state.unit, Some(id), trace.into());
        let renewed = seen.live.iter_mut().filter(|(_, live)| live.id() == watch.id());
        renewed.for_each(|(unit, _)| unit.clone_from(&next));
        (state.unit, state.since, state.is_excused) = (next, Instant::now(), false);
        true
    }

    /// Says that what the resident runner has just done is the present test's alone.
    pub(crate) fn attribute(&self) {
        self.flush(&locked(&self.state));
    }

    /// Says that the tests depend on something that is not watched.
    pub(crate) fn doubt(&self, why: &str) {
        locked(&self.state).common = doubt(why);
    }

    /// Notes the paths that we have looked for in the test's place.
    pub(crate) fn look_for(&self, paths: impl IntoIterator<Item = PathBuf>) {
        let trace = self.watcher.observer.look_for(paths);
        let unit = locked(&self.state).unit.clone();
        locked(&self.watcher.seen).add(&unit, None, trace.into());
    }

    /// Lets the test speak to a socket of ours.
    pub(crate) fn offer(&self, socket: &TcpListener) {
        self.watcher.observer.offer(socket);
    }

    /// Whether watching may be why the test has failed. If so, it runs unwatched from now on.
    pub(crate) fn excuses(&self, failure: Status) -> bool {
        let mut state = locked(&self.state);
        let watches = state.started.iter().chain(&state.resident);
        // A resident runner's delay is that of all its tests, which errs towards running again.
        let delay: Duration = watches.clone().map(Watch::delay).sum();
        let is_slowed = failure == Status::TimedOut && delay * 10 > state.since.elapsed();
        let mut reasons: BTreeSet<_> = watches.filter_map(Watch::take_disturbance).collect();
        reasons.extend(is_slowed.then_some("that makes it too slow for its time limit"));
        let Some(why) = reasons.first() else { return state.is_excused };
        locked(&self.watcher.seen).exempt.insert((state.unit.0, state.unit.1), why);
        state.started.clear();
        state.is_excused = true;
        true
    }

    fn flush(&self, state: &State) {
        let mut seen = locked(&self.watcher.seen);
        seen.add(&state.unit, None, Arc::clone(&state.common));
        if let Some(resident) = &state.resident {
            seen.add(&state.unit, Some(resident.id()), resident.take().into());
        }
        seen.collect(Watch::is_over);
    }

    fn end_test(&self, state: &mut State) {
        self.flush(state);
        state.started.clear();
        state.since = Instant::now();
        state.resident.iter().for_each(|resident| _ = resident.take_disturbance());
    }
}

impl Drop for WorkerWatch {
    fn drop(&mut self) {
        self.flush(&locked(&self.state));
    }
}

fn doubt(why: &str) -> Arc<Trace> {
    let mut trace = Trace::default();
    trace.doubt = Some(Doubt::Unwatched(why.into()));
    trace.into()
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
