//! The difference of two snapshots.

use std::path::PathBuf;

use rocsift_syntax::text;

use super::{Place, Snapshot};

/// All that differs between the base's build and today's, sorted. Paths are absolute, and today's.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Difference {
    /// One entry for each output of a step that is new, changed or removed.
    pub steps: Vec<StepChange>,
    /// Files written at configure time.
    pub files: Vec<FileChange>,
    /// ctest's tests that are new or changed. A program that lists its own tests has the name of
    /// its placeholder here, and its step is in `steps` too.
    pub tests: Vec<TestChange>,
    /// What the base's steps did, and today's do not.
    pub dropped: Dropped,
    /// The GPU targets that the base compiled for, and today's build does not.
    pub dropped_targets: Vec<String>,
}

/// What an earlier build did and today's does not. A fresh tree may lack the results.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Dropped {
    /// The files and targets that a step needed or waited for.
    pub needs: Vec<PathBuf>,
    /// The source and the destination of each file or folder that a step copied or linked.
    pub copies: Vec<(PathBuf, PathBuf)>,
    /// The outputs of the steps whose command has lost a word.
    pub commands: Vec<PathBuf>,
    /// The folders that the configure step made and left empty.
    pub folders: Vec<PathBuf>,
}

impl Dropped {
    /// Adds those of another earlier build.
    pub fn extend(&mut self, more: Self) {
        self.needs.extend(more.needs);
        self.copies.extend(more.copies);
        self.commands.extend(more.commands);
        self.folders.extend(more.folders);
    }
}

/// What happened to a step or a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DifferenceKind {
    /// Only today's build has it.
    New,
    /// Both builds have it.
    Changed,
    /// Only the base's build has it.
    Removed,
}

/// A step whose command or inputs differ.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct StepChange {
    /// What the step writes, or a phony target's name in the build tree.
    pub output: PathBuf,
    /// Whether it is new, changed or removed.
    pub change: DifferenceKind,
    /// Whether it only names a group of other targets, and so matters only to what names it.
    pub phony: bool,
    /// The difference in words.
    pub detail: String,
}

/// A file that the configure step writes differently.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct FileChange {
    /// In the build tree or in the source tree.
    pub path: PathBuf,
    /// Whether it is new, changed or removed.
    pub change: DifferenceKind,
    /// Whether it describes the project to `find_package` or `pkg-config`. No program opens such
    /// a file unasked, so it matters only to what names it or its folder.
    pub packaging: bool,
    /// The difference in words.
    pub detail: String,
}

/// A test whose command or properties differ.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct TestChange {
    /// ctest's name for it.
    pub name: String,
    /// The difference in words.
    pub detail: String,
}

impl Difference {
    /// Whether the two builds are the same in all that can matter.
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty() && self.files.is_empty() && self.tests.is_empty()
    }
}

impl Snapshot {
    /// What this snapshot's steps did, and `today`'s do not, with the paths of the tree at `place`.
    pub(crate) fn dropped(&self, today: &Self, place: &Place) -> Dropped {
        let (needs, copies) =
            (self.steps.dropped_needs(&today.steps), self.steps.dropped_copies(&today.steps));
        Dropped {
            needs: needs.into_iter().map(|name| place.path(name)).collect(),
            copies: copies.map(|(source, copy)| (place.path(source), place.path(copy))).collect(),
            commands: self.steps.dropped_commands(&today.steps).map(|it| place.path(it)).collect(),
            folders: self
                .empty_folders
                .difference(&today.empty_folders)
                .map(|it| place.path(it))
                .collect(),
        }
    }

    /// What changed from this snapshot, the base's, to `today`'s.
    ///
    /// `today`'s tree must still exist: a file that only the base lists is looked up there.
    pub fn compare(&self, today: &Self) -> Difference {
        let place = &today.place;
        let folders = self.empty_folders.iter().map(|name| place.path(name));
        let gone = folders.filter(|folder| !folder.exists());
        let gone: Vec<_> = gone.map(|folder| place.portable(&text::of(folder))).collect();
        let mut steps = self.steps.compare(&today.steps, place, &gone);
        steps.extend(self.tests.compare_discoveries(&today.tests, place));
        steps.sort();
        steps.dedup_by(|a, b| a.output == b.output);

        // What a removed step once built is still on and no work of the configure step.
        let was_built = |path| {
            let found = steps.binary_search_by(|step| step.output.cmp(&path));
            found.is_ok_and(|at| steps[at].change == DifferenceKind::Removed && !steps[at].phony)
        };
        let mut files = self.files.compare(&today.files, place);
        files.retain(|file| file.change != DifferenceKind::New || !was_built(file.path.clone()));
        files.extend(self.tests.compare_install_rules(&today.tests, place));
        files.sort();

        let mut tests = self.tests.compare(&today.tests, place, &gone);
        tests.sort();
        tests.dedup_by(|a, b| a.name == b.name);
        let (then, now) = (self.steps.gpu_targets(), today.steps.gpu_targets());
        let dropped_targets = then.difference(&now).map(|&target| target.into()).collect();
        let dropped = self.dropped(today, place);
        Difference { steps, files, tests, dropped, dropped_targets }
    }
}
