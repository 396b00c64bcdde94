//! Turns what tests were seen to do into their inputs.
//!
//! What a test made is no input. A test that read what another one made, or spoke to its server,
//! takes over that one's inputs: a warm JIT cache would otherwise hide the compiler.

mod origins;
mod table;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rocsift_observe::{FileId, Touch, Trace};
use rocsift_records::{Aspect, Disk, Record, Root, Set};
use rocsift_runner::Observed;
use rustc_hash::{FxHashMap, FxHashSet};

use self::origins::Origin;
pub(super) use self::origins::Origins;
pub(super) use self::table::Table;
use super::code::{Code, Rows};

/// So many tests are worked out in parallel. Their programs must all stay taken apart meanwhile.
const TESTS_AT_ONCE: usize = 16;

/// What one test depends on.
pub(super) struct Captured<'a> {
    /// Positions in the [`Table`].
    pub(super) inputs: Vec<usize>,
    /// The other tests of this run whose work it used.
    pub(super) writers: BTreeSet<usize>,
    /// The records of earlier runs whose files it used.
    pub(super) earlier: Vec<&'a Record>,
}

/// What one test did, with the others whose work it used.
pub(super) struct Usage {
    trace: Trace,
    writers: BTreeSet<usize>,
    parts: FxHashMap<PathBuf, Rows>,
}

/// All that was seen in one run.
pub(super) struct Capture<'a> {
    disk: &'a Disk,
    code: &'a Code,
    set: &'a Set,
    tests: &'a [Observed],
    origins: &'a Origins<'a>,
    /// For each test, those whose work it used itself.
    sources: Vec<BTreeSet<usize>>,
    temporary: PathBuf,
}

impl<'a> Capture<'a> {
    /// `setups` gives the positions of the tests that set up a test's fixtures.
    pub(super) fn new(
        (disk, code): (&'a Disk, &'a Code),
        set: &'a Set,
        tests: &'a [Observed],
        origins: &'a Origins<'a>,
        setups: impl Fn(&Observed) -> Vec<usize>,
    ) -> Self {
        let trees =
            tests.iter().enumerate().flat_map(|(at, it)| it.trees.iter().map(move |id| (id, at)));
        let owners: FxHashMap<_, _> = trees.collect();
        let sources = |test: &Observed| {
            let mut sources = BTreeSet::from_iter(setups(test));
            for trace in &test.traces {
                sources.extend(trace.servers.iter().filter_map(|tree| owners.get(tree)));
                sources.extend(trace.files.iter().flat_map(|(&id, &it)| origins.writers(id, it)));
            }
            sources
        };
        let temporary = std::env::temp_dir().canonicalize().unwrap_or_default();
        Self {
            disk,
            code,
            set,
            tests,
            origins,
            sources: tests.iter().map(sources).collect(),
            temporary,
        }
    }

    /// Each test with what it used, or with why that cannot be known. `suite_of` gives the one
    /// GoogleTest suite that a test ran, if it ran just one.
    pub(super) fn usages(
        &self,
        suite_of: impl Fn(&Observed) -> Option<String>,
    ) -> impl Iterator<Item = (&'a Observed, Result<Usage, String>)> {
        self.tests.chunks(TESTS_AT_ONCE).enumerate().flat_map(move |(chunk, tests)| {
            self.code.read_ahead(tests.iter().flat_map(|it| &it.traces).map(|trace| &**trace));
            let suites: Vec<_> = tests.iter().map(&suite_of).collect();
            let usage = |(at, suite): (usize, Option<String>)| {
                self.usage(chunk * TESTS_AT_ONCE + at, suite.as_deref())
            };
            tests.iter().zip(suites.into_par_iter().enumerate().map(usage).collect::<Vec<_>>())
        })
    }

