//! Finds every tool of a suite: the inputs of the build step that runs it, such as `check-llvm`.

use std::path::{Path, PathBuf};

use rocsift_inventory::{Use, absolute};
use rustc_hash::FxHashMap;

use crate::mentions::files::{Files, maybe};
use crate::mentions::{manifest, shell, text};

/// For each of these folders that some step gives to lit, what that step needs built.
///
/// Of several steps the one with the fewest folders is taken: `check-all` runs every suite.
pub(super) fn by_folder(folders: &[PathBuf], files: &Files) -> FxHashMap<PathBuf, Vec<Use>> {
    let Some(build) = files.tree.build.as_deref() else { return FxHashMap::default() };
    let mut best = FxHashMap::<PathBuf, (usize, Vec<String>)>::default();
    let mut step = Vec::new();
    manifest::lines(build, files.tree.config.as_deref(), |line| {
        if line.starts_with(b"build ") {
            step.clear();
            step.extend_from_slice(line);
        } else if let Some(command) = line.strip_prefix(b"  COMMAND = ") {
            let given = given_to_lit(command);
            for folder in given.iter().filter(|folder| folders.contains(folder)) {
                let (count, inputs) =
                    best.entry(folder.clone()).or_insert((usize::MAX, Vec::new()));
                if given.len() < *count {
                    (*count, *inputs) = (given.len(), Vec::new());
                }
                if given.len() == *count {
                    inputs.extend(manifest::inputs(&step));
                }
            }
        }
        true
    });
    let uses =
        |inputs: Vec<String>| inputs.into_iter().map(|input| tool(build, input, files)).collect();
    best.retain(|_, (_, inputs)| !inputs.is_empty());
    best.into_iter().map(|(folder, (_, inputs))| (folder, uses(inputs))).collect()
}

/// The absolute paths that follow lit in a command.
fn given_to_lit(command: &[u8]) -> Vec<PathBuf> {
    if memchr::memmem::find(command, b"lit").is_none() {
        return Vec::new();
    }
    let after_lit =
        |words: Vec<String>| words.into_iter().skip_while(|word| !super::is_lit(word)).skip(1);
    let words = shell::commands(&text::decode(command)).into_iter().flat_map(after_lit);
    let paths = words.filter(|word| word.starts_with('/'));
    paths.map(|path| absolute(Path::new("/"), text::to_path(&path))).collect()
}

fn tool(build: &Path, input: String, files: &Files) -> Use {
    let path = absolute(build, text::to_path(&input));
    maybe(if files.is_output(&path) { Use::Path(path) } else { Use::Target(input) })
}
