//! Which of a file's readers see an edit to it.
//!
//! Each edit is judged with all other files as they are now. That holds for many edits at once:
//! the first point at which the old and the new tree would differ lies in one edited file, and up
//! to that point the macros are those of the new tree.

use std::ops::Range;
use std::path::Path;
use std::sync::OnceLock;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Passes, Scan};
use crate::lex::{Dialect, LiveText, Outline};
use crate::record::Visit;
use crate::symbols::Symbols;
use crate::tree::Tree;
use crate::{disk, walk};

/// The two versions of a file, in one dialect.
struct Versions {
    old: LiveText,
    new: LiveText,
    same_branches: bool,
    /// The branches of the new text that certainly changed.
    changed: FxHashSet<u32>,
    old_outline: OnceLock<Outline>,
}

impl Scan {
    /// The readers of a modified file whose live text differs between `old` and the file on disk.
    ///
    /// Comments, layout and branches that are dead in every counted pass spare a unit. Live text
    /// that moved to another line counts if `lines_matter`. A unit that embeds the file, or whose
    /// output keeps comments, always counts.
    pub fn edit_readers(
        &self,
        path: &Path,
        old: &[u8],
        lines_matter: bool,
        passes: Passes<'_>,
    ) -> Vec<usize> {
        let Some((file, new)) = self.scanned_text(path) else { return self.readers(path, passes) };
        let mut versions = FxHashMap::default();
        let (mut marks, mut unsure) = (vec![false; self.jobs.len()], Vec::new());
        for &id in self.index.visits_to(file) {
            let visit = &self.record.visits[id as usize];
            let walks = self.index.walks_with(&self.record, id).iter().map(|&walk| walk as usize);
            let differs = visit.dialect.map_or(Some(true), |dialect| {
                versions
                    .entry(dialect)
                    .or_insert_with(|| Versions::new(old, &new, dialect, lines_matter))
                    .differ(visit)
            });
            match differs {
                Some(differs) => walks.for_each(|walk| marks[walk] |= differs),
                None => unsure.extend(walks),
            }
        }
        unsure.sort_unstable();
        unsure.dedup();
        unsure.retain(|&walk| !marks[walk] && self.counts(walk, passes));
        for (walk, differs) in unsure.iter().zip(self.walk_both(&unsure, file, old, &versions)) {
            marks[*walk] = differs;
        }
        self.units_of(&marks, passes)
    }

    /// The [`Scan::possible_readers`] of a modified file, or none if only its comments and layout
    /// changed. Which branches they would take cannot be known.
    pub fn possible_edit_readers(
        &self,
        path: &Path,
        old: &[u8],
        lines_matter: bool,
        passes: Passes<'_>,
    ) -> Vec<usize> {
        let mut units = self.possible_readers(path, passes);
        let Some((_, new)) = disk::read(path).filter(|_| !units.is_empty() && !path.is_symlink())
        else {
            return units;
        };
        let mut cosmetic = FxHashMap::default();
        units.retain(|&unit| {
            let job = &self.jobs[self.walks_of(unit).start];
            let text = |bytes| LiveText::new(bytes, job.dialect(), lines_matter);
            job.is_verbatim()
                || !*cosmetic
                    .entry(job.dialect())
                    .or_insert_with(|| text(old).reads_like(&text(&new)))
        });
        units
    }

    /// The lines of a file that no unit compiles, in any pass.
    pub fn dead_lines(&self, path: &Path) -> Vec<Range<usize>> {
        let Some((file, text)) = self.scanned_text(path) else { return Vec::new() };
        let visits = self.index.visits_to(file).iter().map(|&id| &self.record.visits[id as usize]);
        let dialects: Option<FxHashSet<_>> = visits.clone().map(|visit| visit.dialect).collect();
        let live = visits.flat_map(|visit| &visit.taken).map(|taken| taken.branch()).collect();
        let dead = |dialect| LiveText::dead_lines(&text, dialect, &live);
        let readings: FxHashSet<_> = dialects.into_iter().flatten().map(dead).collect();
        // Dialects that disagree on where the branches are also number them differently.
        if readings.len() == 1 { readings.into_iter().flatten().collect() } else { Vec::new() }
    }

    /// The file's id and text, if it still has the directives that were scanned.
    fn scanned_text(&self, path: &Path) -> Option<(u32, Vec<u8>)> {
        let file = self.index.file(&self.entry(path)).filter(|_| !path.is_symlink())?;
        let scanned = self.record.files[file as usize].outline?;
        let (_, text) = disk::read(path)?;
        (Outline::new(&text, Dialect::USUAL, &Symbols::default()).digest == scanned)
            .then_some((file, text))
    }

    /// Walks each job with either version of the file, and tells whether it sees a difference.
    fn walk_both(
        &self,
        walks: &[usize],
        file: u32,
        old: &[u8],
        versions: &FxHashMap<Dialect, Versions>,
    ) -> Vec<bool> {
        if walks.is_empty() {
            return Vec::new();
        }
        let tree = self.tree.get_or_init(|| Tree::new(self.layout.clone(), &self.record));
        let jobs: Vec<_> = walks.iter().map(|&walk| &self.jobs[walk]).collect();
        let traces = walk::for_each(tree, &jobs, |walker, job| {
            let dialect = job.dialect();
            let outline = versions[&dialect]
                .old_outline
                .get_or_init(|| Outline::new(old, dialect, &tree.symbols));
            Some((dialect, walker.trace(job, file, Some(outline))?, walker.trace(job, file, None)?))
        });
        let mut verdicts = FxHashMap::default();
        let mut differ = |(dialect, old, new): (Dialect, Vec<u32>, Vec<u32>)| {
            let judge = |pair: &(u32, u32)| {
                versions[&dialect].visits_differ(tree.visits.key(pair.0), tree.visits.key(pair.1))
            };
            old.len() != new.len()
                || old
                    .into_iter()
                    .zip(new)
                    .any(|pair| *verdicts.entry(pair).or_insert_with_key(judge))
        };
        traces.into_iter().map(|trace| trace.is_none_or(&mut differ)).collect()
    }
}

impl Versions {
    fn new(old: &[u8], new: &[u8], dialect: Dialect, lines_matter: bool) -> Self {
        let (old, new) =
            (LiveText::new(old, dialect, lines_matter), LiveText::new(new, dialect, lines_matter));
        let same_branches = old.branches_like(&new);
        let changed =
            if same_branches { FxHashSet::default() } else { new.branches_new_since(&old) };
        Self { old, new, same_branches, changed, old_outline: OnceLock::new() }
    }

    /// `None` if only a walk with the old text can tell.
    fn differ(&self, visit: &Visit) -> Option<bool> {
        if self.old.malformed || self.new.malformed {
            Some(true)
        } else if self.same_branches {
            Some(self.visits_differ(visit, visit))
        } else {
            let mut live = visit.taken.iter().map(|taken| taken.branch()).chain([0]);
            live.any(|branch| self.changed.contains(&branch)).then_some(true)
        }
    }

    /// An old condition may have asked about a header that has since come or gone, so the lookups
    /// must agree too.
    fn visits_differ(&self, old: &Visit, new: &Visit) -> bool {
        old.dialect.is_none()
            || old.lookups != new.lookups
            || self.old.digest(&old.taken) != self.new.digest(&new.taken)
    }
}
