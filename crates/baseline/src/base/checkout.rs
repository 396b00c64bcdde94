//! Checks a commit out beside the user's repository, borrowing its objects and writing nothing to it.

use std::fs;
use std::path::{Path, PathBuf};

use crate::disk;
use crate::error::{At, Error};
use crate::git::{self, State};

/// Makes `to` a repository with `commit` and its submodules checked out. It has the tags, branch
/// and remote of `from`, since projects ask git for those when they configure.
pub(super) fn commit(from: &Path, commit: &str, to: &Path) -> Result<(), Error> {
    git::resolve(from, commit)?;
    fs::create_dir_all(to).at(to)?;
    let format = if commit.len() == 64 { "--object-format=sha256" } else { "--object-format=sha1" };
    git::line(to, &["init", "--template=", format])?;
    borrow(from, to)?;
    match git::line(from, &["symbolic-ref", "--quiet", "HEAD"]) {
        Ok(branch) => {
            git::line(to, &["symbolic-ref", "HEAD", &branch])?;
            git::line(to, &["update-ref", "HEAD", commit])?
        }
        Err(_) => git::line(to, &["update-ref", "--no-deref", "HEAD", commit])?,
    };
    git::line(to, &["read-tree", "--reset", "-u", "HEAD"])?;
    submodules(from, to)
}

/// Makes `to` a copy of the work tree as it is now.
pub(super) fn work_tree(from: &Path, build_dir: &Path, to: &Path) -> Result<(), Error> {
    commit(from, &git::resolve(from, "HEAD")?, to)?;
    for entry in git::status(from, build_dir)?.iter().filter(|entry| entry.state != State::Ignored)
    {
        let copy = to.join(entry.path.strip_prefix(from).unwrap_or(Path::new(".git/elsewhere")));
        disk::remove(&copy);
        if is_repository(&entry.path) {
            work_tree(&entry.path, build_dir, &copy)?;
        } else if entry.path.symlink_metadata().is_ok() {
            disk::copy(&entry.path, &copy)?;
        }
    }
    Ok(())
}

fn is_repository(path: &Path) -> bool {
    !path.is_symlink() && path.join(".git").exists()
}

fn borrow(from: &Path, to: &Path) -> Result<(), Error> {
    let write = |name: &str, text: String| {
        let path = to.join(".git").join(name);
        path.parent().map_or(Ok(()), fs::create_dir_all).at(&path)?;
        fs::write(&path, disk::path_from(&format!("{text}\n")).as_os_str().as_encoded_bytes())
            .at(&path)
    };
    write("objects/info/alternates", disk::text_of(git::own_file(from, "objects")?))?;
    let refs = git::line(
        from,
        &["for-each-ref", "--format=%(objectname) %(refname)", "refs/tags", "refs/remotes"],
    )?;
    if !refs.is_empty() {
        write("packed-refs", refs)?;
    }
    for name in ["shallow", "info/attributes", "info/exclude", "info/sparse-checkout"] {
        let original = git::own_file(from, name)?;
        if original.is_file() {
            disk::copy(&original, &to.join(".git").join(name))?;
        }
    }
    let wanted =
        r"^(core\.(sparsecheckout.*|autocrlf|eol|symlinks|abbrev)|remote\..*\.url|filter\..*)$";
    for setting in git::records(from, &["config", "-z", "--get-regexp", wanted]).unwrap_or_default()
    {
        let (name, value) = setting.split_once('\n').unwrap_or((&setting, "true"));
        git::line(to, &["config", "--", name, value])?;
    }
    let large_files = git::own_file(from, "objects")?.with_file_name("lfs");
    if large_files.is_dir() {
        git::line(to, &["config", "lfs.storage", &disk::text_of(large_files)])?;
        git::line(to, &["config", "lfs.skipDownloadErrors", "true"])?;
    }
    Ok(())
}

/// Checks out each submodule that the user has. One that the user never fetched stays empty, as it is today.
fn submodules(from: &Path, to: &Path) -> Result<(), Error> {
    for entry in git::records(to, &["ls-files", "--stage", "-z"])? {
        let Some((id, path)) =
            entry.strip_prefix("160000 ").and_then(|rest| rest.split_once(" 0\t"))
        else {
            continue;
        };
        let here = from.join(disk::path_from(path));
        if let Some(origin) =
            is_repository(&here).then_some(here).or_else(|| former_submodule(from, to, path))
        {
            commit(&origin, id, &to.join(disk::path_from(path)))?;
        }
    }
    Ok(())
}

/// Git keeps the repository of a submodule that was moved or removed, under its name.
fn former_submodule(from: &Path, to: &Path, path: &str) -> Option<PathBuf> {
    let entries =
        git::records(to, &["config", "-z", "--file", ".gitmodules", "--get-regexp", r"\.path$"])
            .ok()?;
    let suffix = format!(".path\n{path}");
    let name =
        entries.iter().find_map(|entry| entry.strip_prefix("submodule.")?.strip_suffix(&suffix))?;
    let is_still_there = from.join(disk::path_from(path)).is_dir();
    git::own_file(from, &format!("modules/{name}"))
        .ok()
        .filter(|dir| dir.is_dir() && !is_still_there)
}
