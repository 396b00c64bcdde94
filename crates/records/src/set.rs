//! The records of one commit and lane.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::{Digest, Environment, InputIds, Place};

/// A variable that differs in each job would otherwise add a copy of every record each time.
const MOST_SETTINGS_PER_TEST: usize = 12;

/// The records of one commit and lane, and the tables that they share.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Set {
    /// What any of the records depends on.
    pub inputs: Vec<Input>,
    /// Where they were made.
    pub settings: Vec<Setting>,
    /// At most one for each test and setting.
    pub records: Vec<Record>,
}

/// One thing that a test learned of a file.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Input {
    /// The file.
    pub place: Place,
    /// What of it the test depends on.
    pub aspect: Aspect,
    /// `None` where it was not there.
    pub digest: Option<Digest>,
}

/// What of a file a test depends on.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Aspect {
    /// Whether it is a file, a program, a folder or a link, and where a link leads.
    Kind,
    /// That, and its bytes.
    Content,
    /// One function, kernel or other part of it. The parts that a test used stand in place of the
    /// content.
    Part(String),
    /// The names in a folder that match a pattern: `START*END`, or a stem, which matches itself
    /// with any extension. With a `+` before it, the names in the folders below count too.
    Names(String),
    /// Only that the project does not supply it: a test made it.
    Made,
}

/// The machine and the build in which a record was made.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Setting {
    /// The GPUs' targets and models and the driver's version, in words.
    pub hardware: String,
    /// How many GPUs the machine has, or 0 if it was not probed.
    pub gpus: usize,
    /// The inherited variables.
    pub environment: Environment,
    /// The options that the build was configured with.
    pub configuration: Digest,
    /// The commands of the build's steps, if they are known.
    pub commands: Option<Digest>,
    /// The compilers, headers and libraries that the build used, and that are not checked in.
    pub toolchain: InputIds,
}

/// A test, or the part of one that runs in a process of its own.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TestName {
    /// Its suite's name.
    pub suite: String,
    /// The runner's name for it.
    pub name: String,
    /// A suite of a GoogleTest program.
    pub group: Option<String>,
}

/// What is known of the last run of a test.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// The test.
    pub test: TestName,
    /// The placeholder that stands for it on an unbuilt tree.
    pub origin: Option<String>,
    /// Its command, properties and own variables.
    pub definition: Digest,
    /// A position in [`Set::settings`].
    pub setting: usize,
    /// The commit at which it ran.
    pub commit: String,
    /// When it ran, in milliseconds since 1970.
    pub time: u64,
    /// How long it took, in seconds.
    pub seconds: f64,
    /// The latest commit whose build is known to give the programs that it ran. It is empty if
    /// there is none.
    pub checked: String,
    /// How it went.
    pub outcome: Outcome,
}

/// How a recorded run went.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    /// It passed at the first attempt, and we saw all that it used.
    Passed {
        /// Its own inputs, and those of its `writers`.
        inputs: InputIds,
        /// The tests whose files or servers it used, each with its definition.
        writers: Vec<(TestName, Digest)>,
    },
    /// It failed, so no earlier pass may speak for it.
    Failed,
    /// The run proves nothing, for this reason.
    Unknown(String),
}

impl Setting {
    /// Whether both are the same machine and configuration, so that one record replaces the other.
    pub fn is_like(&self, other: &Self) -> bool {
        (&self.hardware, &self.environment, self.configuration)
            == (&other.hardware, &other.environment, other.configuration)
    }
}

impl Record {
    /// What it depends on, if it passed.
    pub fn inputs(&self) -> Option<&InputIds> {
        if let Outcome::Passed { inputs, .. } = &self.outcome { Some(inputs) } else { None }
    }
}

impl Set {
    /// The records by suite and name, and also by the name of their placeholder. Those of one
    /// [`TestName`] are next to each other.
    pub fn by_test(&self) -> FxHashMap<(&str, &str), Vec<&Record>> {
        let mut index = FxHashMap::<_, Vec<&Record>>::default();
        for record in &self.records {
            let origin = record.origin.as_ref().filter(|&origin| *origin != record.test.name);
            for name in [&record.test.name].into_iter().chain(origin) {
                index.entry((&*record.test.suite, name.as_str())).or_default().push(record);
            }
        }
        index.values_mut().for_each(|records| records.sort_by_key(|&record| &record.test));
        index
    }

