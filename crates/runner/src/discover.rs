//! Finds the suites of a project that has no configuration.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::lit::SITE_CONFIGS;
use crate::{Kind, LitWrapper, Suite, Tree, lit_wrappers};

/// The ctest and lit suites of the build tree, and the pytest suite of the sources.
pub fn discover(tree: &Tree) -> Vec<Suite> {
    let mut suites = Vec::new();
    if let Some(build) = &tree.build {
        let (ctest, lit) = homes(build);
        let outermost = |all: &[PathBuf]| -> Vec<PathBuf> {
            let is_nested =
                |dir: &PathBuf| all.iter().any(|other| other != dir && dir.starts_with(other));
            all.iter().filter(|dir| !is_nested(dir)).cloned().collect()
        };
        suites.extend(named("ctest", Kind::Ctest, build, &ctest));
        let mut lit_suites = named("lit", Kind::Lit, build, &outermost(&lit));
        let wrapping = suites.iter().filter(|_| !lit.is_empty());
        let wrappers: Vec<_> =
            wrapping.flat_map(|suite| lit_wrappers(suite, tree).unwrap_or_default()).collect();
        for suite in &mut lit_suites {
            complete(suite, &lit, &wrappers);
        }
        suites.append(&mut lit_suites);
    }
    suites.extend(crate::pytest::discover(tree));
    suites
}

/// The outermost folders with a ctest file, and all those with a lit site configuration.
fn homes(build: &Path) -> (Vec<PathBuf>, Vec<PathBuf>) {
    let is_own_folder = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_other = || {
            name.starts_with('.')
                || ["CMakeFiles", "Inputs", "Output", "Testing", "_deps", "site-packages"]
                    .contains(&&*name)
                || entry.path().join("CMakeCache.txt").exists()
        };
        entry.depth() == 0 || entry.file_type().is_dir() && !is_other()
    };
    let folders = WalkDir::new(build).sort_by_file_name().into_iter();
    let (mut ctest, mut lit) = (Vec::<PathBuf>::new(), Vec::new());
    for entry in folders.filter_entry(is_own_folder).flatten() {
        let dir = entry.into_path();
        // One that cannot be read must fail the listing, or its tests would vanish unnoticed.
        let holds = |name: &str| dir.join(name).symlink_metadata().is_ok();
        if SITE_CONFIGS.into_iter().any(holds) {
            lit.push(dir.clone());
        }
        if !ctest.iter().any(|outer| dir.starts_with(outer)) && holds("CTestTestfile.cmake") {
            ctest.push(dir);
        }
    }
    (ctest, lit)
}

/// A lone suite is named after its runner, and several also after their folders.
fn named(runner: &str, kind: Kind, build: &Path, folders: &[PathBuf]) -> Vec<Suite> {
    let suite = |dir: &PathBuf| {
        let inside = dir.strip_prefix(build).unwrap_or(dir);
        let name = if folders.len() == 1 {
            runner.into()
        } else {
            format!("{runner}:{}", inside.display())
        };
        Suite::new(name, kind, dir)
    };
    folders.iter().map(suite).collect()
}

fn complete(suite: &mut Suite, homes: &[PathBuf], wrappers: &[LitWrapper]) {
    // The project's own way to start lit may hold parameters that the configuration needs.
    if let Some(wrapper) = wrappers.iter().find(|wrapper| wrapper.folders.contains(&suite.dir)) {
        if wrapper.program.iter().all(|word| !word.starts_with('/') || Path::new(word).exists()) {
            suite.program.clone_from(&wrapper.program);
        }
        suite.args.clone_from(&wrapper.args);
        suite.env.clone_from(&wrapper.env);
    }
    // lit reaches a nested suite only if the sources have a folder of the same name.
    let inside = homes.iter().filter_map(|home| home.strip_prefix(&suite.dir).ok());
    let inside: Vec<_> = inside.map(|home| format!("./{}", home.display())).collect();
    if inside.len() > 1 {
        suite.args.extend(inside);
    }
}
