//! Writes maps as streams. Each name is escaped once, since it may be written thousands of times.

use std::io::{self, Write};
use std::path::Path;

use fixedbitset::FixedBitSet;
use rocsift_pipeline::Error;
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::files::{self, json};
use crate::{DependencyMap, Origin};

#[derive(Serialize)]
struct Statistics {
    total_files: usize,
    total_executables: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    total_object_files: Option<usize>,
    files_with_multiple_executables: usize,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Repo<'a> {
    Monorepo { project: &'a str },
    Component { project: () },
    CmakePrebuild { workspace_root: &'a str },
}

impl DependencyMap {
    /// Writes the JSON of `parse`, for a build of so many object files.
    pub fn write_json(&self, path: &Path, objects: usize) -> Result<(), Error> {
        files::stream(path, |out| {
            write!(out, "{{\n  \"repo\": {},", nested(&self.repo()))?;
            self.write_tables(out, Some(objects))?;
            out.write_all(b"\n}")
        })
    }

    /// Writes the JSON of `cmake-parse`. Its `input_hash` is the SHA-256 of `compile_commands`.
    pub fn write_prebuild_json(&self, path: &Path, compile_commands: &[u8]) -> Result<(), Error> {
        let hash = Sha256::digest(compile_commands);
        let hash: String = hash.iter().map(|byte| format!("{byte:02x}")).collect();
        files::stream(path, |out| {
            out.write_all(b"{")?;
            self.write_tables(out, None)?;
            write!(
                out,
                ",\n  \"repo\": {},\n  \"input_hash\": \"{hash}\"\n}}",
                nested(&self.repo())
            )
        })
    }

    /// Writes the CSV of `parse`.
    pub fn write_csv(&self, path: &Path) -> Result<(), Error> {
        let escape = |name: &String| name.replace('"', "\"\"");
        let names: Vec<_> =
            self.executables.iter().map(|name| format!(";{}", escape(name))).collect();
        files::stream(path, |out| {
            out.write_all(b"source_file,executables\n")?;
            for (file, bits) in self.sorted_rows() {
                write!(out, "\"{}\",\"", escape(file))?;
                write_list(out, &names, bits)?;
                out.write_all(b"\"\n")?;
            }
            Ok(())
        })
    }

    fn write_tables(&self, out: &mut dyn Write, objects: Option<usize>) -> io::Result<()> {
        let rows = self.sorted_rows();
        let mut columns = vec![FixedBitSet::with_capacity(rows.len()); self.executables.len()];
        for (row, (_, bits)) in rows.iter().enumerate() {
            bits.ones().for_each(|column| columns[column].insert(row));
        }
        let files = || rows.iter().map(|(file, _)| file);
        let by_file = rows.iter().map(|(file, bits)| (file, bits));
        let by_executable = self.executables.iter().zip(&columns);

        out.write_all(b"\n  \"file_to_executables\": ")?;
        write_table(out, by_file, self.executables.iter())?;
        out.write_all(b",\n  \"executable_to_files\": ")?;
        write_table(out, by_executable, files())?;
        let statistics = Statistics {
            total_files: rows.len(),
            total_executables: self.executables.len(),
            total_object_files: objects,
            files_with_multiple_executables: (rows.iter())
                .filter(|(_, bits)| bits.count_ones(..) > 1)
                .count(),
        };
        write!(out, ",\n  \"statistics\": {}", nested(&statistics))
    }

    fn sorted_rows(&self) -> Vec<&(String, FixedBitSet)> {
        let mut rows: Vec<_> = self.rows.iter().filter(|(_, bits)| !bits.is_clear()).collect();
        rows.sort_by_key(|(file, _)| file);
        rows
    }

    fn repo(&self) -> Repo<'_> {
        match &self.origin {
            Origin::Parse { project: Some(project) } => Repo::Monorepo { project },
            Origin::Parse { project: None } => Repo::Component { project: () },
            Origin::Prebuild { workspace_root } => Repo::CmakePrebuild { workspace_root },
        }
    }
}

/// An object of lists, without the empty ones.
fn write_table<'a>(
    out: &mut dyn Write,
    lists: impl Iterator<Item = (&'a String, &'a FixedBitSet)>,
    names: impl Iterator<Item = &'a String>,
) -> io::Result<()> {
    let items: Vec<_> = names.map(|name| format!(",\n      {}", json(name))).collect();
    let mut before = '{';
    for (key, bits) in lists.filter(|(_, bits)| !bits.is_clear()) {
        write!(out, "{before}\n    {}: [", json(key))?;
        write_list(out, &items, bits)?;
        out.write_all(b"\n    ]")?;
        before = ',';
    }
    out.write_all(if before == '{' { b"{}" } else { b"\n  }" })
}

/// Each of `items` starts with a one-byte separator, which the first one written goes without.
fn write_list(out: &mut dyn Write, items: &[String], bits: &FixedBitSet) -> io::Result<()> {
    let mut chosen = bits.ones().map(|position| items[position].as_bytes());
    out.write_all(chosen.next().map_or(b"", |first| &first[1..]))?;
    chosen.try_for_each(|item| out.write_all(item))
}

fn nested(value: &impl Serialize) -> String {
    json(value).replace('\n', "\n  ")
}
