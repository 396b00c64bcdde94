//! What units may read beyond what the scan could see.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::escapes::{self, Escapes};
use super::{Passes, Scan};
use crate::bytes::{self, text};
use crate::record::Gap;
use crate::table::NONE;

/// Warnings beyond this many are only counted.
const MAX_WARNINGS: usize = 10;

/// The walks that have gaps, by what they may read.
#[derive(Default)]
pub(super) struct Reach {
    /// Those that may read any file.
    anywhere: Vec<u32>,
    /// Those that may read any file below a folder.
    below: FxHashMap<Vec<u8>, Vec<u32>>,
    /// All that are in `below`.
    open: Vec<u32>,
    escapes: OnceLock<Escapes>,
}

impl Reach {
    fn mark_above(&self, entry: &[u8], marks: &mut [bool]) {
        let walks =
            bytes::path(entry).ancestors().filter_map(|folder| self.below.get(bytes::of(folder)));
        walks.flatten().for_each(|&walk| marks[walk as usize] = true);
    }
}

impl Scan {
    /// The units that might read `path` in a way that the scan cannot see.
    ///
    /// A pending, unreadable or missing file may include anything below the unit's search path or
    /// beside itself. An include whose name is unknown may read any file at all.
    pub fn possible_readers(&self, path: &Path, passes: Passes<'_>) -> Vec<usize> {
        let reach = self.reach.get_or_init(|| self.reach());
        let entry = self.entry(path);
        let mut marks = vec![false; self.jobs.len()];
        reach.anywhere.iter().for_each(|&walk| marks[walk as usize] = true);
        reach.mark_above(&entry, &mut marks);
        let is_settled = reach.open.iter().all(|&walk| marks[walk as usize]);
        if !is_settled && escapes::is_header(&entry) && !self.layout.is_pending(&entry) {
            let escapes = reach.escapes.get_or_init(|| Escapes::find(self, reach.below.keys()));
            escapes.origins(&entry).iter().for_each(|origin| reach.mark_above(origin, &mut marks));
        }
        self.units_of(&marks, passes)
    }

    /// The units that read a pending file. Generating those first narrows the answers.
    pub fn pending_units(&self) -> Vec<usize> {
        self.units_with_gap(|gap| matches!(*gap, Gap::Unread { file } if self.is_pending(file)))
    }

    /// The units that include a header which is nowhere, and which no step says that it makes.
    pub fn units_missing_a_header(&self) -> Vec<usize> {
        self.units_with_gap(|gap| matches!(gap, Gap::Missing { .. }))
    }

    /// The units that include or embed a file whose name is not known.
    pub fn units_computing_a_name(&self) -> Vec<usize> {
        self.units_with_gap(|gap| matches!(gap, Gap::Computed { .. }))
    }

    fn units_with_gap(&self, is_wanted: impl Fn(&Gap) -> bool) -> Vec<usize> {
        let marks = self.record.walks.iter().map(|walk| walk.gaps.iter().any(&is_wanted));
        self.units_of(&Vec::from_iter(marks), &|_| true)
    }

    fn is_pending(&self, file: u32) -> bool {
        self.layout.is_pending(&self.record.files[file as usize].path)
    }

    fn reach(&self) -> Reach {
        let mut reach = Reach::default();
        for (walk, id) in self.record.walks.iter().zip(0..) {
            let search = &self.record.searches[walk.search as usize];
            let mut folders: Vec<&[u8]> = Vec::new();
            for gap in &walk.gaps {
                match *gap {
                    Gap::Unread { file } => {
                        folders.push(bytes::parent(&self.record.files[file as usize].path))
                    }
                    Gap::Missing { beside, .. } if beside != NONE => {
                        folders.push(&self.record.folders[beside as usize].0)
                    }
                    Gap::Computed { .. } | Gap::Flags => reach.anywhere.push(id),
                    Gap::Missing { .. } | Gap::SystemHeaders | Gap::Complexity => {}
                }
            }
            if walk.gaps.iter().any(|gap| {
                matches!(gap, Gap::Unread { .. } | Gap::Missing { .. } | Gap::SystemHeaders)
            }) {
                reach.open.push(id);
                let searched = search.folders.iter().chain(&search.data);
                folders.extend(searched.map(|&folder| &self.record.folders[folder as usize].0[..]));
            }
            for folder in folders {
                match reach.below.get_mut(folder) {
                    Some(walks) if walks.last() == Some(&id) => {}
                    Some(walks) => walks.push(id),
                    None => drop(reach.below.insert(folder.to_vec(), vec![id])),
                }
            }
        }
        reach
    }

    pub(super) fn gap_warnings(&self) -> Vec<String> {
        let mut units = FxHashMap::<Gap, Vec<usize>>::default();
        for (walk, job) in self.record.walks.iter().zip(&self.jobs) {
            walk.gaps.iter().for_each(|&gap| units.entry(gap).or_default().push(job.unit));
        }
        let mut described = BTreeMap::<String, Vec<usize>>::new();
        for (gap, units) in units {
            if let Some(problem) = self.describe(gap) {
                described.entry(problem).or_default().extend(units);
            }
        }
        let mut warnings = Vec::new();
        for (problem, mut units) in described {
            units.sort_unstable();
            units.dedup();
            let source = self.jobs[self.walks_of(units[0]).start].compile.source.display();
            warnings.push(match units.len() {
                1 => format!("{source}: {problem}"),
                count => format!("{source} and {} more: {problem}", count - 1),
            });
        }
        if warnings.len() > MAX_WARNINGS + 1 {
            let more = warnings.drain(MAX_WARNINGS..).count();
            warnings.push(format!("{more} more includes could not be followed"));
        }
        warnings
    }

    fn describe(&self, gap: Gap) -> Option<String> {
        Some(match gap {
            Gap::Unread { file } if self.is_pending(file) => return None,
            Gap::Unread { file } => format!(
                "cannot read {}, so anything on the include path counts as included",
                self.path_of(file).display()
            ),
            Gap::Missing { name, .. } => format!(
                "cannot find `{}`, so anything on the include path counts as included; if the build \
                 generates it, declare it as an output or byproduct",
                text(&self.record.names[name as usize])
            ),
            Gap::Computed { file } => format!(
                "cannot tell what a computed include in {} names, so any file counts as included",
                self.path_of(file).display()
            ),
            // The warning about the compiler says it.
            Gap::SystemHeaders => return None,
            Gap::Flags => {
                "the command has flags that cannot be known or followed (a shell variable, a \
                missing response file, -I-, -fmodules), so any file counts as included"
                    .into()
            }
            Gap::Complexity => {
                "the includes are too deep or tangled to follow, so every branch counts".into()
            }
        })
    }
}
