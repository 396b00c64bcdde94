//! Copies of a repository, which borrow its objects and write nothing to it.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gix::bstr::ByteSlice;

use crate::program::{Offline, os};
use crate::{Error, Repository};

/// A path that differs from the checked-out commit.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Status {
    /// Absolute. A folder that is wholly ignored is one entry.
    pub path: PathBuf,
    /// How it differs.
    pub state: State,
}

/// How a path differs from the checked-out commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// git tracks it.
    Edited,
    /// git would track it.
    Untracked,
    /// git was told to ignore it.
    Ignored,
}

impl Repository {
    /// Makes the private folder `to` a repository with `commit` and its submodules checked out. It
    /// has this one's tags, branch and remote, since projects ask git for those when they configure.
    pub fn check_out(&self, commit: &str, to: &Path) -> Result<(), Error> {
        check_out(Offline(self.root()), commit.as_bytes(), to)
    }

    /// Makes the private folder `to` a copy of the work tree as it is now, without `build_dir`.
    pub fn copy_work_tree(&self, build_dir: &Path, to: &Path) -> Result<(), Error> {
        copy_work_tree(Offline(self.root()), build_dir, to)
    }

    /// What differs in the work tree outside `build_dir`, with the files that git ignores.
    pub fn status(&self, build_dir: &Path) -> Result<Vec<Status>, Error> {
        status(Offline(self.root()), build_dir)
    }

    /// Whether git was told to ignore a path.
    pub fn ignores(&self, path: &Path) -> bool {
        Offline(self.root()).run(&[&"check-ignore", &"--quiet", &"--", &path]).is_ok()
    }
}

fn check_out(from: Offline<'_>, commit: &[u8], to: &Path) -> Result<(), Error> {
    let (copy, commit) = (Offline(to), os(commit));
    from.run(&[&"cat-file", &"-e", &commit]).map_err(|_| Error::MissingRef {
        reference: commit.to_string_lossy().into_owned(),
        cure: format!("fetch it in {}, or pass a snapshot of the base", from.0.display()),
    })?;
    std::fs::create_dir_all(to).map_err(unwritable(to))?;
    let format = if commit.len() == 64 { "--object-format=sha256" } else { "--object-format=sha1" };
    copy.run(&[&"init", &"--template=", &format])?;
    borrow(from, copy)?;
    match from.run(&[&"symbolic-ref", &"--quiet", &"HEAD"]) {
        Ok(branch) => {
            copy.run(&[&"symbolic-ref", &"HEAD", &os(&branch)])?;
            copy.run(&[&"update-ref", &"HEAD", &commit])?
        }
        Err(_) => copy.run(&[&"update-ref", &"--no-deref", &"HEAD", &commit])?,
    };
    copy.run(&[&"read-tree", &"--reset", &"-u", &"HEAD"])?;
    submodules(from, copy)
}

fn copy_work_tree(from: Offline<'_>, build_dir: &Path, to: &Path) -> Result<(), Error> {
    check_out(from, &from.run(&[&"rev-parse", &"--verify", &"HEAD"])?, to)?;
    for Status { path, state } in status(from, build_dir)? {
        let Some(inside) = path.strip_prefix(from.0).ok().filter(|_| state != State::Ignored)
        else {
            continue;
        };
        let copy = to.join(inside);
        rocsift_sys::remove(&copy).or_else(ignore_file_above).map_err(unwritable(&copy))?;
        if is_repository(&path) {
            copy_work_tree(Offline(&path), build_dir, &copy)?;
        } else if path.symlink_metadata().is_ok() {
            rocsift_sys::copy_tree(&path, &copy).map_err(unwritable(&copy))?;
        }
    }
    Ok(())
}

/// A folder whose files were deleted may have become a file itself.
fn ignore_file_above(error: io::Error) -> io::Result<()> {
    if error.kind() == io::ErrorKind::NotADirectory { Ok(()) } else { Err(error) }
}

