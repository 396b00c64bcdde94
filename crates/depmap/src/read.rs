//! Reads a map of any generation, as a stream: the file can be hundreds of megabytes.

use std::fmt;
use std::io::{self, BufReader, Read};
use std::path::Path;

use fixedbitset::FixedBitSet;
use indexmap::IndexSet;
use rocsift_pipeline::Error;
use rustc_hash::FxBuildHasher;
use serde::Deserialize;
use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::{DependencyMap, Origin};

impl DependencyMap {
    /// Reads a map file.
    pub fn read(path: &Path) -> Result<Self, Error> {
        rocsift_sys::open_given(path).and_then(Self::parse).map_err(Error::io(path))
    }

    /// Reads what `parse` or `cmake-parse` wrote, or a bare object of files and their executables.
    pub fn parse(source: impl Read) -> io::Result<Self> {
        let mut found = Found::default();
        let mut json =
            serde_json::Deserializer::from_reader(BufReader::with_capacity(1 << 16, source));
        let read = Object { found: &mut found, is_outer: true }.deserialize(&mut json);
        read.and_then(|()| json.end()).map_err(|error| match error.is_io() {
            true => error.into(),
            false => io::Error::other(format!("not a dependency map: {error}")),
        })?;

        let Found { repo, executables, rows } = found;
        let origin = match repo.workspace_root {
            Some(workspace_root) => Origin::Prebuild { workspace_root },
            None => Origin::Parse { project: repo.project },
        };
        let rows = rows.into_iter().map(|(file, bits)| (file, bits.into_ones()));
        Ok(Self::new(origin, Vec::from_iter(executables), rows))
    }
}

#[derive(Default)]
struct Found {
    repo: Repo,
    /// Numbered as they come.
    executables: IndexSet<String, FxBuildHasher>,
    rows: Vec<(String, FixedBitSet)>,
}

#[derive(Default, Deserialize)]
struct Repo {
    project: Option<String>,
    workspace_root: Option<String>,
}

/// The whole document, or its `file_to_executables`.
struct Object<'a> {
    found: &'a mut Found,
    is_outer: bool,
}

impl<'de> DeserializeSeed<'de> for Object<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for Object<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object of files and their executables")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let Self { found, is_outer } = self;
        let mut is_bare = true;
        while let Some(key) = entries.next_key::<String>()? {
            match key.as_str() {
                "repo" if is_outer => {
                    found.repo = entries.next_value::<Option<_>>()?.unwrap_or_default();
                }
                "file_to_executables" if is_outer => {
                    is_bare = false;
                    entries.next_value_seed(Object { found, is_outer: false })?;
                }
                "executable_to_files" | "statistics" | "input_hash" if is_outer => {
                    entries.next_value::<IgnoredAny>()?;
                }
                _ if !is_bare => _ = entries.next_value::<IgnoredAny>()?,
                _ => {
                    let bits = entries.next_value_seed(Names(&mut found.executables))?;
                    found.rows.push((key, bits));
                }
            }
        }
        Ok(())
    }
}

/// A list of executables.
struct Names<'a>(&'a mut IndexSet<String, FxBuildHasher>);

impl<'de> DeserializeSeed<'de> for Names<'_> {
    type Value = FixedBitSet;

    fn deserialize<D: de::Deserializer<'de>>(self, json: D) -> Result<FixedBitSet, D::Error> {
        json.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for Names<'_> {
    type Value = FixedBitSet;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of executables")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut names: A) -> Result<FixedBitSet, A::Error> {
        let mut bits = FixedBitSet::with_capacity(self.0.len());
        while let Some(name) = names.next_element::<String>()? {
            bits.grow_and_insert(self.0.insert_full(name).0);
        }
        Ok(bits)
    }
}
