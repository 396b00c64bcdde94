//! Turns what a test was seen to run into the rows that stand in place of a file's content.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rocsift_observe::{File, Loaded, PythonUse, Trace};
use rocsift_records::{Aspect, Digest, Disk};
use rocsift_symbols::{Part, Program, Usage};
use rustc_hash::FxHashMap;

use super::row::{LoadedFile, NOTED, Row};
use super::{Code, stored};

/// The aspects of a file on which a test depends, with their digests.
pub(in super::super) type Rows = Vec<(Aspect, Option<Digest>)>;

type FileRows = (PathBuf, Vec<(Row, Option<Digest>)>);

/// A file of which we know all that ran.
struct Watched<'a> {
    path: &'a Path,
    program: &'a Program,
    usage: Usage,
}

impl Code {
    /// Takes the programs of these traces apart, so that two threads do not both do so.
    pub(in super::super) fn read_ahead<'t>(&self, traces: impl Iterator<Item = &'t Trace>) {
        let loaded = traces.flat_map(|trace| &trace.code.files).filter(|it| it.1.lapse.is_none());
        let paths: BTreeSet<_> = loaded.map(|(path, _)| path).collect();
        paths.into_par_iter().for_each(|path| _ = (self.program(path), self.linkage(path)));
    }

    /// The rows of each file that need not count as plain content. `suite` is the one GoogleTest
    /// suite that the trace's processes ran, if there is such a one.
    pub(in super::super) fn split(
        &self,
        disk: &Disk,
        files: &[File],
        trace: &Trace,
        suite: Option<&str>,
    ) -> FxHashMap<PathBuf, Rows> {
        let touched = trace.files.iter().filter(|(_, touch)| touch.reads > 0);
        let reads =
            touched.map(|(file, touch)| (&*files[file.index()].path, touch.reads)).collect();
        let mut found = self.host_code(trace, &reads, suite);
        found.extend(self.python(trace, &reads));
        let complete = |(path, rows): FileRows| {
            let content = disk.digest(&path, &Aspect::Content).ok()??;
            let kind = (Aspect::Kind, disk.digest(&path, &Aspect::Kind).ok()?);
            let version = (Row::Version(content.to_string()), NOTED);
            let aspect = |(row, digest): (Row, _)| match row {
                Row::Whole(_) => (row.aspect(), Some(content)),
                _ => (row.aspect(), digest),
            };
            Some((path, rows.into_iter().chain([version]).map(aspect).chain([kind]).collect()))
        };
        found.into_iter().filter_map(complete).collect()
    }

    fn host_code(
        &self,
        trace: &Trace,
        reads: &FxHashMap<&Path, u32>,
        suite: Option<&str>,
    ) -> Vec<FileRows> {
        let code = &trace.code;
        let read = |(path, loaded): (&PathBuf, &Loaded)| match loaded.lapse {
            Some(lapse) => Err(lapse.to_string()),
            None => Ok(self.program(path)),
        };
        let programs: Vec<_> = code.files.iter().map(read).collect();
        let (mut found, mut watched) = (Vec::new(), Vec::new());
        let mut unwatched: Vec<_> = code.beside.iter().map(PathBuf::as_path).collect();
        for ((path, loaded), program) in code.files.iter().zip(&programs) {
            let program = program.as_ref().map_err(String::clone);
            let program = program.and_then(|it| Result::as_ref(it).map_err(ToString::to_string));
            let reads = reads.get(&**path).copied().unwrap_or(0);
            match program.and_then(|program| Ok((program, usage(program, loaded, reads, suite)?))) {
                Ok((program, usage)) => watched.push(Watched { path, program, usage }),
                Err(why) => {
                    found.push((path.clone(), vec![(Row::Whole(why), None)]));
                    unwatched.push(path);
                }
            }
        }

        let loaded =
            watched.iter().map(|it| (it.path, true)).chain(unwatched.iter().map(|it| (*it, false)));
        let loaded: Vec<_> = loaded.map(|(path, is)| LoadedFile::new(self, path, is)).collect();
        self.add_exports(trace, &mut watched, &unwatched);
        for Watched { path, program, usage } in watched {
            // Without it, the file counts as plain content.
            let Some(linkage) = self.linkage_digest(path, &loaded) else { continue };
            let row = |part| (stored(program.digest(&part)), Row::Part(part));
            let rows = usage.parts.into_iter().map(row).map(|(digest, row)| (row, digest));
            found.push((
                path.into(),
                rows.chain([(Row::Linkage(loaded.clone()), Some(linkage))]).collect(),
            ));
        }
        found
    }

    /// Makes each file answer for every name that the test may have had the loader look for. A file
    /// that does not export a name today may take it over tomorrow.
    fn add_exports(&self, trace: &Trace, watched: &mut [Watched<'_>], unwatched: &[&Path]) {
        let others: Vec<_> = unwatched.iter().map(|path| self.linkage(path)).collect();
        let others: Vec<_> = others.iter().flat_map(|it| Result::as_ref(it)).collect();
        for Watched { path, program, usage } in &mut *watched {
            if let Ok(own) = &*self.linkage(path) {
                let used = program.exports().filter(|name| own.may_be_used(name, &others));
                used.for_each(|name| program.add_export(Some(name), usage));
            }
            if trace.code.has_unseen_lookups {
                program.add_export(None, usage);
            }
        }
        let mut answered = BTreeSet::new();
        loop {
            let wanted = watched.iter().flat_map(|it| &it.usage.imports).chain(&trace.code.lookups);
            let new: Vec<_> = wanted.filter(|it| answered.insert((*it).clone())).cloned().collect();
            if new.is_empty() {
                return;
            }
            for Watched { program, usage, .. } in &mut *watched {
                new.iter().for_each(|name| program.add_export(Some(name), usage));
            }
        }
    }

    fn python(&self, trace: &Trace, reads: &FxHashMap<&Path, u32>) -> Vec<FileRows> {
        let python = PythonUse::of(trace);
        let compiled = reads.iter().filter(|_| !python.modules.is_empty());
        let compiled: Vec<_> =
            compiled.filter_map(|(path, count)| Some((source_of(path)?, count))).collect();
        let rows = |(path, used): (&PathBuf, &rocsift_observe::PythonModule)| {
            // With a prefix for compiled files, the source's path is the end of the path.
            let within = path.strip_prefix("/").ok()?;
            let of_compiled = compiled.iter().filter(|(source, _)| source.ends_with(within));
            let opens = of_compiled.map(|(_, count)| *count).chain(reads.get(&**path)).sum::<u32>();
            let module = (!used.is_read && opens <= used.opens).then(|| self.module(path))?;
            let module = Result::as_ref(&module).ok()?;
            let bodies = used.lines.iter().filter_map(|&line| module.body_at(line));
            let parts: BTreeSet<_> = bodies.chain([Part::TopLevel]).collect();
            let parts =
                parts.iter().map(|part| (Row::Part(part.clone()), stored(module.digest(part))));
            let compiles = python.versions.iter().map(|it| (Row::Compiles(it.clone()), NOTED));
            Some((path.clone(), parts.chain(compiles).collect()))
        };
        python.modules.iter().filter_map(rows).collect()
    }
}

/// What a test used of a program, or why all of it counts.
fn usage(
    program: &Program,
    loaded: &Loaded,
    reads: u32,
    suite: Option<&str>,
) -> Result<Usage, String> {
    // HIP's runtime opens a loaded file again, for its device code.
    let reopens = if program.has_device_code() { loaded.reopens } else { 0 };
    if reads > loaded.loads + reopens {
        return Err("the test also read it, or ran it unwatched".into());
    }
    let entered = Vec::from_iter(loaded.entered.iter().copied());
    program.usage(&entered, suite).map_err(|error| error.to_string())
}

/// The module of which a file is the compiled form, if it is one.
fn source_of(compiled: &Path) -> Option<PathBuf> {
    let (stem, _) = compiled.file_name()?.to_str()?.strip_suffix(".pyc")?.split_once('.')?;
    let folder = compiled.parent()?;
    let folder = if folder.ends_with("__pycache__") { folder.parent()? } else { folder };
    let source = folder.join(format!("{stem}.py"));
    Some(if source.is_symlink() { source.canonicalize().unwrap_or(source) } else { source })
}
