//! The decision: a pure function from a set, and from what was found of its inputs, to verdicts.

use crate::{Aspect, Digest, Outcome, Record, Set, Setting, TestName};

/// How one input of a set stands now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finding {
    /// No build makes it: it is checked in, or lies outside the project.
    Source {
        /// Whether its digest is another than the recorded one.
        differs: bool,
    },
    /// The build graph makes it.
    Output {
        /// Whether the change since [`Judge::since`] reaches it.
        affected: bool,
        /// `None` until it is built. What lies there before may be stale.
        differs: Option<bool>,
    },
    /// It lies in the project and is not checked in, so a build may write it without saying so.
    Untracked {
        /// Whether its digest is another than the recorded one.
        differs: bool,
    },
    /// There is no telling.
    Unknown,
}

/// Decides on tests.
#[derive(Clone, Debug)]
pub struct Judge<'a> {
    set: &'a Set,
    setting: &'a Setting,
    /// For each of the set's settings, how it compares with `setting`.
    likeness: Vec<Likeness>,
    /// Whether the tests would run on another machine, of which only the GPU's target is known.
    pub is_elsewhere: bool,
    /// The commit from which the findings measure the change.
    pub since: Option<&'a str>,
    /// A pass before this time, in milliseconds since 1970, is not trusted.
    pub oldest: u64,
}

#[derive(Clone, Copy, Debug)]
struct Likeness {
    machine: bool,
    configuration: bool,
    toolchain: bool,
}

/// What is known of one test, apart from its records.
#[derive(Clone, Copy)]
pub struct Question<'q> {
    /// One for each of the set's inputs.
    pub findings: &'q [Finding],
    /// Its definition now, or `None` where that is not known before the build.
    pub definition: Option<Digest>,
    /// Whether a test whose work it used is still defined as it was.
    pub is_defined_as: &'q dyn Fn(&TestName, Digest) -> bool,
    /// Whether it sees more GPUs on a machine that has more.
    pub takes_more_gpus: bool,
    /// Whether all that it needs has been built.
    pub is_built: bool,
    /// Whether building that would run a step of the graph, which may write untracked files too.
    pub rebuilds_outputs: bool,
    /// Whether it would run a command of which nothing is known.
    pub rebuilds_anything: bool,
}

