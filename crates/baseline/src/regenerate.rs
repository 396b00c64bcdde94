//! Brings a manifest up to date, running the configure step no more often than Ninja would.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::{Duration, SystemTime};

use rocsift_ninja::{Edge, Manifest};

use crate::cache::Cache;
use crate::disk;
use crate::error::{At, Error};

/// The files whose change makes Ninja regenerate the manifest, as absolute paths.
pub fn configure_inputs(manifest: &Manifest) -> Vec<PathBuf> {
    let Some(edge) = regeneration(manifest) else { return Vec::new() };
    let inputs = edge.explicit_inputs().iter().chain(edge.implicit_inputs());
    inputs
        .map(|&node| rocsift_inventory::absolute(manifest.build_dir(), manifest.path(node)))
        .collect()
}

/// The step that writes the manifest itself.
fn regeneration(manifest: &Manifest) -> Option<Edge<'_>> {
    let writer = |file: &Path| {
        let relative = file.strip_prefix(manifest.build_dir()).unwrap_or(file);
        manifest.producer(manifest.node(relative)?).filter(|edge| !edge.is_phony())
    };
    manifest.files().iter().find_map(|file| writer(file))
}

pub(crate) fn read(dir: &Path, file: &str) -> Result<Manifest, Error> {
    Ok(Manifest::load(dir, file)?)
}

/// Loads the manifest, regenerated first if it is out of date.
pub(crate) fn if_stale(dir: &Path, file: &str) -> Result<Manifest, Error> {
    let written = rocsift_sys::modified(&dir.join(file));
    let manifest = read(dir, file)?;
    if is_plainly_fresh(&manifest, written)? {
        return Ok(manifest);
    }
    // Ninja has the last word, as its log may know better than the times of the files.
    let _lock = prepare(dir)?;
    let mut ninja = Command::new(ninja(dir)?);
    let output = disk::output(ninja.current_dir(dir).args(["-f", file, file]))?;
    if output.status.success() && rocsift_sys::modified(&dir.join(file)) == written {
        return Ok(manifest);
    }
    drop(manifest);
    check(dir, file, &output)
}

/// Runs the configure step `without` some cache entries, and loads what it wrote.
pub(crate) fn now(dir: &Path, file: &str, without: &[&str]) -> Result<Manifest, Error> {
    let _lock = prepare(dir)?;
    let cache = Cache::read(dir)?;
    let output = if cache.get("CMAKE_GENERATOR").is_some() {
        let mut cmake = Command::new(cmake(&cache));
        cmake.args(without.iter().map(|name| format!("-U{name}")));
        disk::output(cmake.current_dir(dir).arg(cache_dir(&cache, dir)))?
    } else {
        let manifest = read(dir, file)?;
        let Some(edge) = regeneration(&manifest) else { return Ok(manifest) };
        run_step(dir, edge)?
    };
    check(dir, file, &output)
}

/// Whether Ninja says that it has nothing to do for the default targets.
pub(crate) fn is_built(dir: &Path, file: &str) -> Result<bool, Error> {
    let output = disk::output(Command::new(ninja(dir)?).current_dir(dir).args(["-n", "-f", file]))?;
    Ok(output.stdout.ends_with(b"ninja: no work to do.\n"))
}

pub(crate) fn ninja(dir: &Path) -> Result<PathBuf, Error> {
    let found = Cache::read(dir)?.path("CMAKE_MAKE_PROGRAM").filter(|path| path.is_file());
    Ok(found.unwrap_or("ninja".into()))
}

/// The CMake that made the tree, while it exists.
pub(crate) fn cmake(cache: &Cache) -> PathBuf {
    cache.path("CMAKE_COMMAND").filter(|path| path.is_file()).unwrap_or("cmake".into())
}

/// The tree's path as CMake spells it. Another spelling would change every command.
pub(crate) fn cache_dir(cache: &Cache, dir: &Path) -> PathBuf {
    cache.path("CMAKE_CACHEFILE_DIR").unwrap_or(dir.to_owned())
}

/// Takes the lock, unless regenerating would write to the place that the tree was copied from.
fn prepare(dir: &Path) -> Result<std::fs::File, Error> {
    check_in_place(dir)?;
    disk::lock(dir, "regenerate.lock")
}

pub(crate) fn check_in_place(dir: &Path) -> Result<(), Error> {
    let was = cache_dir(&Cache::read(dir)?, dir);
    if was.canonicalize().ok().as_deref() != Some(dir) {
        return Err(Error::Moved { dir: dir.to_owned(), was });
    }
    Ok(())
}

fn is_plainly_fresh(manifest: &Manifest, written: Option<SystemTime>) -> Result<bool, Error> {
    let Some(edge) = regeneration(manifest) else { return Ok(true) };
    let dir = manifest.build_dir();
    let path = |node| dir.join(manifest.path(node));
    let mut fresh = edge.outputs().iter().all(|&node| path(node).exists());
    for &input in edge.explicit_inputs().iter().chain(edge.implicit_inputs()) {
        match manifest.producer(input).filter(|step| !step.is_phony()) {
            // It touches its output if a glob's result changed. Ninja would first read the whole
            // manifest again.
            Some(step)
                if step.rule() == "VERIFY_GLOBS"
                    && path(input).canonicalize().is_ok_and(|file| file.starts_with(dir)) =>
            {
                fresh = fresh && run_step(dir, step)?.status.success();
            }
            Some(_) => fresh = false,
            None => {}
        }
        if path(input).metadata().is_ok_and(|found| !found.is_file() && !found.is_dir()) {
            // CMake would wait on a FIFO, and read a device, for ever.
            return Err(io::Error::other("not a regular file")).at(&path(input));
        }
        let modified = rocsift_sys::modified(&path(input));
        let is_older = modified.is_some() && modified <= written;
        if !is_older && modified > Some(SystemTime::now() + Duration::from_secs(60)) {
            return Err(Error::Future { path: path(input) });
        }
        fresh &= is_older;
    }
    Ok(fresh)
}

fn run_step(dir: &Path, step: Edge<'_>) -> Result<Output, Error> {
    disk::output(Command::new("/bin/sh").current_dir(dir).arg("-c").arg(step.command()?))
}

/// Some projects write a manifest that Ninja rejects when they are configured a second time.
fn check(dir: &Path, file: &str, output: &Output) -> Result<Manifest, Error> {
    let manifest = read(dir, file)
        .map_err(|error| Error::Broken { dir: dir.to_owned(), message: error.to_string() })?;
    if output.status.success() { Ok(manifest) } else { Err(failure(dir.join(file), output)) }
}

/// The error of a configure step that was to write `manifest`.
pub(crate) fn failure(manifest: PathBuf, output: &Output) -> Error {
    let printed = [&output.stdout[..], &output.stderr].concat();
    let printed = String::from_utf8_lossy(&printed);
    let lines: Vec<&str> = printed.lines().collect();
    let first = lines.iter().position(|line| line.starts_with("CMake Error"));
    let shown = lines.iter().skip(first.unwrap_or(lines.len().saturating_sub(20))).take(20);
    Error::Regeneration { manifest, output: shown.copied().collect::<Vec<_>>().join("\n") }
}
