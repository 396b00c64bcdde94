//! What each file of a change would select by itself, found for all of them at once.

use rocsift_depgraph::{FileId, Role};

use crate::change::Change;
use crate::reason::Explanation;
use crate::selection::Selection;

/// What a change to one file selects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Extent {
    /// No test.
    Nothing,
    /// The tests that it reaches.
    Some,
    /// Every test.
    Everything,
    /// Whatever the configure step makes of the change.
    Configured,
}

impl Selection<'_> {
    /// For each of the change's files, what it would select if it alone had changed.
    pub fn extents(&self) -> Vec<Extent> {
        let (catalog, change) = (self.catalog, self.change);
        let alters = |outputs: Vec<FileId>| match change.trace {
            Some(trace) => trace.alters(&outputs),
            None => vec![false; change.files.len()],
        };
        let has_unbounded = catalog.unbounded().contains(&true);
        let (mut used, mut loose) = (catalog.outputs_used(catalog.tests()), Vec::new());
        if let Some(graph) = catalog.graph {
            loose = catalog.loose_outputs(&graph.usage(catalog.outputs_known_used()));
            let is_made = |&&file: &&FileId| graph.role(file) != Some(Role::Stamp);
            used.extend(graph.outputs().iter().filter(is_made).filter(|_| has_unbounded));
        }
        let (through_build, through_loose) = (alters(used), alters(loose));
        let named = self.files.named(catalog, change.files.len());

        let extent = |(position, explanation): (usize, &Explanation)| {
            let path = Change::relative(change.project, &change.files[position].path);
            let mut rules = self.rules.user.iter().filter(|rule| !rule.tests.patterns().is_empty());
            match explanation {
                Explanation::Configure => Extent::Configured,
                Explanation::Unexplained { .. } => Extent::Everything,
                _ if through_loose[position] => Extent::Everything,
                _ if through_build[position] || named[position] => Extent::Some,
                _ if rules.any(|rule| rule.paths.is_match(&path)) => Extent::Some,
                _ => Extent::Nothing,
            }
        };
        self.explanations().iter().enumerate().map(extent).collect()
    }
}
