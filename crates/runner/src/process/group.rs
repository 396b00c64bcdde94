//! A process group that dies with its owner.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::process::Child;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::process::{self, Pid, PidfdFlags, Signal, WaitId, WaitIdOptions, WaitOptions};

use super::{End, Guardian};

/// A process stuck in the GPU driver survives SIGKILL, and must not hold the run up.
const UNKILLABLE: Duration = Duration::from_secs(5);

/// The leader is not reaped before the group is killed, so its id cannot pass to a stranger.
#[derive(Debug)]
pub(super) struct Group {
    leader: Pid,
    /// Absent before Linux 5.3.
    exit_fd: Option<OwnedFd>,
    guardian: Arc<Guardian>,
}

impl Group {
    pub(super) fn new(leader: Child, guardian: Arc<Guardian>) -> Self {
        let leader = Pid::from_child(&leader);
        guardian.watch(leader);
        Self { leader, exit_fd: process::pidfd_open(leader, PidfdFlags::empty()).ok(), guardian }
    }

    pub(super) fn id(&self) -> Pid {
        self.leader
    }

    /// Becomes readable when the leader ends.
    pub(super) fn exit_fd(&self) -> Option<BorrowedFd<'_>> {
        self.exit_fd.as_ref().map(AsFd::as_fd)
    }

    pub(super) fn ended(&self) -> Option<End> {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        match process::waitid(WaitId::Pid(self.leader), options) {
            Ok(status) => status.map(|status| match status.terminating_signal() {
                Some(signal) => End::Signalled(signal),
                None => End::Exited(status.exit_status().unwrap_or(-1)),
            }),
            Err(Errno::INTR) => None,
            // Someone else reaped it. An unknown status is not a good one.
            Err(_) => Some(End::Exited(-1)),
        }
    }

    pub(super) fn signal(&self, signal: Signal) {
        _ = process::kill_process_group(self.leader, signal);
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        // The leader may have moved to another group.
        _ = process::kill_process(self.leader, Signal::KILL);
        self.guardian.forget(self.leader);
        reap(|| process::waitpid(Some(self.leader), WaitOptions::NOHANG).map(|one| one.is_some()));
        reap(|| process::waitpgid(self.leader, WaitOptions::NOHANG).map(|one| one.is_some()));
    }
}

/// Calls `wait`, which says whether it reaped a child, until no child is left.
pub(super) fn reap(mut wait: impl FnMut() -> Result<bool, Errno>) {
    let started = Instant::now();
    while let Ok(reaped) = wait() {
        if started.elapsed() > UNKILLABLE {
            return;
        }
        if !reaped {
            thread::sleep(Duration::from_millis(1));
        }
    }
}

/// Groups whose leaders have ended, but whose other members may live as long as this does.
#[derive(Debug, Default)]
pub(crate) struct Lingering(Mutex<Vec<Group>>);

impl Lingering {
    pub(super) fn keep(&self, mut group: Group) {
        group.exit_fd = None;
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(group);
    }
}
