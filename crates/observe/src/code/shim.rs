//! Puts a process between us and a traced program.
//!
//! The kernel reports a traced child's stops to any thread of ours that waits for it, and gives its
//! exit status only once. With a parent of its own, the program reports its stops to the tracer
//! alone, and the caller waits for that parent, which ends just as the program did.
#![allow(unsafe_code, reason = "code between fork and exec")]

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::ptr::null_mut;

/// Makes the command's program send its id over `line`, and wait for a byte before it starts.
pub(super) fn add_to(command: &mut Command, line: UnixStream) {
    // SAFETY: `split` allocates nothing and takes no lock, as is needed after a fork.
    unsafe { command.pre_exec(move || split(line.as_raw_fd())) };
}

/// Returns in the new child alone.
fn split(line: RawFd) -> io::Result<()> {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: the calls are async-signal-safe, and get pointers to locals of the right size, each
    // of which is written before it is read.
    unsafe {
        // What is sent to the process group is for the program to handle.
        libc::sigfillset(all.as_mut_ptr());
        libc::sigprocmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
        match libc::fork() {
            -1 => return Err(io::Error::last_os_error()),
            0 => {}
            program => mirror(program),
        }
        let (id, mut answer) = (libc::getpid().to_ne_bytes(), 0_u8);
        if libc::send(line, id.as_ptr().cast(), id.len(), libc::MSG_NOSIGNAL) > 0 {
            libc::read(line, (&raw mut answer).cast(), 1);
        }
        libc::sigprocmask(libc::SIG_SETMASK, before.as_ptr(), null_mut());
    }
    Ok(())
}

/// Waits for the program, and ends in the same way.
fn mirror(program: libc::pid_t) -> ! {
    let (mut status, mut only) = (0, MaybeUninit::uninit());
    // SAFETY: as in `split`. Nothing that owns a descriptor runs again in this process.
    unsafe {
        // Others wait for the ends of pipes that we have inherited.
        if libc::syscall(libc::SYS_close_range, 0, u32::MAX, 0) != 0 {
            (0..libc::sysconf(libc::_SC_OPEN_MAX) as RawFd).for_each(|fd| _ = libc::close(fd));
        }
        let ended = libc::waitpid(program, &mut status, 0);
        // The watcher learns only at the next call that a signal has interrupted one.
        libc::access(c"/proc".as_ptr(), libc::F_OK);
        if ended != program {
            libc::_exit(127);
        } else if libc::WIFEXITED(status) {
            libc::_exit(libc::WEXITSTATUS(status));
        }
        let signal = libc::WTERMSIG(status);
        // Our core must not replace the program's.
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
        libc::signal(signal, libc::SIG_DFL);
        libc::sigemptyset(only.as_mut_ptr());
        libc::sigaddset(only.as_mut_ptr(), signal);
        libc::sigprocmask(libc::SIG_UNBLOCK, only.as_ptr(), null_mut());
        libc::kill(libc::getpid(), signal);
        libc::_exit(128 + signal)
    }
}
