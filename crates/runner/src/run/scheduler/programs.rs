//! The scheduler's accounts of the GoogleTest programs that run in batches.

use super::Scheduler;
use crate::run::cases::Cases;
use crate::run::journal::EarlierProgram;
use crate::run::ledger::Emptiness;
use crate::{GoogleTest, TestResult};

impl Scheduler<'_> {
    /// Opens the account of a GoogleTest program. Returns whether the journal had results for it.
    pub(in crate::run) fn open_program(&mut self, job: usize, program: GoogleTest) -> bool {
        let (mut cases, earlier) = (Cases::new(program), self.earlier.remove(&job));
        let is_resumed = earlier.is_some();
        let EarlierProgram { cases: results, processes } = earlier.unwrap_or_default();
        results.into_iter().for_each(|result| cases.record(result));
        processes.into_iter().for_each(|(attempt, trouble)| cases.add_process(attempt, trouble));
        self.progress[job].program = Some(Box::new(cases));
        self.progress[job].most_helpers =
            if self.plan.slots_for_cases(job) > 1 { usize::MAX } else { 0 };
        is_resumed
    }

    pub(in crate::run) fn program(&mut self, job: usize) -> Option<&mut Cases> {
        self.progress[job].program.as_deref_mut()
    }

    /// Closes the account of a program that turned out to run as one test.
    pub(in crate::run) fn forget_program(&mut self, job: usize) {
        self.progress[job].program = None;
    }

    /// Queues the cases that a program has listed in this many seconds.
    pub(in crate::run) fn queue_cases(&mut self, job: usize, names: Vec<String>, seconds: f64) {
        let (plan, has_cases) = (self.plan, !names.is_empty());
        let is_asked = self.program(job).is_some_and(|cases| cases.list(plan, job, names, seconds));
        if has_cases && !is_asked {
            self.ledger.note_empty(job, Emptiness::NoneMatched);
        }
    }

    /// Notes the end of a batch. Returns the program's result if that was its last.
    pub(in crate::run) fn end_batch(&mut self, job: usize) -> Option<TestResult> {
        self.program(job)?.end_batch();
        self.close_program(job)
    }

    pub(super) fn close_program(&mut self, job: usize) -> Option<TestResult> {
        let cases = self.progress[job].program.take_if(|cases| cases.is_over())?;
        if cases.is_spared() {
            self.ledger.note_empty(job, Emptiness::Spared);
        } else if cases.is_empty() && self.ledger.result(job, 0).is_none() {
            self.ledger.note_empty(job, Emptiness::NoneCollected);
        }
        Some(cases.close(self.plan, job, "its process ended before it"))
    }
}
