//! The map from files to executables, as one bit for each pair.

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashSet;

/// Which executables each file feeds.
#[derive(Clone, Debug)]
pub struct DependencyMap {
    pub(crate) origin: Origin,
    /// Sorted.
    pub(crate) executables: Vec<String>,
    /// Each file, with the positions of its executables.
    pub(crate) rows: Vec<(String, FixedBitSet)>,
}

/// What made a map. This says what its file names are relative to.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Origin {
    /// `parse`. Names are relative to the monorepo's project, or else to the workspace root.
    Parse {
        /// The `NAME` of `projects/NAME`.
        project: Option<String>,
    },
    /// `cmake-parse`. Names are relative to the workspace root.
    Prebuild {
        /// That root, as it was typed.
        workspace_root: String,
    },
}

impl DependencyMap {
    /// A map of these files, each with the positions in `executables` of those that it feeds.
    ///
    /// # Panics
    ///
    /// If a position is out of range.
    pub fn new<P: IntoIterator<Item = usize>>(
        origin: Origin,
        executables: Vec<String>,
        files: impl IntoIterator<Item = (String, P)>,
    ) -> Self {
        let mut sorted = executables.clone();
        sorted.sort_unstable();
        sorted.dedup();
        let ranks = executables.iter().map(|name| sorted.partition_point(|other| other < name));
        let ranks: Vec<_> = ranks.collect();
        let row = |(file, positions): (String, P)| {
            let mut bits = FixedBitSet::with_capacity(sorted.len());
            positions.into_iter().for_each(|position| bits.insert(ranks[position]));
            (file, bits)
        };
        let rows = files.into_iter().map(row).collect();
        Self { origin, executables: sorted, rows }
    }

    /// What made it.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// Every executable, sorted. The names are relative to the build tree.
    pub fn executables(&self) -> &[String] {
        &self.executables
    }

    /// Each file in the map's order, with its executables sorted.
    pub fn entries(&self) -> impl ExactSizeIterator<Item = (&str, impl Iterator<Item = &str>)> {
        self.rows.iter().map(|(file, bits)| (file.as_str(), self.names(bits)))
    }

    /// Whether it ties no file to an executable.
    pub fn is_empty(&self) -> bool {
        self.rows.iter().all(|(_, bits)| bits.is_clear())
    }

    /// The executables that any of these files feeds, sorted. Names must match exactly.
    pub fn affected_by<'a>(&self, files: impl IntoIterator<Item = &'a str>) -> Vec<&str> {
        let files: FxHashSet<_> = files.into_iter().collect();
        let mut affected = FixedBitSet::with_capacity(self.executables.len());
        for (_, bits) in self.rows.iter().filter(|(file, _)| files.contains(file.as_str())) {
            affected.union_with(bits);
        }
        affected.ones().map(|position| self.executables[position].as_str()).collect()
    }

    fn names<'a>(&'a self, bits: &'a FixedBitSet) -> impl Iterator<Item = &'a str> {
        bits.ones().map(|position| self.executables[position].as_str())
    }
}
