//! Runs a configure command so that it can write only in its scratch folder.

use std::io::Write;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use std::{io, thread};

use landlock::{ABI, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, path_beneath_rules};
use rocsift_syntax::{secret, text};

use crate::disk;
use crate::error::{At, Error};

/// Runs `command` with its output in `log`. The inner error says how it failed.
pub(super) fn run(
    mut command: Command,
    scratch: &Path,
    log: &Path,
    signal: &AtomicUsize,
) -> Result<Result<(), String>, Error> {
    rocsift_sys::write(log, "").at(log)?;
    let mut file = std::fs::File::options().append(true).open(log).at(log)?;
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let words: Vec<_> = words.map(|word| secret::conceal(&text::of(word)).into_owned()).collect();
    writeln!(file, "{}", secret::without_hashes(&words.join(" "))).at(log)?;

    let temporary = scratch.join(".rocsift-tmp");
    std::fs::create_dir_all(&temporary).at(&temporary)?;
    rocsift_change::isolate(&mut command)
        .envs([("TMPDIR", &temporary), ("XDG_CACHE_HOME", &temporary)])
        .env("CCACHE_DISABLE", "1")
        .stdin(Stdio::null())
        .stdout(file.try_clone().at(log)?)
        .stderr(file);
    let is_stopped = || signal.load(Ordering::SeqCst) != 0;
    // Landlock binds the thread that asks for it, and whatever that thread starts.
    let status = thread::scope(|scope| {
        let confined =
            || allow_writes_only_in(scratch).and_then(|()| status_of(&mut command, is_stopped));
        let thread = thread::Builder::new().spawn_scoped(scope, confined)?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    });
    Ok(match status {
        // That is no failure of the project's, from which anything may be concluded.
        _ if is_stopped() => return Err(Error::Stopped),
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(status.to_string()),
        Err(cause) => Err(disk::not_started(&command, cause).to_string()),
    })
}

fn status_of(command: &mut Command, is_stopped: impl Fn() -> bool) -> io::Result<ExitStatus> {
    let mut child = command.spawn()?;
    while !is_stopped() {
        match child.try_wait()? {
            Some(status) => return Ok(status),
            None => thread::sleep(Duration::from_millis(10)),
        }
    }
    child.kill()?;
    child.wait()
}

/// It does nothing on a kernel without Landlock, which came in Linux 5.13.
fn allow_writes_only_in(scratch: &Path) -> io::Result<()> {
    let writes = AccessFs::from_write(ABI::V3);
    let restrict = || {
        let rules = path_beneath_rules([scratch, Path::new("/dev")], writes);
        Ruleset::default().handle_access(writes)?.create()?.add_rules(rules)?.restrict_self()
    };
    restrict().map(drop).map_err(io::Error::other)
}
