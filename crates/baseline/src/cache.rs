//! Reads `CMakeCache.txt`.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use rocsift_syntax::text;

use crate::error::{At, Error};

#[derive(Debug, Default)]
pub(crate) struct Cache(BTreeMap<String, Entry>);

#[derive(Debug)]
pub(crate) struct Entry {
    pub(crate) kind: String,
    /// As stored, which is also how `-D` takes it.
    pub(crate) value: String,
    /// Passed through [`squeeze`].
    pub(crate) help: String,
}

/// The options in a build tree's `CMakeCache.txt`, each with its value. The tree may be of any
/// generator, and has none if CMake did not make it.
pub fn cached_options(build_dir: &Path) -> Vec<(String, String)> {
    let cache = Cache::read(build_dir).unwrap_or_default();
    cache.options().map(|(name, entry)| (name.into(), entry.value.clone())).collect()
}

/// The real path of the sources that CMake made a build tree from, for whichever generator.
pub fn source_of(build_dir: &Path) -> Option<PathBuf> {
    Cache::read(build_dir).ok()?.source_dir()
}

impl Cache {
    /// The cache of a build tree; empty if CMake did not make the tree.
    pub(crate) fn read(build_dir: &Path) -> Result<Self, Error> {
        let path = build_dir.join("CMakeCache.txt");
        match rocsift_sys::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::default()),
            bytes => Ok(Self::parse(&text::decode(&bytes.at(&path)?))),
        }
    }

    pub(crate) fn parse(text: &str) -> Self {
        let mut entries = BTreeMap::new();
        let mut help = String::new();
        for line in text.lines().map(str::trim_start).filter(|line| !line.starts_with('#')) {
            if let Some(more) = line.strip_prefix("//") {
                help += more;
            } else if let Some((name, kind, value)) = split(line) {
                let entry = Entry { kind: kind.into(), value: value.into(), help: squeeze(&help) };
                entries.insert(name.to_owned(), entry);
                help.clear();
            }
        }
        Self(entries)
    }

    /// An entry's value, unless it is missing or empty.
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|entry| entry.value.as_str()).filter(|value| !value.is_empty())
    }

    pub(crate) fn path(&self, name: &str) -> Option<PathBuf> {
        self.get(name).map(text::to_path)
    }

    /// The real path of the folder with the top `CMakeLists.txt`.
    pub(crate) fn source_dir(&self) -> Option<PathBuf> {
        self.path("CMAKE_HOME_DIRECTORY").map(|path| path.canonicalize().unwrap_or(path))
    }

    pub(crate) fn entry(&self, name: &str) -> Option<&Entry> {
        self.0.get(name)
    }

    /// The entries that a user can set, and that can change the build.
    pub(crate) fn options(&self) -> impl Iterator<Item = (&str, &Entry)> {
        self.0.iter().map(|(name, entry)| (name.as_str(), entry)).filter(|(name, entry)| {
            !matches!(entry.kind.as_str(), "INTERNAL" | "STATIC")
                && *name != "FETCHCONTENT_FULLY_DISCONNECTED"
        })
    }

    /// The results of `check_*` and `try_compile` calls, which CMake never works out twice.
    pub(crate) fn checks(&self) -> impl Iterator<Item = (&str, &Entry)> {
        self.0.iter().map(|(name, entry)| (name.as_str(), entry)).filter(|(_, entry)| {
            entry.kind == "INTERNAL"
                && ["Test", "Have", "Resultof"].iter().any(|start| entry.help.starts_with(start))
        })
    }

    /// The release of CMake that wrote the cache.
    pub(crate) fn version(&self) -> String {
        let part = |part| self.get(&format!("CMAKE_CACHE_{part}_VERSION")).unwrap_or("0");
        ["MAJOR", "MINOR", "PATCH"].map(part).join(".")
    }
}

impl Entry {
    /// Whether `if` takes it as it would an unset variable.
    pub(crate) fn is_off(&self) -> bool {
        let value = self.value.to_ascii_uppercase();
        ["", "0", "OFF", "NO", "FALSE", "N", "IGNORE"].contains(&&*value)
            || value.ends_with("NOTFOUND")
    }

    /// Whether it came from `-D` or a preset, and no CMake code has declared it since.
    pub(crate) fn is_from_command_line(&self) -> bool {
        self.kind == "UNINITIALIZED"
            || self.help.starts_with("Nohelp,variablespecifiedonthecommandline")
    }
}

/// Drops what the cache's wrapping of a help text can alter.
pub(crate) fn squeeze(help: &str) -> String {
    help.replace("\\n", "").replace(|c: char| c.is_whitespace() || c == '\\', "")
}

/// Splits `NAME:TYPE=VALUE`, where the name may be quoted.
fn split(line: &str) -> Option<(&str, &str, &str)> {
    let (name, rest) = match line.strip_prefix('"') {
        Some(quoted) => quoted.split_once("\":")?,
        None => line.split_once(':')?,
    };
    let (kind, value) = rest.split_once('=')?;
    Some((name, kind, value))
}
