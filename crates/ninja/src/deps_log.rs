//! `.ninja_deps`: the headers that each output's last build reported.
//!
//! After the header come records, each a 32-bit size whose top bit gives its kind. A path record
//! takes the next id. A dependency record replaces any earlier one for the same output.

use std::fmt;
use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::path::Path;

use crate::Error;
use crate::canonical::canonical_path;
use crate::file::{self, as_path};
use crate::intern::Interner;

const HEADER: [u8; 16] = *b"# ninjadeps\n\x04\0\0\0";
const IS_DEPS: u32 = 1 << 31;
const LARGEST_RECORD: u32 = (1 << 19) - 1;

/// The dependencies that Ninja took from compilers' depfiles.
#[derive(Default)]
pub struct DepsLog {
    paths: Interner<u8>,
    /// By the id of the output.
    records: Vec<Option<Record>>,
    ids: Vec<u32>,
}

struct Record {
    mtime: i64,
    ids: Range<usize>,
}

/// What one output was built from.
#[derive(Clone, Copy)]
pub struct Deps<'a> {
    log: &'a DepsLog,
    record: &'a Record,
}

impl DepsLog {
    /// Reads a log. A missing one is empty. As in Ninja, it ends at the first damaged record.
    pub fn load(path: &Path) -> Result<Self, Error> {
        match file::open_optional(path)? {
            Some(file) => Self::read(BufReader::with_capacity(1 << 16, file), path),
            None => Ok(Self::default()),
        }
    }

    /// Reads a log from memory.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        Self::read(bytes, Path::new(".ninja_deps"))
    }

    /// The latest record of an output, named as in the manifest.
    pub fn get(&self, output: &Path) -> Option<Deps<'_>> {
        self.deps(self.paths.find(&canonical_path(output))?)
    }

    /// Each output with its latest record, including outputs that the manifest no longer has.
    pub fn iter(&self) -> impl Iterator<Item = (&Path, Deps<'_>)> {
        (0..self.path_count() as u32).filter_map(|id| Some((self.path(id), self.deps(id)?)))
    }

    /// The path with this id, which must be below [`Self::path_count`].
    pub fn path(&self, id: u32) -> &Path {
        as_path(self.paths.get(id))
    }

    /// How many paths the log names.
    pub fn path_count(&self) -> usize {
        self.paths.len()
    }

    fn deps(&self, id: u32) -> Option<Deps<'_>> {
        Some(Deps { log: self, record: self.records.get(id as usize)?.as_ref()? })
    }

    fn read(mut source: impl Read, path: &Path) -> Result<Self, Error> {
        let mut fill = |buffer: &mut [u8]| match source.read_exact(buffer) {
            Ok(()) => Ok(true),
            Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => Ok(false),
            Err(cause) => Err(Error::read(path, cause)),
        };
        let mut log = Self::default();
        let (mut header, mut word, mut body) = ([0; HEADER.len()], [0; 4], Vec::new());
        if fill(&mut header)? && header != HEADER {
            return Err(Error::LogFormat { path: path.to_owned() });
        }
        while fill(&mut word)? {
            let word = u32::from_le_bytes(word);
            let size = word & !IS_DEPS;
            if size > LARGEST_RECORD || !size.is_multiple_of(4) {
                break;
            }
            body.resize(size as usize, 0);
            let add = if word & IS_DEPS == 0 { Self::add_path } else { Self::add_deps };
            if !fill(&mut body)? || add(&mut log, &body).is_none() {
                break;
            }
        }
        Ok(log)
    }

    fn add_path(&mut self, body: &[u8]) -> Option<()> {
        let (padded, checksum) = body.split_last_chunk()?;
        let path = &padded[..=padded.iter().rposition(|&byte| byte != 0)?];
        let id = self.paths.len() as u32;
        // Two Ninjas that wrote at once leave a wrong checksum or a repeated path.
        (u32::from_le_bytes(*checksum) == !id && self.paths.intern(path) == id)
            .then(|| self.records.push(None))
    }

    fn add_deps(&mut self, body: &[u8]) -> Option<()> {
        let (output, rest) = body.split_first_chunk()?;
        let (mtime, rest) = rest.split_first_chunk()?;
        let ids = rest.as_chunks().0.iter().map(|id| u32::from_le_bytes(*id));
        if ids.clone().max().is_some_and(|id| id as usize >= self.paths.len()) {
            return None;
        }
        let record = self.records.get_mut(u32::from_le_bytes(*output) as usize)?;
        let start = self.ids.len();
        self.ids.extend(ids);
        *record = Some(Record { mtime: i64::from_le_bytes(*mtime), ids: start..self.ids.len() });
        Some(())
    }
}

impl<'a> Deps<'a> {
    /// The output's time stamp when this was recorded, in nanoseconds since 1970.
    /// Ninja distrusts the record if the output is newer.
    pub fn mtime(self) -> i64 {
        self.record.mtime
    }

    /// The dependencies, as ids for [`DepsLog::path`].
    pub fn ids(self) -> &'a [u32] {
        &self.log.ids[self.record.ids.clone()]
    }

    /// The dependencies. Relative ones start from the build folder.
    pub fn paths(self) -> impl ExactSizeIterator<Item = &'a Path> {
        self.ids().iter().map(|&id| self.log.path(id))
    }
}

impl fmt::Debug for DepsLog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

impl fmt::Debug for Deps<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.paths()).finish()
    }
}
