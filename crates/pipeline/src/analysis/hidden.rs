//! Uses of a changed file that leave no trace in the manifest: copies that the configure step
//! made, and build scripts that read or compile the file by themselves.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::disk;

use rocsift_depgraph::BuildGraph;
use rustc_hash::{FxHashMap, FxHashSet};

/// The CMake commands that read a file without making it an input of the configure step.
const READING_COMMANDS: &[&str] =
    &["file(read", "file(strings", "execute_process(", "try_compile(", "try_run("];

/// The files in the build tree that no step makes, by name, for the names of `changed`.
pub(crate) fn namesakes<'a>(
    graph: &BuildGraph,
    changed: &[&'a Path],
) -> FxHashMap<&'a OsStr, Vec<PathBuf>> {
    let names: FxHashSet<_> = changed.iter().filter_map(|path| path.file_name()).collect();
    let mut found: FxHashMap<_, Vec<_>> = FxHashMap::default();
    if names.is_empty() {
        return found;
    }
    // Fetched projects have READMEs and sources of their own, and test runs leave files behind.
    let is_searched = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_own =
            ["CMakeFiles", ".rocsift", ".git", "Testing", "rocsift-results"].contains(&&*name);
        let is_fetched = name.ends_with("-src")
            && entry.path().parent().is_some_and(|dir| dir.ends_with("_deps"));
        !entry.file_type().is_dir() || !(is_own || is_fetched)
    };
    for entry in
        walkdir::WalkDir::new(graph.build_dir()).into_iter().filter_entry(is_searched).flatten()
    {
        if let Some(&name) = names.get(entry.file_name())
            && entry.file_type().is_file()
            && !changed.contains(&entry.path())
            && !graph.is_written_by_step(entry.path())
        {
            found.entry(name).or_default().push(entry.into_path());
        }
    }
    found
}

/// What build scripts say of files, outside the graph.
pub(crate) struct Scripts {
    texts: Vec<(PathBuf, String)>,
}

impl Scripts {
    /// The parts of the configure step's own scripts that read files.
    pub(crate) fn reading(scripts: &[PathBuf]) -> Self {
        let calls = |script: &PathBuf| {
            let text = disk::text(script).replace(" (", "(").replace("( ", "(");
            let lower = text.to_ascii_lowercase();
            let starts = READING_COMMANDS.iter().flat_map(|command| lower.match_indices(command));
            let calls =
                starts.map(|(start, _)| text[start..].split(')').next().unwrap_or_default());
            (script.clone(), calls.collect::<Vec<_>>().join("\n"))
        };
        Self { texts: scripts.iter().map(calls).filter(|(_, text)| !text.is_empty()).collect() }
    }

    /// The scripts of Python's packaging, which may compile an extension without Ninja.
    pub(crate) fn packaging(root: &Path) -> Self {
        let paths = ["setup.py", "setup.cfg", "pyproject.toml"].map(|name| root.join(name));
        Self { texts: paths.into_iter().map(|path| (path.clone(), disk::text(&path))).collect() }
    }

    /// The first script that names the file.
    pub(crate) fn naming(&self, path: &Path) -> Option<&Path> {
        let name = path.file_name()?.to_str()?;
        let is_in_name = |c: char| c.is_alphanumeric() || "_-.".contains(c);
        let names_it = |text: &str| {
            let mut found = text
                .match_indices(name)
                .map(|(start, _)| (&text[..start], &text[start + name.len()..]));
            found.any(|(before, after)| {
                !before.ends_with(is_in_name) && !after.starts_with(is_in_name)
            })
        };
        self.texts.iter().find(|(_, text)| names_it(text)).map(|(script, _)| script.as_path())
    }
}
