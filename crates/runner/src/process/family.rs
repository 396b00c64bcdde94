//! Finds the descendants of our processes, also those that left their process group.

use std::collections::HashMap;
use std::fs;

use rustix::process::{self, Pid, Signal, WaitOptions, getpid, kill_process};

use super::group::reap;

/// A process. The start time tells it from a later one with the same id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Member {
    pid: Pid,
    started: u64,
}

pub(super) fn descendants(root: Pid) -> Vec<Member> {
    descendants_sparing(root, &[])
}

/// Leaves out the children in `spared`, and all below them.
fn descendants_sparing(root: Pid, spared: &[Member]) -> Vec<Member> {
    let mut children = children_by_parent();
    let mut found = children.remove(&root).unwrap_or_default();
    found.retain(|child| !spared.contains(child));
    let mut next = 0;
    while let Some(member) = found.get(next) {
        found.extend(children.remove(&member.pid).unwrap_or_default());
        next += 1;
    }
    found
}

pub(super) fn kill(members: &[Member]) {
    for member in members {
        if read(member.pid).is_some_and(|(now, _)| now == *member) {
            _ = kill_process(member.pid, Signal::KILL);
        }
    }
}

/// While this lives, orphans become our children. Dropping it kills all new descendants.
pub(crate) struct Adoption {
    before: Vec<Member>,
    was_reaper: Option<Pid>,
}

impl Adoption {
    pub(crate) fn begin() -> Self {
        let was_reaper = process::child_subreaper().ok().flatten();
        _ = process::set_child_subreaper(Some(getpid()));
        Self { before: descendants(getpid()), was_reaper }
    }
}

impl Drop for Adoption {
    fn drop(&mut self) {
        // A stray may fork while it is being killed, so look again until none is left.
        reap(|| {
            let strays = descendants_sparing(getpid(), &self.before);
            kill(&strays);
            for stray in &strays {
                _ = process::waitpid(Some(stray.pid), WaitOptions::NOHANG);
            }
            if strays.is_empty() { Err(rustix::io::Errno::CHILD) } else { Ok(false) }
        });
        _ = process::set_child_subreaper(self.was_reaper);
    }
}

fn children_by_parent() -> HashMap<Pid, Vec<Member>> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?));
    let mut children = HashMap::<_, Vec<_>>::new();
    for (member, parent) in pids.filter_map(read) {
        children.entry(parent).or_default().push(member);
    }
    children
}

/// A process and its parent.
fn read(pid: Pid) -> Option<(Member, Pid)> {
    let stat = fs::read(format!("/proc/{}/stat", pid.as_raw_nonzero())).ok()?;
    // The program's name comes first, in brackets, and may hold anything.
    let after_name = &stat[memchr::memrchr(b')', &stat)? + 1..];
    let mut fields = str::from_utf8(after_name).ok()?.split_whitespace();
    let parent = Pid::from_raw(fields.nth(1)?.parse().ok()?)?;
    Some((Member { pid, started: fields.nth(17)?.parse().ok()? }, parent))
}
