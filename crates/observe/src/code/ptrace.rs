//! Safe forms of the `ptrace` requests that we make, for x86-64.
#![allow(unsafe_code, reason = "rustix has no ptrace")]

use std::io;

/// A thread that the calling thread traces. Most requests need it to be stopped, and fail if it has
/// been killed meanwhile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Task(pub(super) i32);

/// Positions in the kernel's `user_regs_struct`.
pub(super) mod register {
    pub(in crate::code) const RSI: u64 = 13;
    pub(in crate::code) const RIP: u64 = 16;
    pub(in crate::code) const RSP: u64 = 19;
    /// By the number that an instruction gives a register.
    pub(in crate::code) const BY_NUMBER: [u64; 16] =
        [10, 11, 12, 5, 19, 4, 13, 14, 9, 8, 7, 6, 3, 2, 1, 0];
}

/// What a task has to report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Event {
    Ended,
    /// It is about to get this signal.
    Signal(i32),
    /// It has started another program.
    Exec,
    /// It has a new child or thread.
    Fork,
    /// It waits for a child with which it shares its memory.
    Vfork,
    /// A signal has stopped its whole process.
    Suspended,
    /// It is new, or we have interrupted it.
    Other,
}

/// The next event of a task that this thread traces. `None` if there is no task, or if there is no
/// event yet and we are not to `block`.
pub(super) fn wait(block: bool) -> Option<(Task, Event)> {
    let flags = libc::__WALL | libc::__WNOTHREAD | if block { 0 } else { libc::WNOHANG };
    let mut status = 0;
    let task = loop {
        // SAFETY: the kernel writes only to `status`.
        match unsafe { libc::waitpid(-1, &mut status, flags) } {
            -1 if io::Error::last_os_error().kind() == io::ErrorKind::Interrupted => {}
            ..=0 => return None,
            id => break Task(id),
        }
    };
    let event = match (status >> 16, libc::WSTOPSIG(status)) {
        _ if !libc::WIFSTOPPED(status) => Event::Ended,
        (0, signal) => Event::Signal(signal),
        (libc::PTRACE_EVENT_EXEC, _) => Event::Exec,
        (libc::PTRACE_EVENT_FORK | libc::PTRACE_EVENT_CLONE, _) => Event::Fork,
        (libc::PTRACE_EVENT_VFORK, _) => Event::Vfork,
        (libc::PTRACE_EVENT_STOP, signal) if signal != libc::SIGTRAP => Event::Suspended,
        _ => Event::Other,
    };
    Some((task, event))
}

impl Task {
    /// Starts to trace it and all that it starts, without stopping it.
    pub(super) fn seize(self) -> io::Result<()> {
        let options = libc::PTRACE_O_TRACEEXEC
            | libc::PTRACE_O_TRACECLONE
            | libc::PTRACE_O_TRACEFORK
            | libc::PTRACE_O_TRACEVFORK;
        self.order(libc::PTRACE_SEIZE, 0, options as u64)
    }

    /// Lets it go on, with a signal unless that is 0.
    pub(super) fn resume(self, signal: i32) {
        _ = self.order(libc::PTRACE_CONT, 0, signal as u64);
    }

    /// Leaves it suspended until it gets `SIGCONT`.
    pub(super) fn listen(self) {
        _ = self.order(libc::PTRACE_LISTEN, 0, 0);
    }

    pub(super) fn interrupt(self) {
        _ = self.order(libc::PTRACE_INTERRUPT, 0, 0);
    }

    pub(super) fn detach(self, signal: i32) {
        _ = self.order(libc::PTRACE_DETACH, 0, signal as u64);
    }

    pub(super) fn register(self, position: u64) -> io::Result<u64> {
        Ok(self.ask(libc::PTRACE_PEEKUSER, 8 * position)?[0])
    }

    pub(super) fn set_register(self, position: u64, value: u64) -> io::Result<()> {
        self.order(libc::PTRACE_POKEUSER, 8 * position, value)
    }

    pub(super) fn word(self, address: u64) -> io::Result<u64> {
        Ok(self.ask(libc::PTRACE_PEEKDATA, address)?[0])
    }

    pub(super) fn set_word(self, address: u64, value: u64) -> io::Result<()> {
        self.order(libc::PTRACE_POKEDATA, address, value)
    }

    pub(super) fn set_byte(self, address: u64, value: u8) -> io::Result<()> {
        let mut bytes = self.word(address & !7)?.to_le_bytes();
        bytes[address as usize & 7] = value;
        self.set_word(address & !7, u64::from_le_bytes(bytes))
    }

    /// The other task of its last event: a new child, or the id that it had before an `exec`, which
    /// makes any thread the main one.
    pub(super) fn other(self) -> io::Result<Self> {
        Ok(Self(self.ask(libc::PTRACE_GETEVENTMSG, 0)?[0] as i32))
    }

    /// Whether the signal at which it has stopped comes from a breakpoint instruction.
    pub(super) fn is_at_breakpoint(self) -> io::Result<bool> {
        Ok(self.ask(libc::PTRACE_GETSIGINFO, 0)?[1] as i32 == libc::SI_KERNEL)
    }

    /// Makes a request that reads and writes none of our memory.
    fn order(self, request: impl Into<i64>, address: u64, data: u64) -> io::Result<()> {
        // SAFETY: for these requests, the arguments are numbers or addresses in the other process.
        match unsafe { libc::syscall(libc::SYS_ptrace, request.into(), self.0, address, data) } {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(()),
        }
    }

    /// Makes a request whose answer is a word or a `siginfo_t`.
    fn ask(self, request: impl Into<i64>, address: u64) -> io::Result<[u64; 16]> {
        let mut answer = [0_u64; 16];
        let into = answer.as_mut_ptr();
        // SAFETY: the kernel writes at most the 128 bytes of a `siginfo_t` to `answer`.
        match unsafe { libc::syscall(libc::SYS_ptrace, request.into(), self.0, address, into) } {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(answer),
        }
    }
}
