//! Finds the descendants of our processes, also those that left their process group.

use std::collections::HashMap;
use std::fs;

use rustix::process::{Pid, Signal, kill_process};

/// A process. The start time tells it from a later one with the same id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Member {
    pid: Pid,
    started: u64,
}

pub(super) fn descendants(root: Pid) -> Vec<Member> {
    let mut children = children_by_parent();
    let mut found = children.remove(&root).unwrap_or_default();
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