    /// For each input, whether one of these records or its toolchain has it.
    pub fn used_by<'r>(&self, records: impl Iterator<Item = &'r Record>) -> Vec<bool> {
        let (mut used, mut settings) =
            (vec![false; self.inputs.len()], vec![false; self.settings.len()]);
        for record in records {
            let is_new = !std::mem::replace(&mut settings[record.setting], true);
            let toolchain = is_new.then(|| &self.settings[record.setting].toolchain);
            for run in record.inputs().into_iter().chain(toolchain).flat_map(InputIds::runs) {
                used[run].fill(true);
            }
        }
        used
    }

    /// Adds another set's records. For each test and setting, the latest run is kept; among copies
    /// of that, one that was checked at `commit`.
    pub fn merge(&mut self, mut other: Self, commit: &str) {
        other.lists_mut().for_each(|ids| ids.shift(self.inputs.len()));
        other.records.iter_mut().for_each(|record| record.setting += self.settings.len());
        self.inputs.append(&mut other.inputs);
        self.settings.append(&mut other.settings);
        self.records.append(&mut other.records);
        self.drop_replaced(commit);
    }

    /// Drops the records that a later one replaces, as [`merge`](Self::merge) does.
    pub fn drop_replaced(&mut self, commit: &str) {
        let first_alike = |setting| self.settings.iter().position(|it| it.is_like(setting));
        let kinds: Vec<_> = self.settings.iter().map(first_alike).collect();
        let rank = |it: &Record| (kinds[it.setting], Reverse((it.time, it.checked == commit)));
        self.records.sort_by(|a, b| a.test.cmp(&b.test).then_with(|| rank(a).cmp(&rank(b))));
        self.records.dedup_by(|a, b| a.test == b.test && kinds[a.setting] == kinds[b.setting]);
        let tests = self.records.chunk_by_mut(|a, b| a.test == b.test);
        let kept = tests.flat_map(|records| {
            records.sort_by_key(|record| Reverse(record.time));
            (0..records.len()).map(|rank| rank < MOST_SETTINGS_PER_TEST)
        });
        let mut kept = kept.collect::<Vec<_>>().into_iter();
        self.records.retain(|_| kept.next() == Some(true));
    }

    /// Drops what no record uses, and puts the inputs that are used together next to each other.
    pub(crate) fn compact(&mut self) {
        let mut settings = FxHashMap::default();
        for record in &mut self.records {
            let next = settings.len();
            record.setting = *settings.entry(record.setting).or_insert(next);
        }
        let mut used: Vec<_> = settings.into_iter().map(|(old, new)| (new, old)).collect();
        used.sort_unstable();
        self.settings = used.into_iter().map(|(_, old)| self.settings[old].clone()).collect();

        let inputs = std::mem::take(&mut self.inputs);
        let mut firsts = FxHashMap::default();
        let first: Vec<_> =
            inputs.iter().enumerate().map(|(id, it)| *firsts.entry(it).or_insert(id)).collect();
        // Inputs with the same users have the same count, first user and last user.
        let mut users = vec![(Reverse(0), 0, 0); inputs.len()];
        for (user, ids) in self.lists_mut().enumerate() {
            for id in ids.iter() {
                let (Reverse(count), first_user, _) = users[first[id]];
                let first_user = if count == 0 { user } else { first_user };
                users[first[id]] = (Reverse(count + 1), first_user, user);
            }
        }
        let mut order: Vec<_> = (0..inputs.len()).filter(|&id| users[id].0.0 > 0).collect();
        order.sort_by_key(|&id| (users[id], &inputs[id]));
        let mut positions = vec![0; inputs.len()];
        order.iter().enumerate().for_each(|(position, &id)| positions[id] = position);
        for ids in self.lists_mut() {
            *ids = ids.iter().map(|id| positions[first[id]]).collect();
        }
        self.inputs = order.into_iter().map(|id| inputs[id].clone()).collect();
    }

    pub(crate) fn lists_mut(&mut self) -> impl Iterator<Item = &mut InputIds> {
        let of_records = self.records.iter_mut().filter_map(|record| match &mut record.outcome {
            Outcome::Passed { inputs, .. } => Some(inputs),
            _ => None,
        });
        self.settings.iter_mut().map(|setting| &mut setting.toolchain).chain(of_records)
    }
}
