//! All that a scan found, as plain data: queries read it and the cache stores it.
//!
//! Files, folders, header names, search paths and visits are named by their positions here.

use serde::{Deserialize, Serialize};

use crate::disk::{Listing, Real, Stamp};
use crate::lex::Dialect;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Record {
    pub files: Vec<FileRecord>,
    /// Real paths, with the listings of those that were looked into.
    pub folders: Vec<(Vec<u8>, Option<Listing>)>,
    pub names: Vec<Vec<u8>>,
    pub detours: Vec<Detour>,
    pub searches: Vec<Search<u32>>,
    pub visits: Vec<Visit>,
    /// One for each job.
    pub walks: Vec<Walk>,
    /// Sorted.
    pub pending: Vec<Vec<u8>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct FileRecord {
    pub path: Vec<u8>,
    pub stamp: Option<Stamp>,
    /// The digest of its outline, 0 if it could not be read, `None` if no walk tried.
    pub outline: Option<u128>,
}

/// A name that, from one folder, leads through a symlink or `..`, or is absolute.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Detour {
    pub folder: u32,
    pub name: u32,
    pub real: Real,
    /// If there is a file, the real folder in which its own quoted includes are looked for.
    pub beside: Option<Vec<u8>>,
}

#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Search<Folder> {
    pub folders: Vec<Folder>,
    /// The folders before this position serve only quoted names.
    pub first_angled: usize,
    /// More folders for `#embed` and the assembler.
    pub data: Vec<Folder>,
    /// Where the compiler runs.
    pub directory: Folder,
    pub source_folder: Folder,
    /// The symlinks on the way to any of these.
    pub links: Vec<Vec<u8>>,
}

/// One way of reading a file. Most files are read in the same few ways by all units.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Visit {
    /// `NONE` for the command line.
    pub file: u32,
    /// `None` if every byte may matter.
    pub dialect: Option<Dialect>,
    /// In order.
    pub taken: Vec<Taken>,
    pub lookups: Vec<Lookup>,
}

/// A live branch of a conditional.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Taken(u32);

impl Taken {
    pub(crate) fn new(branch: u32, certain: bool) -> Self {
        Self(branch << 1 | u32::from(certain))
    }

    pub(crate) fn branch(self) -> u32 {
        self.0 >> 1
    }

    /// Whether it is taken whenever its condition is reached.
    pub(crate) fn is_certain(self) -> bool {
        self.0 & 1 == 1
    }
}

/// A search for a header. Each id may be `NONE`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Lookup {
    pub name: u32,
    /// The folder that was tried before the search path.
    pub beside: u32,
    pub chain: Chain,
    /// The folder of the search path at which the search ended.
    pub found_in: u32,
    /// The file that was then read.
    pub file: u32,
}

/// How much of the search path a lookup could use.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Chain {
    Nothing,
    Angled,
    Whole,
}

/// What one job read.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Walk {
    pub key: u128,
    pub search: u32,
    pub visits: Vec<u32>,
    pub gaps: Vec<Gap>,
}

/// Something that a walk could not see through.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) enum Gap {
    /// A file that is pending or cannot be read.
    Unread { file: u32 },
    /// A header that the unit needs, and that is nowhere. `beside` is the includer's folder if the
    /// header may appear there, else `NONE`.
    Missing { name: u32, beside: u32 },
    /// The headers of a compiler that did not answer.
    SystemHeaders,
    /// An include in this file whose name is unknown.
    Computed { file: u32 },
    /// Some of the command's flags are unknown.
    Flags,
    /// The conditions were too many to follow, so all branches count.
    Complexity,
}
