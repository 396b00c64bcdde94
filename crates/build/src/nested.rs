//! The builds within a build, which keep caches and stamps of their own: those of ExternalProject,
//! of FetchContent, and of tests that build a project.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rocsift_depgraph::BuildGraph;
use rocsift_ninja::{BuildLog, EdgeId};
use rocsift_syntax::kinds::{is_listfile, is_script};
use rocsift_syntax::text;
use rocsift_sys::{last_change, modified};

use crate::ledger::{Ledger, files_in, runs};
use crate::{Error, Setting, retire};

/// A modification time that lies this far before the change time was set back.
const SET_BACK: Duration = Duration::from_secs(1);

/// Has each inner build tree forget what it knows of these changed files of the project.
///
/// An inner cache holds no choice of the user's, so it may simply start afresh. An inner Ninja
/// goes by modification times, so without its log it builds everything.
pub fn renew_inner_trees(
    setting: &Setting<'_>,
    graph: &BuildGraph,
    changed: &[&Path],
) -> Result<(), Error> {
    let looks_old =
        |file: &Path| modified(file).is_some_and(|it| Some(it + SET_BACK) < last_change(file));
    if !changed.iter().any(|file| is_listfile(file) || looks_old(file)) {
        return Ok(());
    }
    let (mut outdated, mut trees) = (Vec::new(), Vec::new());
    for cache in files_in(graph.build_dir()).filter(|file| file.ends_with("CMakeCache.txt")) {
        let dir = cache.parent().filter(|dir| *dir != graph.build_dir());
        let Some((dir, source)) = dir.and_then(|it| Some((it, rocsift_baseline::source_of(it)?)))
        else {
            continue;
        };
        // The user may keep a second tree of the project in this one.
        if setting.tree.source_dir() == Some(&source) && !is_named(graph, dir) {
            continue;
        }
        let own = || changed.iter().filter(|file| file.starts_with(&source));
        let files = [
            own().any(|file| is_listfile(file)).then(|| cache.clone()),
            own().any(|file| looks_old(file)).then(|| dir.join(".ninja_log")),
        ];
        let count = outdated.len();
        outdated.extend(files.into_iter().flatten().filter(|file| file.exists()));
        trees.extend((outdated.len() > count).then(|| dir.to_owned()));
    }
    if trees.is_empty() {
        return Ok(());
    }
    let mut ledger = Ledger::open(setting)?;
    let runs = runs::find(graph, &BuildLog::load(&graph.manifest().log_path(".ninja_log"))?);
    let steps = trees.iter().flat_map(|dir| steps_naming(graph, dir));
    let generators = steps.filter(|&step| graph.is_generator(step));
    generators.filter_map(|step| runs.get(&step)).for_each(|run| ledger.mark(run));
    ledger.save()?;
    retire(setting, &outdated, "held an inner build's view of files that have changed")
}

/// The steps whose command holds the path of a folder, but for those that compile.
pub(crate) fn steps_naming(graph: &BuildGraph, dir: &Path) -> impl Iterator<Item = EdgeId> {
    let steps = graph.steps().filter(|step| !graph.is_compile(step.id()));
    steps.filter(|step| step.command().is_ok_and(|it| holds(it.as_bytes(), dir))).map(|it| it.id())
}

/// Whether the command of a step or of a test names a folder, or a script that a test runs does.
fn is_named(graph: &BuildGraph, dir: &Path) -> bool {
    let files = files_in(graph.build_dir()).filter(|file| !file.starts_with(dir));
    let mut tests = files.filter(|file| file.ends_with("CTestTestfile.cmake"));
    let name = dir.file_name().unwrap_or_default().as_ref();
    let script_names = |word: &str| {
        let script = Path::new(word);
        is_script(script) && rocsift_sys::read(script).is_ok_and(|text| holds(&text, name))
    };
    steps_naming(graph, dir).next().is_some()
        || tests.any(|file| {
            let text = rocsift_sys::text(&file).unwrap_or_default();
            holds(text.as_bytes(), dir)
                || text
                    .split('"')
                    .filter(|word| word.starts_with('/') && !word.contains(';'))
                    .any(script_names)
        })
}

fn holds(text: &[u8], path: &Path) -> bool {
    memchr::memmem::find(text, path.as_os_str().as_bytes()).is_some()
}

/// Has FetchContent unpack again those of the changed files that are its archives. Returns when it
/// last did so, if there are any. The configure step must then run.
pub fn renew_archives(
    setting: &Setting<'_>,
    changed: &[&Path],
) -> Result<Option<SystemTime>, Error> {
    let is_archive = |file: &&&Path| {
        let name = text::of(file.file_name().unwrap_or_default());
        [".tar", ".tgz", ".tbz2", ".txz", ".zip", ".7z"].iter().any(|ending| name.contains(ending))
    };
    let archives: Vec<_> = changed.iter().filter(is_archive).collect();
    if archives.is_empty() {
        return Ok(None);
    }
    let dir = setting.tree.dir();
    let (mut stamps, files) =
        (Vec::new(), files_in(dir).chain(files_in(&dir.join("CMakeFiles/fc-stamp"))));
    for record in files.filter(|file| text::of(file).ends_with("-urlinfo.txt")) {
        let urls = rocsift_sys::text(&record).unwrap_or_default();
        let folder = record.parent().filter(|it| {
            text::of(it).ends_with("-populate-stamp") || it.starts_with(dir.join("CMakeFiles"))
        });
        let is_outdated = |file: &PathBuf| {
            ["-download", "/download.stamp"].iter().any(|ending| text::of(file).ends_with(ending))
                && archives
                    .iter()
                    .any(|it| urls.contains(&text::of(it)) && last_change(it) > modified(file))
        };
        stamps.extend(folder.into_iter().flat_map(files_in).filter(is_outdated));
    }
    let unpacked = stamps.iter().filter_map(|stamp| modified(stamp)).min();
    retire(setting, &stamps, "says that an archive is unpacked").map(|()| unpacked)
}
