//! What steps read that the graph leaves out: compilers, tools, system headers and libraries.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rocsift_depgraph::BuildGraph;
use rocsift_inventory::absolute;
use rocsift_ninja::{DepsLog, EdgeId};
use rocsift_syntax::{shell, text};
use rustc_hash::{FxHashMap, FxHashSet};

use super::runs::Runs;

/// Folders whose files change by themselves.
const VOLATILE: [&str; 3] = ["/dev", "/proc", "/sys"];

pub(super) struct Outside {
    /// The files that commands name, and that compilers consist of.
    tools: FxHashMap<PathBuf, Vec<EdgeId>>,
    /// What compilers said that they read.
    deps: DepsLog,
    /// By the log's ids. `None` for an output.
    recorded: Vec<Option<PathBuf>>,
}

impl Outside {
    /// `root` is the folder that holds the project's own files.
    pub(super) fn find(graph: &BuildGraph, runs: &Runs<'_>, root: &Path) -> Self {
        let manifest = graph.manifest();
        let named = runs.par_iter().flat_map_iter(|(&edge, _)| {
            let command = manifest.edge(edge).command().unwrap_or_default();
            candidates(command.as_bytes()).into_iter().map(move |word| (word, edge))
        });
        let mut words = FxHashMap::<_, Vec<_>>::default();
        for (word, edge) in named.collect::<Vec<_>>() {
            words.entry(word).or_default().push(edge);
        }
        let mut tools = FxHashMap::<_, Vec<_>>::default();
        let is_outside = |path: &PathBuf| {
            let mut left_out = VOLATILE.iter().map(Path::new).chain([root, graph.build_dir()]);
            !left_out.any(|folder| path.starts_with(folder)) && graph.writer(path).is_none()
        };
        for (word, edges) in words {
            if let Some(path) = locate(&text::to_path(&word)).filter(is_outside) {
                tools.entry(path).or_default().extend(edges);
            }
        }
        // Linkers do not say which libraries they found.
        let is_library = |path: &Path| path.extension().is_some_and(|it| it == "a" || it == "so");
        for (edge, path) in graph.outside_paths().filter(|(_, path)| is_library(path)) {
            tools.entry(path.into()).or_default().push(edge);
        }
        for (edge, compiler) in graph.compilers() {
            for file in &compiler.files {
                tools.entry(file.clone()).or_default().push(edge);
            }
        }
        // Without a log that it can read, Ninja compiles everything again.
        let deps = DepsLog::load(&manifest.log_path(".ninja_deps")).unwrap_or_default();
        let recorded = (0..deps.path_count() as u32).map(|id| deps.path(id)).map(|path| {
            let is_output = manifest.node(path).is_some_and(|it| manifest.producer(it).is_some());
            (!is_output).then(|| absolute(graph.build_dir(), path))
        });
        Self { tools, recorded: recorded.collect(), deps }
    }

    pub(super) fn files(&self) -> impl Iterator<Item = &Path> {
        self.tools.keys().chain(self.recorded.iter().flatten()).map(PathBuf::as_path)
    }

    /// Adds the steps that read each of `files` to the list at its position.
    pub(super) fn add_readers(
        &self,
        runs: &Runs<'_>,
        files: &[&Path],
        readers: &mut [Vec<EdgeId>],
    ) {
        let positions: FxHashMap<_, _> = files.iter().copied().zip(0..).collect();
        let by_id: Vec<Option<usize>> =
            self.recorded.iter().map(|it| positions.get(it.as_deref()?).copied()).collect();
        for (&edge, run) in runs {
            let ids = self.deps.get(run.name).into_iter().flat_map(|deps| deps.ids());
            ids.filter_map(|&id| by_id[id as usize]).for_each(|file| readers[file].push(edge));
        }
        for (file, readers) in files.iter().zip(readers) {
            readers.extend(self.tools.get(*file).into_iter().flatten());
        }
    }
}

/// The programs that a command line starts, and the absolute paths among its arguments.
fn candidates(command: &[u8]) -> FxHashSet<String> {
    let words = shell::words(command).flat_map(|words| {
        let words = words.into_iter().skip_while(|word| shell::assignment(word).is_some());
        words
            .enumerate()
            .filter(|(at, word)| word.starts_with('/') || *at == 0 && !word.contains('/'))
    });
    words.map(|(_, word)| word).collect()
}

/// The file that a shell would run for this word.
pub(crate) fn locate(word: &Path) -> Option<PathBuf> {
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&search_path).filter(|folder| folder.is_absolute());
    let folders = folders.take(if word.is_absolute() { 1 } else { usize::MAX });
    folders.map(|folder| folder.join(word)).find(|path| path.is_file())
}
