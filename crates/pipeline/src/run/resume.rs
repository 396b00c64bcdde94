//! Refuses to resume a run whose results no longer hold.
//!
//! The journal vouches for the plan and the tracked files. This adds what else a result depends
//! on: the GPUs and their variables, the tests' definitions, the programs, and the untracked files.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rocsift_cache::Store;
use rocsift_depgraph::BuildGraph;
use rocsift_inventory::Use;
use rocsift_records::{Environment, Roots};
use rocsift_sys::{Stamp, last_change};
use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

use super::prepare::{Preparation, Prepared};
use super::record;
use crate::Error;
use crate::analysis::diff::Diff;
use crate::suites::Suites;

const NAME: &str = ".rocsift-resume";
const FORMAT: u32 = 2;

/// What the results of a journal depend on.
#[derive(Default, Serialize, Deserialize)]
struct Conditions {
    gpus: BTreeSet<String>,
    variables: Environment,
    definitions: String,
    files: BTreeMap<OsString, (Option<Stamp>, Option<u128>)>,
}

/// Notes the conditions of a run that starts, or checks those of one that resumes.
pub(super) fn check(preparation: &Preparation<'_>, prepared: &Prepared) -> Result<(), Error> {
    let &Preparation { project, options, out, last_written, .. } = preparation;
    let (store, journal) = (Store::new(Some(out), NAME, FORMAT), out.join("journal.jsonl"));
    let earlier: Option<Conditions> = store.load();
    let now = Conditions::find(preparation, prepared, earlier.as_ref());
    if !options.resume || journal.metadata().map_or(true, |found| found.len() == 0) {
        return store.save(&now).map_err(Error::io(out.join(NAME)));
    }
    // Tests leave files behind, which are no reason to run them again.
    let is_later = |path: &Path| last_change(path) > last_written;
    let differs = |path: &&OsString| {
        let digest = |it: &Conditions| it.files.get(*path).and_then(|(_, digest)| *digest);
        earlier.as_ref().is_none_or(|earlier| digest(earlier) != digest(&now))
            && (is_later(Path::new(path))
                || earlier.is_some() && prepared.built.iter().flatten().any(|it| it == *path))
    };
    let mut paths = now.files.keys().chain(earlier.iter().flat_map(|it| it.files.keys()));
    let cause = match &earlier {
        Some(earlier) if earlier.gpus != now.gpus => Some("the GPUs have changed".into()),
        Some(earlier)
            if now.variables.steers_gpu_unlike(&earlier.variables)
                || earlier.variables.steers_gpu_unlike(&now.variables) =>
        {
            Some("the variables of the GPU's runtime have changed".into())
        }
        Some(earlier) if earlier.definitions != now.definitions => {
            Some("the tests' definitions have changed".into())
        }
        _ => {
            let path = paths
                .find(differs)
                .map(PathBuf::from)
                .or_else(|| later_input(preparation, prepared));
            path.map(|path| format!("{} has changed", project.show(&path)))
        }
    };
    cause.map_or(Ok(()), |cause| {
        Err(Error::Usage(format!(
            "cannot resume {}: {cause} since it was written; run again without --resume",
            journal.display()
        )))
    })
}

/// The names of the files that the tests and their programs are known to open.
pub(super) fn opened_names(suites: &Suites, graph: Option<&BuildGraph>) -> BTreeSet<OsString> {
    let inventories = suites.listed.iter().map(|listed| &listed.inventory);
    let groups = inventories.chain(graph.map(BuildGraph::run_time)).flat_map(|it| &it.groups);
    let name = |used: &Use| match if let Use::Maybe(inner) = used { inner } else { used } {
        Use::Path(path) => path.file_name().map(Into::into),
        Use::Name(name) => Path::new(name).file_name().map(Into::into),
        _ => None,
    };
    groups.flat_map(|group| &group.uses).filter_map(name).collect()
}

/// An ignored or configured file of such a name that was written after the journal.
fn later_input(preparation: &Preparation<'_>, prepared: &Prepared) -> Option<PathBuf> {
    let &Preparation { project, out, last_written, .. } = preparation;
    let folders = [project.top()].into_iter().chain(project.build_dir.as_deref());
    let entries = folders.flat_map(entries_in);
    let named =
        entries.filter(|it| it.file_type().is_file() && prepared.opened.contains(it.file_name()));
    let mut files = named.map(DirEntry::into_path);
    let is_tracked = |file: &Path| {
        project.repository.as_ref().is_some_and(|it| it.text_at("HEAD", file).is_some())
    };
    files.find(|file| {
        !file.starts_with(out)
            && last_change(file) > last_written
            && !is_tracked(file)
            && !prepared.built.iter().flatten().any(|it| it == file)
    })
}

impl Conditions {
    /// `earlier` saves reading the files that are unchanged.
    fn find(preparation: &Preparation<'_>, prepared: &Prepared, earlier: Option<&Self>) -> Self {
        let &Preparation { project, host, out, .. } = preparation;
        let probed = host.machine().into_iter().flat_map(|machine| &machine.gpus);
        let probed = probed.map(|gpu| format!("{} {:?}", gpu.target(), gpu.name));
        let mut definitions = blake3::Hasher::new();
        for job in &prepared.jobs {
            let listed = &prepared.suites.listed[job.suite];
            definitions.update(
                format!("{:?}", (&listed.spec.suite, listed.adapter.definition(job.test)))
                    .as_bytes(),
            );
        }

        let untracked =
            Diff::uncommitted(project, &[out.to_owned()]).files.into_iter().map(|it| it.path);
        let cache = project.build_dir.iter().map(|dir| dir.join("CMakeCache.txt"));
        // With no graph, any program or library of the tree may be one that a test uses.
        let unknown = project
            .build_dir
            .iter()
            .filter(|_| prepared.built.is_none())
            .flat_map(|dir| programs_in(dir));
        let paths: BTreeSet<_> = untracked
            .chain(cache)
            .chain(unknown)
            .chain(
                prepared
                    .built
                    .iter()
                    .flatten()
                    .cloned()
                    .chain(record::named_paths(prepared).into_iter().cloned()),
            )
            .collect();
        let version = |path: PathBuf| {
            let known = earlier.and_then(|earlier| earlier.files.get(path.as_os_str()));
            let known = known.copied().filter(|(stamp, _)| Stamp::holds(*stamp, &path));
            let version =
                known.unwrap_or_else(|| (Stamp::at(&path), rocsift_sys::digest(&path).ok()));
            (path.into(), version)
        };
        Self {
            gpus: probed.chain(prepared.lane.architectures.iter().cloned()).collect(),
            variables: Environment::new(std::env::vars_os(), &[], &Roots::new(project.top(), None)),
            definitions: definitions.finalize().to_string(),
            files: paths.into_par_iter().map(version).collect(),
        }
    }
}

fn entries_in(dir: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    let is_own = |it: &DirEntry| {
        ["CMakeFiles", ".git", ".rocsift"].iter().any(|name| it.file_name() == *name)
    };
    WalkDir::new(dir).into_iter().filter_entry(move |it| !is_own(it)).flatten()
}

fn programs_in(dir: &Path) -> impl Iterator<Item = PathBuf> {
    let is_program = |entry: &DirEntry| {
        entry.file_type().is_file()
            && (entry.file_name().to_string_lossy().contains(".so")
                || entry.metadata().is_ok_and(|found| found.permissions().mode() & 0o111 != 0))
    };
    entries_in(dir).filter(is_program).map(DirEntry::into_path)
}