fn status(git: Offline<'_>, build_dir: &Path) -> Result<Vec<Status>, Error> {
    let inside = build_dir.strip_prefix(git.0).ok().filter(|path| !path.as_os_str().is_empty());
    let mut paths = OsString::from(if inside.is_some() { ":(exclude,literal)" } else { "." });
    paths.extend(inside.map(Path::as_os_str));
    let records = git.records(&[
        &"status",
        &"--porcelain",
        &"-z",
        &"--no-renames",
        &"-uall",
        &"--ignored=matching",
        &"--",
        &paths,
    ])?;
    let entry = |record: &Vec<u8>| {
        let state = match record.get(..2)? {
            b"??" => State::Untracked,
            b"!!" => State::Ignored,
            _ => State::Edited,
        };
        let path: PathBuf = git.0.join(os(record.get(3..)?)).components().collect();
        (inside.is_none() || !path.starts_with(build_dir)).then_some(Status { path, state })
    };
    Ok(records.iter().filter_map(entry).collect())
}

fn is_repository(path: &Path) -> bool {
    !path.is_symlink() && path.join(".git").exists()
}

fn borrow(from: Offline<'_>, to: Offline<'_>) -> Result<(), Error> {
    let write = |name: &str, text: &[u8]| {
        let path = to.0.join(".git").join(name);
        rocsift_sys::write(&path, [text.trim_ascii_end(), b"\n"].concat())
            .map_err(unwritable(&path))
    };
    let objects = from.own_file("objects")?;
    write("objects/info/alternates", objects.as_os_str().as_bytes())?;
    let refs = from.run(&[
        &"for-each-ref",
        &"--format=%(objectname) %(refname)",
        &"refs/tags",
        &"refs/remotes",
    ])?;
    if !refs.is_empty() {
        write("packed-refs", &refs)?;
    }
    for name in ["shallow", "info/attributes", "info/exclude", "info/sparse-checkout"] {
        if let Some(text) =
            rocsift_sys::read(&from.own_file(name)?).ok().filter(|it| !it.is_empty())
        {
            write(name, &text)?;
        }
    }
    let wanted =
        r"^(core\.(sparsecheckout.*|autocrlf|eol|symlinks|abbrev)|remote\..*\.url|filter\..*)$";
    for setting in from.records(&[&"config", &"-z", &"--get-regexp", &wanted]).unwrap_or_default() {
        let (name, value) = setting.split_once_str("\n").unwrap_or((&setting, b"true"));
        to.run(&[&"config", &"--", &os(name), &os(value)])?;
    }
    let large_files = objects.with_file_name("lfs");
    if large_files.is_dir() {
        to.run(&[&"config", &"lfs.storage", &large_files])?;
        to.run(&[&"config", &"lfs.skipDownloadErrors", &"true"])?;
    }
    Ok(())
}

/// Checks out each submodule that the user has. One that was never fetched stays empty, as it is today.
pub(crate) fn submodules(from: Offline<'_>, to: Offline<'_>) -> Result<(), Error> {
    for entry in to.records(&[&"ls-files", &"--stage", &"-z"])? {
        let Some((id, path)) =
            entry.strip_prefix(b"160000 ").and_then(|it| it.split_once_str(" 0\t"))
        else {
            continue;
        };
        let here = from.0.join(os(path));
        let origin =
            is_repository(&here).then_some(here).or_else(|| former_submodule(from, to, path));
        if let Some(origin) = origin {
            check_out(Offline(&origin), id, &to.0.join(os(path)))?;
        }
    }
    Ok(())
}

/// git keeps the repository of a submodule that was moved or removed, under its name.
fn former_submodule(from: Offline<'_>, to: Offline<'_>, path: &[u8]) -> Option<PathBuf> {
    let entries = to
        .records(&[&"config", &"-z", &"--file", &".gitmodules", &"--get-regexp", &r"\.path$"])
        .ok()?;
    let suffix = [b".path\n", path].concat();
    let name =
        entries.iter().find_map(|it| it.strip_prefix(b"submodule.")?.strip_suffix(&*suffix))?;
    let is_still_there = from.0.join(os(path)).is_dir();
    let kept = from.own_file(Path::new("modules").join(os(name))).ok();
    kept.filter(|dir| dir.is_dir() && !is_still_there)
}

pub(crate) fn unwritable(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::Unwritable { path: path.to_owned(), cause }
}
