//! The thread that traces one process tree, for as long as it has a task.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use super::catalog::Catalog;
use super::ptrace::{self, Task};
use super::tasks::Tasks;
use super::{Executed, shim};
use crate::spawn::locked;

/// How long a debugger is held while we let go of the other tasks. One in a driver may take longer.
const PATIENCE: Duration = Duration::from_secs(2);

/// The other threads' handle on it.
#[derive(Clone, Debug)]
pub(crate) struct Tracer(Arc<Mutex<Tasks>>);

/// Leads to the tracer's thread, which ends if this is dropped before a program has used it.
pub(crate) struct Line(UnixStream);

impl Tracer {
    pub(super) fn start(catalog: Arc<Catalog>) -> io::Result<(Self, Line)> {
        if !cfg!(target_arch = "x86_64") {
            return Err(io::ErrorKind::Unsupported.into());
        }
        let (ours, theirs) = UnixStream::pair()?;
        let tracer = Self(Arc::new(Mutex::new(Tasks::new(catalog))));
        let running = tracer.clone();
        thread::Builder::new().name("trace".into()).spawn(move || running.run(ours))?;
        Ok((tracer, Line(theirs)))
    }

    /// What ran since the start, or since the last call.
    pub(crate) fn take(&self) -> Executed {
        locked(&self.0).take()
    }

    /// Whether the tree is traced whole, and only one of its threads is left.
    pub(crate) fn has_one_task(&self) -> bool {
        locked(&self.0).has_one_task()
    }

    /// How tracing may have made the tree fail since the last call, if it may have.
    pub(crate) fn take_disturbance(&self) -> Option<&'static str> {
        locked(&self.0).disturbance.take()
    }

    /// Notes that a thread opens a file for reading.
    pub(crate) fn see_open(&self, thread: i32, path: &Path) {
        locked(&self.0).see_open(Task(thread), path);
    }

    /// Notes that a thread makes the `ptrace` system call, which fails on a task that we trace.
    pub(crate) fn see_ptrace(&self, thread: i32) {
        locked(&self.0).see_ptrace(Task(thread));
    }

    fn run(&self, mut line: UnixStream) {
        let mut id = [0; 4];
        if line.read_exact(&mut id).is_err() {
            return;
        }
        // Where that is refused, no file is seen to be loaded, and so each counts as a whole.
        _ = Task(i32::from_ne_bytes(id)).seize();
        _ = line.write_all(&[1]);
        drop(line);
        while let Some((task, event)) = ptrace::wait(true) {
            let debugger = locked(&self.0).handle(task, event);
            if let Some(debugger) = debugger {
                self.make_way_for(debugger);
            }
        }
    }

    /// Lets go of every other task, and then of one that is about to trace them.
    fn make_way_for(&self, debugger: Task) {
        let started = Instant::now();
        while locked(&self.0).holds_other_than(debugger) && started.elapsed() < PATIENCE {
            match ptrace::wait(false) {
                Some((task, event)) => _ = locked(&self.0).handle(task, event),
                None => thread::sleep(Duration::from_millis(1)),
            }
        }
        locked(&self.0).release(debugger, 0);
    }
}

impl Line {
    pub(super) fn add_to(self, command: &mut Command) {
        shim::add_to(command, self.0);
    }
}
