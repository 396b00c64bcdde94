//! Starts a program under the filter, and answers its calls for as long as it has descendants.

use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::{Duration, Instant};
use std::{io, panic, thread};

use crate::code::{CodeWatcher, Line};
use crate::files::Files;
use crate::kernel::Listener;
use crate::sockets::Servers;
use crate::tree::Tree;
use crate::{Doubt, File, Trace, TreeId, filter};

/// Before this, a listener is not told when its last process has ended.
const OLDEST_KERNEL: [u32; 2] = [5, 9];

/// What it costs a call to reach us and to return.
const HAND_OVER: Duration = Duration::from_micros(15);

const INTERRUPTED: &str = "a signal interrupted a system call that waited for us";

/// Watches any number of process trees, and knows their files by common numbers. It is cheap to
/// clone.
#[derive(Clone, Debug, Default)]
pub struct Observer(Arc<Shared>);

#[derive(Debug, Default)]
pub(crate) struct Shared {
    pub(crate) files: Mutex<Files>,
    pub(crate) servers: Mutex<Servers>,
    pub(crate) code: Option<CodeWatcher>,
    trees: AtomicUsize,
}

impl Shared {
    pub(crate) fn next_tree(&self) -> TreeId {
        TreeId(self.trees.fetch_add(1, Ordering::Relaxed))
    }
}

/// One watched process tree. Dropping it does not disturb the processes.
#[derive(Clone, Debug)]
pub struct Watch(Arc<Mutex<Tree>>);

impl Observer {
    /// One that also watches which functions run of the programs, libraries and Python modules in
    /// these folders, whose paths have no links.
    pub fn with_code(roots: Vec<PathBuf>) -> io::Result<Self> {
        Ok(Self(Arc::new(Shared { code: Some(CodeWatcher::new(roots)?), ..Shared::default() })))
    }

    /// Starts a command, and watches it and all that it starts. Where that cannot be done, the
    /// command runs as usual and its trace has a [`Doubt`]. An error is [`Command::spawn`]'s.
    pub fn spawn(&self, command: &mut Command) -> io::Result<(Child, Watch)> {
        let id = self.0.next_tree();
        let watch = Watch(Arc::new(Mutex::new(Tree::new(id, Arc::clone(&self.0)))));
        let code = self.0.code.as_ref();
        let (tracer, line) = code.and_then(CodeWatcher::tracer).unzip();
        locked(&watch.0).tracer = tracer;
        let child = spawn_watched(command, watch.clone(), code.map(|code| (code, line)))
            .unwrap_or_else(|error| {
                locked(&watch.0).doubt(Doubt::Unwatched(error.to_string()));
                command.spawn()
            });
        Ok((child?, watch))
    }

    /// A trace in which these absolute paths were looked for. It stands for what the caller does
    /// in a program's place, such as a search of `PATH`.
    pub fn look_for(&self, paths: impl IntoIterator<Item = PathBuf>) -> Trace {
        let mut tree = Tree::new(TreeId::OURS, Arc::clone(&self.0));
        paths.into_iter().for_each(|path| _ = tree.look_for(std::process::id() as i32, &path));
        tree.take()
    }

    /// Lets watched trees speak to this port of the caller's without a [`Doubt`].
    pub fn offer(&self, listener: &TcpListener) {
        locked(&self.0.servers).add_ours(listener);
    }

    /// Every path that was touched so far, by its [`FileId`](crate::FileId).
    pub fn files(&self) -> Vec<File> {
        locked(&self.0.files).all.clone()
    }
}

impl Watch {
    /// The number by which [`Trace::servers`] names this tree.
    pub fn id(&self) -> TreeId {
        locked(&self.0).id
    }

    /// Whether all of its processes have ended, so that nothing more will be seen.
    pub fn is_over(&self) -> bool {
        locked(&self.0).is_over
    }

    /// What was seen since the start, or since the last call.
    pub fn take(&self) -> Trace {
        locked(&self.0).take()
    }

