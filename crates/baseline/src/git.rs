//! Questions to the `git` program. None of them writes to the repository or uses the network.

use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::disk;
use crate::error::{At, Error};

/// Keeps a command, and the git that it may start, off the network and out of the repository that
/// a hook's environment points to.
pub(crate) fn isolate(command: &mut Command) -> &mut Command {
    for name in ["DIR", "WORK_TREE", "INDEX_FILE", "COMMON_DIR", "OBJECT_DIRECTORY", "PREFIX"] {
        command.env_remove(format!("GIT_{name}"));
    }
    // No client knows this scheme, so each gives up before it connects.
    for name in ["http_proxy", "https_proxy", "ftp_proxy", "all_proxy"] {
        command.env(name, "offline://rocsift").env(name.to_uppercase(), "offline://rocsift");
    }
    command.env_remove("no_proxy").env_remove("NO_PROXY").envs([
        ("GIT_OPTIONAL_LOCKS", "0"),
        ("GIT_NO_LAZY_FETCH", "1"),
        ("GIT_ALLOW_PROTOCOL", "file"),
        ("GIT_TERMINAL_PROMPT", "0"),
        ("PIP_NO_INDEX", "1"),
    ])
}

fn command(dir: &Path, args: &[&str]) -> Command {
    let mut command = Command::new("git");
    isolate(&mut command).env("GIT_DEFAULT_REF_FORMAT", "files").arg("-C").arg(dir);
    // The repository of a removed submodule names a work tree that is gone.
    if !dir.join(".git").exists() && dir.join("HEAD").is_file() && dir.join("objects").is_dir() {
        command.args(["--git-dir=.", "--work-tree=."]);
    }
    command.args(["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"]);
    command.args(args.iter().map(|arg| disk::path_from(arg)));
    command
}

fn finish(mut command: Command, dir: &Path, args: &[&str]) -> Result<Vec<u8>, Error> {
    let output = disk::output(&mut command)?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let message =
        String::from_utf8_lossy(&output.stderr).lines().take(5).collect::<Vec<_>>().join("; ");
    Err(Error::Git { dir: dir.to_owned(), command: args[0].to_owned(), message })
}

/// What git printed, without the last line's end.
pub(crate) fn line(dir: &Path, args: &[&str]) -> Result<String, Error> {
    let output = finish(command(dir, args), dir, args)?;
    Ok(disk::decode(output.strip_suffix(b"\n").unwrap_or(&output)))
}

/// What git printed under `-z`.
pub(crate) fn records(dir: &Path, args: &[&str]) -> Result<Vec<String>, Error> {
    Ok(line(dir, args)?.split_terminator('\0').map(str::to_owned).collect())
}

/// The full id of a commit.
pub(crate) fn resolve(repository: &Path, revision: &str) -> Result<String, Error> {
    let name = format!("{revision}^{{commit}}");
    line(repository, &["rev-parse", "--verify", "--quiet", "--end-of-options", &name]).map_err(
        |error| match error {
            Error::Git { message, .. } if message.is_empty() => Error::MissingCommit {
                repository: repository.to_owned(),
                commit: revision.to_owned(),
            },
            other => other,
        },
    )
}

/// Where a file of the git directory lies, also for a linked work tree or a submodule.
pub(crate) fn own_file(repository: &Path, name: &str) -> Result<PathBuf, Error> {
    Ok(repository.join(disk::path_from(&line(repository, &["rev-parse", "--git-path", name])?)))
}

pub(crate) fn is_ignored(repository: &Path, path: &Path) -> bool {
    line(repository, &["check-ignore", "--quiet", "--", &disk::text_of(path)]).is_ok()
}

/// A path that differs from the checked-out commit.
pub(crate) struct Status {
    pub(crate) path: PathBuf,
    pub(crate) state: State,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum State {
    Edited,
    Untracked,
    Ignored,
}

/// What differs in the work tree, outside `build_dir`. A wholly ignored folder is one entry.
pub(crate) fn status(repository: &Path, build_dir: &Path) -> Result<Vec<Status>, Error> {
    let inside =
        build_dir.strip_prefix(repository).ok().filter(|path| !path.as_os_str().is_empty());
    let exclusion = inside.map(|path| format!(":(exclude,literal){}", disk::text_of(path)));
    let mut args =
        vec!["status", "--porcelain", "-z", "--no-renames", "-uall", "--ignored=matching", "--"];
    args.extend(exclusion.as_deref());
    let entry = |record: &String| {
        let state = match record.get(..2)? {
            "??" => State::Untracked,
            "!!" => State::Ignored,
            _ => State::Edited,
        };
        let path = disk::absolute(repository, &disk::path_from(record.get(3..)?));
        (inside.is_none() || !path.starts_with(build_dir)).then_some(Status { path, state })
    };
    Ok(records(repository, &args)?.iter().filter_map(entry).collect())
}

/// The text of each path at `commit`; empty where it has no such file.
pub(crate) fn texts(
    repository: &Path,
    commit: &str,
    paths: &[String],
) -> Result<Vec<String>, Error> {
    let mut questions = tempfile::tempfile().at(&std::env::temp_dir())?;
    for path in paths {
        let question = disk::path_from(&format!("{commit}:{}\n", path.replace('\n', "?")));
        questions.write_all(question.as_os_str().as_encoded_bytes()).at(repository)?;
    }
    questions.rewind().at(repository)?;
    let args = ["cat-file", "--batch=%(objectsize)"];
    let mut batch = command(repository, &args);
    batch.stdin(questions);
    let answers = finish(batch, repository, &args)?;
    let mut rest = answers.as_slice();
    let mut next = || {
        let (header, body) = rest.split_at(rest.iter().position(|&byte| byte == b'\n')? + 1);
        rest = body;
        let size: usize = disk::decode(header).trim().parse().ok()?;
        rest = body.get(size + 1..)?;
        Some(disk::decode(&body[..size]))
    };
    Ok(paths.iter().map(|_| next().unwrap_or_default()).collect())
}
