//! Finds the build outputs that each user names.

use std::collections::BTreeSet;
use std::path::Path;

use globset::GlobSet;
use rocsift_depgraph::{BuildGraph, FileId, Role};
use rocsift_inventory::is_within;
use rocsift_references::Names;
use rustc_hash::{FxHashMap, FxHashSet};

use super::users::{Target, Tie, User};
use crate::globs::path_globs;

/// Every glob and name that some user has.
pub(crate) struct Patterns<'a> {
    globs: Vec<&'a str>,
    set: GlobSet,
    names: Names<&'a str>,
}

impl<'a> Patterns<'a> {
    pub(super) fn of(users: &[User<'a>]) -> Self {
        let (mut globs, mut distinct) = (BTreeSet::new(), FxHashSet::default());
        for user in users {
            distinct.extend(user.open_names());
            for (target, _) in user.targets() {
                match target {
                    Target::Glob(glob) => _ = globs.insert(glob),
                    Target::Name(name) => _ = distinct.insert(name),
                    _ => {}
                }
            }
        }
        let mut names = Names::default();
        distinct.into_iter().for_each(|name| names.add(name, name));
        // A glob that cannot be read may mean anything.
        let readable =
            globs.iter().map(|&glob| if path_globs([glob]).is_ok() { glob } else { "**" });
        let everything = || path_globs(globs.iter().map(|_| "**")).unwrap_or_default();
        let set = path_globs(globs.iter())
            .or_else(|_| path_globs(readable))
            .unwrap_or_else(|_| everything());
        Self { globs: globs.into_iter().collect(), set, names }
    }

    /// Those that match a file of the project or the build tree at `base`.
    pub(crate) fn matching(&self, path: &Path, base: &Path) -> impl Iterator<Item = Target<'a>> {
        let globs = self.set.matches(path).into_iter().map(|at| Target::Glob(self.globs[at]));
        globs.chain(self.names.meaning(path, base).into_iter().map(|(_, &name)| Target::Name(name)))
    }
}

pub(super) fn tie_to_outputs(users: &mut [User<'_>], graph: &BuildGraph, patterns: &Patterns<'_>) {
    let mut matching: FxHashMap<Target<'_>, Vec<FileId>> = FxHashMap::default();
    for &output in graph.outputs() {
        for target in patterns.matching(graph.path(output), graph.build_dir()) {
            matching.entry(target).or_default().push(output);
        }
    }
    for user in users {
        let mut ties = Vec::new();
        let matches = |target| matching.get(&target).cloned().unwrap_or_default();
        for (target, certain) in user.targets().collect::<Vec<_>>() {
            let (named, within) = match target {
                Target::Path(path) => (at_path(graph, path), in_folder(graph, path)),
                Target::Name(name) if is_exact(name) => (matches(target), Vec::new()),
                Target::Name(_) | Target::Glob(_) => (Vec::new(), matches(target)),
                Target::Ninja(name) => {
                    let outputs = graph.outputs_of_target(name.as_ref());
                    user.any_output |= outputs.is_none() && certain;
                    ties.extend(outputs.into_iter().flatten().map(|it| (it, Tie::BuildsItself)));
                    continue;
                }
            };
            let stamps = match target {
                Target::Path(path) if is_within(path, graph.build_dir()) => {
                    graph.stamps_behind(path)
                }
                Target::Name(name) => graph.stamps_behind(name.as_ref()),
                _ => Vec::new(),
            };
            ties.extend(stamps.into_iter().map(|stamp| (stamp, Tie::Possible)));
            let tie = |tie| if certain { tie } else { Tie::Possible };
            ties.extend(named.into_iter().map(|file| (file, tie(Tie::Named))));
            // What a bare `ninja` leaves out of a folder may be there to fail, or take hours.
            let some_by_default = within.iter().any(|&file| graph.is_built_by_default(file));
            ties.extend(within.into_iter().map(|file| {
                let is_left_out = some_by_default && !graph.is_built_by_default(file);
                (file, if is_left_out { Tie::BuildsItself } else { tie(Tie::Within) })
            }));
        }
        // A guess at a folder such as `bin/` would stand for most of the build.
        let in_calls = user.calls.iter().flat_map(|call| &call.names).map(String::as_str);
        let names = in_calls.chain(user.open_names().filter(|name| is_exact(name)));
        let open = names.flat_map(|name| matches(Target::Name(name)));
        ties.extend(open.filter(|&file| graph.is_built_by_default(file)).map(|it| (it, Tie::Open)));
        user.outputs = ties;
    }
}

/// Whether a name is that of one file.
pub(crate) fn is_exact(name: &str) -> bool {
    !name.contains('*') && !name.ends_with('/')
}

/// The output at a path, or the output folders that hold it.
fn at_path(graph: &BuildGraph, path: &Path) -> Vec<FileId> {
    if let Some(output) = graph.output(path) {
        return vec![output];
    }
    let folders =
        path.ancestors().skip(1).take_while(|folder| is_within(folder, graph.build_dir()));
    let outputs = folders.filter_map(|folder| graph.output(folder));
    outputs
        .filter(|&file| matches!(graph.role(file), Some(Role::SideEffect | Role::Data)))
        .collect()
}

/// A source folder that happens to hold the build tree does not stand for the whole build.
fn in_folder(graph: &BuildGraph, folder: &Path) -> Vec<FileId> {
    let mut outputs = graph.outputs_in(folder).to_vec();
    if !outputs.is_empty() && !folder.starts_with(graph.build_dir()) {
        outputs.retain(|&file| !graph.path(file).starts_with(graph.build_dir()));
    }
    outputs
}