    /// The same, after which the tree has a new id and no past. `None` unless it is known to have
    /// just one process, since another would go on with what it was started for.
    pub fn start_anew(&self) -> Option<Trace> {
        locked(&self.0).start_anew()
    }

    /// About how long its calls have waited for us, in all.
    pub fn delay(&self) -> Duration {
        locked(&self.0).delay
    }

    /// How watching may have made the tree fail since the last call, if it may have. A failure
    /// after that counts only if it comes again unwatched.
    pub fn take_disturbance(&self) -> Option<&'static str> {
        let mut tree = locked(&self.0);
        let of_tracer = tree.tracer.as_ref().and_then(|tracer| tracer.take_disturbance());
        tree.disturbance.take().or(of_tracer)
    }
}

/// The outer error says that nothing was started, because it could not have been watched.
fn spawn_watched(
    command: &mut Command,
    watch: Watch,
    code: Option<(&CodeWatcher, Option<Line>)>,
) -> io::Result<io::Result<Child>> {
    let architecture = check_machine()?;
    let (sender, receiver) = mpsc::channel();
    let builder = || thread::Builder::new().name("observe".into());
    builder().spawn(move || {
        if let Ok((listener, starter)) = receiver.recv() {
            answer(&listener, starter, &watch);
        }
        locked(&watch.0).is_over = true;
    })?;
    // A filter cannot be taken off, so it goes on a thread that ends once it has started the child.
    let start = move || {
        let listener = install(&filter::program(architecture))?;
        _ = sender.send((listener, rustix::thread::gettid().as_raw_nonzero().get()));
        if let Some((code, line)) = code {
            code.prepare(command, line);
        }
        Ok(command.spawn())
    };
    thread::scope(|scope| {
        builder().spawn_scoped(scope, start)?.join().unwrap_or_else(|it| panic::resume_unwind(it))
    })
}

fn check_machine() -> io::Result<u32> {
    let release = rustix::system::uname().release().to_string_lossy().into_owned();
    let numbers =
        release.split(|c: char| !c.is_ascii_digit()).map_while(|it| it.parse::<u32>().ok());
    if numbers.lt(OLDEST_KERNEL) {
        let [major, minor] = OLDEST_KERNEL;
        return Err(io::Error::other(format!("that needs Linux {major}.{minor}, not {release}")));
    }
    // Threads are known by their numbers, which `/proc` must count as we do.
    if std::fs::read_link("/proc/self").ok() != Some(std::process::id().to_string().into()) {
        return Err(io::Error::other("/proc is missing, or is another container's"));
    }
    filter::ARCHITECTURE.ok_or_else(|| io::Error::other("that needs an x86-64 or Arm processor"))
}

fn install(program: &[libc::sock_filter]) -> io::Result<Listener> {
    // Without the right to administer, a filter is allowed only to those who can gain no rights.
    let without_rights = |_| {
        rustix::thread::set_no_new_privs(true)?;
        Listener::install(program)
    };
    Listener::install(program).or_else(without_rights).map_err(|error| {
        io::Error::other(match error.kind() {
            io::ErrorKind::ResourceBusy => "another program watches it already".into(),
            _ => format!("seccomp is refused: {error}"),
        })
    })
}

fn answer(listener: &Listener, starter: i32, watch: &Watch) {
    let mut expected = None;
    while listener.wait() {
        let notice = listener.receive();
        let mut tree = locked(&watch.0);
        let Some(notice) = notice else {
            tree.disturbance = Some(INTERRUPTED);
            continue;
        };
        // A gap in the numbers is a call that was taken back, and may have failed with EINTR.
        if expected.replace(notice.id.wrapping_add(1)).is_some_and(|id| id != notice.id) {
            tree.disturbance = Some(INTERRUPTED);
        }
        let received = Instant::now();
        if notice.thread != starter {
            tree.see(&notice);
        }
        tree.delay += HAND_OVER + received.elapsed();
        if !listener.release(&notice) {
            tree.disturbance = Some(INTERRUPTED);
        }
    }
}

pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