    fn usage(&self, test: usize, suite: Option<&str>) -> Result<Usage, String> {
        let (mut writers, mut pending) = (BTreeSet::from([test]), vec![test]);
        while let Some(next) = pending.pop() {
            pending.extend(self.sources[next].iter().filter(|&&source| writers.insert(source)));
        }
        let mut trace = Trace::default();
        writers.iter().flat_map(|&it| &self.tests[it].traces).for_each(|it| trace.extend(it));
        writers.remove(&test);
        if let Some(doubt) = &trace.doubt {
            return Err(doubt.to_string());
        }

        // Another suite whose work it used may have needed any of the registration.
        let ran_own_code =
            |&writer: &usize| self.tests[writer].traces.iter().any(|it| !it.code.files.is_empty());
        let suite = suite.filter(|_| !writers.iter().any(ran_own_code));
        let parts = self.code.split(self.disk, self.origins.files(), &trace, suite);
        Ok(Usage { trace, writers, parts })
    }

    /// The inputs of a test, or why they cannot be known.
    pub(super) fn inputs(&self, usage: Usage, table: &mut Table) -> Result<Captured<'a>, String> {
        let Usage { trace, writers, mut parts } = usage;
        let mut captured = Captured { inputs: Vec::new(), writers, earlier: Vec::new() };
        let mut inherited = FxHashSet::default();
        for (&file, &touch) in &trace.files {
            let path = self.origins.path(file);
            let aspects = self.aspects(file, touch, &trace)?;
            match parts.remove(path).filter(|_| aspects == [Aspect::Content]) {
                Some(rows) => {
                    captured.inputs.extend(rows.into_iter().map(|it| table.add_measured(path, it)))
                }
                None => captured.inputs.extend(aspects.into_iter().map(|it| table.add(path, it))),
            }
            let earlier = self.origins.earlier(file, touch).filter(|&at| inherited.insert(at));
            captured.earlier.extend(earlier.map(|at| &self.set.records[at]));
        }
        for (folder, pattern) in &trace.lookups {
            if !matches!(self.origins.of(*folder), Origin::Ignored | Origin::Passing) {
                let names = Aspect::Names(pattern.to_string());
                captured.inputs.push(table.add(self.origins.path(*folder), names));
            }
        }
        for id in captured.earlier.iter().filter_map(|it| it.inputs()).flat_map(|ids| ids.iter()) {
            captured.inputs.extend(table.add_again(&self.set.inputs[id], self.disk.roots()));
        }
        Ok(captured)
    }

    /// What of a file a test depends on.
    fn aspects(&self, file: FileId, touch: Touch, trace: &Trace) -> Result<Vec<Aspect>, String> {
        let path = self.origins.path(file);
        let is_used = touch.measured || touch.reads > 0;
        let mut aspects = match self.origins.of(file) {
            Origin::Ignored => return Ok(Vec::new()),
            Origin::Unstable(why) => return Err(why.clone()),
            // Had the project supplied it, the test would have used that one.
            Origin::Passing if is_used && self.disk.roots().place(path).root != Root::Machine => {
                return Ok(vec![Aspect::Made]);
            }
            Origin::Passing => return Ok(Vec::new()),
            Origin::Made | Origin::MadeEarlier(_) => vec![Aspect::Made],
            Origin::Special if touch.reads > 0 || touch.written => {
                return Err(format!("it uses {}, which is no regular file", path.display()));
            }
            // Where the checkout and the temporary files lie differs from job to job.
            Origin::Folder
                if self.disk.roots().is_above(path) || self.temporary.starts_with(path) =>
            {
                Vec::new()
            }
            Origin::File | Origin::Rewritten(_) if Disk::is_library_index(path) => {
                self.libraries(trace)
            }
            // A write that changed nothing has failed, so the test may have read the file after it.
            Origin::File | Origin::Rewritten(_) if is_used || touch.replaced => {
                vec![Aspect::Content]
            }
            _ => vec![Aspect::Kind],
        };
        aspects.extend(touch.listed.then(|| Aspect::Names("*".into())));
        Ok(aspects)
    }

    /// The dynamic loader asks its index only for the libraries that it then opens or misses.
    fn libraries(&self, trace: &Trace) -> Vec<Aspect> {
        let paths = trace.files.keys().map(|&file| self.origins.path(file));
        let names: BTreeSet<_> =
            paths.filter_map(Path::file_name).map(|it| it.to_string_lossy()).collect();
        if names.iter().any(|name| name.starts_with("ldconfig")) {
            return vec![Aspect::Content];
        }
        let libraries = names.into_iter().filter(|name| name.contains(".so"));
        libraries.map(|name| Aspect::Names(name.into())).collect()
    }
}