/// What the records say of a test.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict<'a> {
    /// All that it used is as it was when it passed.
    Holds(&'a Record),
    /// They neither spare it nor ask for it, for this reason if there is one.
    Silent(Option<&'a str>),
    /// It would be spared, but this pass is too old.
    Expired(&'a Record),
    /// Only a build can tell. The input is one that the build may change, if one is known.
    Build(&'a Record, Option<usize>),
    /// It must run.
    Run(&'a Record, Cause<'a>),
}

/// Why a record asks for its test.
#[derive(Clone, Debug, PartialEq)]
pub enum Cause<'a> {
    /// The input at this position differs.
    Input(usize),
    /// Its command, properties or own variables differ.
    Definition,
    /// A test whose files it used has changed, or is gone.
    Writer(&'a TestName),
    /// It ran on other hardware.
    Hardware,
    /// It ran with fewer GPUs, and may have skipped what needs more.
    MoreGpus,
    /// The inherited variables differ. These are known to.
    Variables(Vec<&'a str>),
    /// It did not pass.
    Failed,
}

impl<'a> Verdict<'a> {
    /// The record that spoke.
    pub fn record(&self) -> Option<&'a Record> {
        match *self {
            Self::Holds(it) | Self::Expired(it) | Self::Build(it, _) | Self::Run(it, _) => Some(it),
            Self::Silent(_) => None,
        }
    }

    /// Of the verdicts on several parts of a test, the highest speaks for the whole.
    pub fn urgency(&self) -> u8 {
        match self {
            Self::Holds(_) => 0,
            Self::Silent(_) => 1,
            Self::Expired(_) => 2,
            Self::Build(..) => 3,
            Self::Run(..) => 4,
        }
    }
}

impl<'a> Judge<'a> {
    /// A judge for tests that would run in `setting`. Of the findings, only the toolchains' count.
    pub fn new(set: &'a Set, setting: &'a Setting, findings: &[Finding]) -> Self {
        let is_same = |id: usize| {
            matches!(
                findings[id],
                Finding::Source { differs: false } | Finding::Untracked { differs: false }
            )
        };
        let likeness = |then: &Setting| Likeness {
            machine: then.hardware == setting.hardware && then.environment == setting.environment,
            configuration: then.configuration == setting.configuration,
            toolchain: then.toolchain.iter().all(is_same),
        };
        let likeness = set.settings.iter().map(likeness).collect();
        Self { set, setting, likeness, is_elsewhere: false, since: None, oldest: 0 }
    }

    /// Decides on a test from its records, which are one for each setting.
    pub fn decide(&self, records: &[&'a Record], question: Question<'_>) -> Verdict<'a> {
        let records = || records.iter().copied();
        let here = records().filter(|it| self.likeness[it.setting].machine);
        if let Some(record) =
            here.max_by_key(|it| (self.likeness[it.setting].configuration, it.time))
        {
            return self.weigh(record, question);
        }
        let Some(latest) = records().max_by_key(|it| it.time) else { return Verdict::Silent(None) };
        let (now, then) = (self.setting, |record: &Record| &self.set.settings[record.setting]);
        // The other machine may be any of those that still take part.
        let possible = records().filter(|it| {
            self.is_elsewhere
                && [Some(&*latest.checked), self.since, Some("")].contains(&Some(&*it.checked))
                && !now.environment.steers_gpu_unlike(&then(it).environment)
        });
        let worst = possible.map(|it| self.weigh(it, question)).max_by_key(Verdict::urgency);
        worst.unwrap_or_else(|| match &latest.outcome {
            Outcome::Unknown(why) => Verdict::Silent(Some(why)),
            _ if now.hardware != then(latest).hardware && !self.is_elsewhere => {
                Verdict::Run(latest, Cause::Hardware)
            }
            _ => {
                let names = now.environment.differences(&then(latest).environment);
                Verdict::Run(latest, Cause::Variables(names.into_iter().collect()))
            }
        })
    }

    fn weigh(&self, record: &'a Record, question: Question<'_>) -> Verdict<'a> {
        let (inputs, writers) = match &record.outcome {
            Outcome::Passed { inputs, writers } => (inputs, writers),
            Outcome::Failed => return Verdict::Run(record, Cause::Failed),
            Outcome::Unknown(why) => return Verdict::Silent(Some(why)),
        };
        if question.definition.is_some_and(|now| now != record.definition) {
            return Verdict::Run(record, Cause::Definition);
        }
        if question.takes_more_gpus && self.setting.gpus > self.set.settings[record.setting].gpus {
            return Verdict::Run(record, Cause::MoreGpus);
        }
        let is_redefined =
            |(test, was): &&(TestName, Digest)| !(question.is_defined_as)(test, *was);
        if let Some((writer, _)) = writers.iter().find(is_redefined) {
            return Verdict::Run(record, Cause::Writer(writer));
        }
        let like = self.likeness[record.setting];
        let is_vouched_for =
            like.configuration && like.toolchain && Some(&*record.checked) == self.since;
        let may_be_rewritten = |id: usize| {
            let input = &self.set.inputs[id];
            question.rebuilds_outputs
                && input.digest.is_some()
                && matches!(input.aspect, Aspect::Content | Aspect::Part(_))
        };
        let (mut unbuilt, mut is_certain) = (None, true);
        for id in inputs.iter() {
            match question.findings[id] {
                Finding::Source { differs: false } => {}
                // The graph vouches for it, even where builds do not come out the same twice.
                Finding::Output { affected: false, .. } if is_vouched_for => {}
                Finding::Output { differs: Some(false), .. } => {}
                // Building everything to find out would cost more than the graph's answer.
                Finding::Output { differs: None, .. } if !like.configuration => is_certain = false,
                Finding::Output { differs: None, .. } => unbuilt = unbuilt.or(Some(id)),
                Finding::Untracked { differs } if !question.is_built => {
                    unbuilt = unbuilt.or((differs || may_be_rewritten(id)).then_some(id));
                }
                Finding::Untracked { differs: false } => {}
                Finding::Unknown => is_certain = false,
                _ => return Verdict::Run(record, Cause::Input(id)),
            }
        }
        if unbuilt.is_some() || question.rebuilds_anything && !question.is_built {
            Verdict::Build(record, unbuilt)
        } else if !is_certain {
            Verdict::Silent(None)
        } else if record.time < self.oldest {
            Verdict::Expired(record)
        } else {
            Verdict::Holds(record)
        }
    }
}
