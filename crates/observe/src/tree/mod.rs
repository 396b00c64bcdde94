//! Turns the system calls of one process tree into its trace.

mod caller;
mod network;
mod remarks;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};

use self::caller::Caller;
use crate::calls::{self, Call, Follows, PathArg};
use crate::code::Tracer;
use crate::kernel::Notice;
use crate::resolve::{Resolved, Resolver, is_virtual};
use crate::spawn::{Shared, locked};
use crate::{Doubt, FileId, Touch, Trace, TreeId, Version, filter, program};

/// A script's interpreter may be a script, this many times over.
const MOST_INTERPRETERS: usize = 5;

/// Their libuv sets up a ring only to batch its waits for pipes.
const HARMLESS_RINGS: [&str; 2] = ["cmake", "ctest"];

#[derive(Debug)]
pub(crate) struct Tree {
    pub(crate) id: TreeId,
    pub(crate) trace: Trace,
    /// How watching may have changed what the tree does, if it may have.
    pub(crate) disturbance: Option<&'static str>,
    pub(crate) is_over: bool,
    pub(crate) delay: Duration,
    pub(crate) tracer: Option<Tracer>,
    shared: Arc<Shared>,
    resolver: Resolver,
    /// The threads that are between `hush` and `resume`.
    hushed: FxHashSet<i32>,
    /// The thread whose latest call was the remark `label`.
    labeller: Option<i32>,
    /// The process of the git that it has started since.
    labelling_git: Option<i32>,
    /// The thread that has listed a folder, or `None` if several have.
    listers: FxHashMap<FileId, Option<i32>>,
    /// The local ports at which it has found no server yet.
    unanswered: FxHashSet<u16>,
}

impl Tree {
    pub(crate) fn new(id: TreeId, shared: Arc<Shared>) -> Self {
        let (trace, disturbance, is_over, tracer) = Default::default();
        let (resolver, hushed, listers, unanswered) = Default::default();
        Self {
            id,
            trace,
            disturbance,
            is_over,
            delay: Duration::ZERO,
            tracer,
            shared,
            resolver,
            hushed,
            labeller: None,
            labelling_git: None,
            listers,
            unanswered,
        }
    }

    pub(crate) fn take(&mut self) -> Trace {
        if self.unanswered.drain().count() > 0 {
            self.doubt(Doubt::Network);
        }
        self.listers.clear();
        self.trace.code = self.tracer.as_ref().map(Tracer::take).unwrap_or_default();
        std::mem::take(&mut self.trace)
    }

    pub(crate) fn start_anew(&mut self) -> Option<Trace> {
        let tracer = self.tracer.clone().filter(Tracer::has_one_task)?;
        let trace = self.take();
        tracer.take_disturbance();
        *self = Self::new(self.shared.next_tree(), Arc::clone(&self.shared));
        self.tracer = Some(tracer);
        Some(trace)
    }

    /// Notes a call that is about to be made.
    pub(crate) fn see(&mut self, notice: &Notice) {
        let is_native = Some(notice.architecture) == filter::ARCHITECTURE;
        let Some(call) = calls::find(notice.number).filter(|_| is_native) else {
            return self.doubt(Doubt::OtherProcessor);
        };
        let caller = Caller::new(notice);
        if self.is_for_label(&caller) {
            return;
        }
        self.interpret(&caller, call);
        if caller.is_hidden() {
            self.doubt(Doubt::Hidden);
        }
    }

    pub(crate) fn doubt(&mut self, doubt: Doubt) {
        self.trace.doubt.get_or_insert(doubt);
    }

    /// `None` where the call is bound to fail for its arguments alone.
    fn interpret(&mut self, caller: &Caller<'_>, call: Call) -> Option<()> {
        match call {
            Call::Open(path) => self.open(caller, path, caller.int(path.name + 1))?,
            Call::OpenHow(path) => {
                let flags = caller.word(caller.arg(path.name + 1))?;
                if caller.word(caller.arg(path.name + 1) + 16)? & libc::RESOLVE_IN_ROOT != 0 {
                    self.doubt(Doubt::Call("openat2 with another root"));
                }
                self.open(caller, path, flags as i32)?;
            }
            #[cfg(target_arch = "x86_64")]
            Call::Overwrite(path) => {
                self.open(caller, path, libc::O_WRONLY | libc::O_CREAT | libc::O_TRUNC)?;
            }
            Call::Look(path, follows) => self.look(caller, path, follows, Touch::LOOKED)?,
            Call::Measure(path, follows) => self.look(caller, path, follows, Touch::MEASURED)?,
            Call::Start(path) => {
                let program = self.locate(caller, path, true)?;
                self.start(caller, program);
            }
            Call::List => self.list(caller.thread(), &caller.descriptor(caller.int(0))?),
            Call::Create(path) => {
                let target = self.locate(caller, path, false)?;
                if target.found.is_none() {
                    self.replace(&target);
                }
            }
            Call::Alter(path) => {
                let target = self.locate(caller, path, true)?;
                self.note(&target.path, target.found, Touch::WRITTEN);
            }
            Call::Remove(path) => {
                let target = self.locate(caller, path, false)?;
                self.replace(&target);
            }
            Call::Rename(from, to) | Call::Link(from, to) => {
                let (from, to) =
                    (self.locate(caller, from, false)?, self.locate(caller, to, false)?);
                self.note(&from.path, from.found, Touch::READ);
                if from.found.is_some() {
                    self.replace(&to);
                    if matches!(call, Call::Rename(..)) {
                        self.replace(&from);
                    }
                }
            }
            Call::Bind | Call::Listen => self.serve(caller, call)?,
            Call::Connect | Call::SendTo | Call::SendMessage => self.reach(caller, call)?,
            Call::Ring if HARMLESS_RINGS.iter().any(|name| caller.runs(name)) => {}
            Call::Ring => self.doubt(Doubt::Call("io_uring")),
            Call::Seccomp => {
                if caller.arg(1) & libc::SECCOMP_FILTER_FLAG_NEW_LISTENER != 0 {
                    self.disturbance = Some("it watches system calls itself");
                }
            }
            Call::Ptrace => self.tracer.as_ref()?.see_ptrace(caller.thread()),
            Call::Opaque(name) => self.doubt(Doubt::Call(name)),
        }
        Some(())
    }

    fn open(&mut self, caller: &Caller<'_>, path: PathArg, flags: i32) -> Option<()> {
        let has = |flag: i32| flags & flag == flag;
        let is_exclusive = has(libc::O_CREAT | libc::O_EXCL);
        let target = self.locate(caller, path, !has(libc::O_NOFOLLOW) && !is_exclusive)?;
        let mode = flags & libc::O_ACCMODE;
        match target.found {
            None if has(libc::O_CREAT) => self.replace(&target),
            Some(found) if found.kind().is_dir() => self.find(caller, &target, Touch::LOOKED),
            Some(found) if found.kind().is_file() && has(libc::O_TRUNC) && !is_exclusive => {
                self.replace(&target);
            }
            _ if is_exclusive => _ = self.note(&target.path, target.found, Touch::LOOKED),
            _ => {
                let reads = (mode != libc::O_WRONLY).into();
                let written = mode != libc::O_RDONLY && target.found.is_some();
                self.note(&target.path, target.found, Touch { reads, written, ..Touch::LOOKED });
                self.tracer.as_ref()?.see_open(caller.thread(), &target.path);
            }
        }
        Some(())
    }

    fn look(
        &mut self,
        caller: &Caller<'_>,
        path: PathArg,
        follows: Follows,
        touch: Touch,
    ) -> Option<()> {
        let follows = match follows {
            Follows::Always => true,
            Follows::Never => false,
            Follows::ByFlags(flags) => caller.int(flags) & libc::AT_SYMLINK_NOFOLLOW == 0,
        };
        let name = caller.path(path.name)?;
        match name.strip_prefix(remarks::PREFIX) {
            Ok(remark) => self.hear(caller.thread(), remark),
            Err(_) => {
                let target = self.resolve(caller, path.folder, &name, follows)?;
                self.find(caller, &target, touch);
            }
        }
        Some(())
    }

    fn find(&mut self, caller: &Caller<'_>, target: &Resolved, touch: Touch) {
        if target.found.is_none() || !self.hushed.contains(&caller.thread()) {
            self.note(&target.path, target.found, touch);
        }
    }

    fn list(&mut self, thread: i32, folder: &Path) {
        if !self.hushed.contains(&thread)
            && let Some(id) = self.note(folder, Version::at(folder), Touch::LISTED)
        {
            self.listers.entry(id).or_insert(Some(thread)).take_if(|first| *first != thread);
        }
    }

    /// The kernel opens a program's interpreters without a call that we would see.
    fn start(&mut self, caller: &Caller<'_>, mut target: Resolved) {
        for _ in 0..=MOST_INTERPRETERS {
            self.note(&target.path, target.found, Touch::READ);
            if target.found.is_none() {
                return;
            }
            if program::gains_rights(&target.path) && !rustix::process::geteuid().is_root() {
                self.disturbance = Some("it starts a program that needs rights of its own");
            }
            let interpreter = program::interpreter(&target.path);
            match interpreter.and_then(|name| self.resolve(caller, None, &name, true)) {
                Some(next) => target = next,
                None => return,
            }
        }
    }

    fn replace(&mut self, target: &Resolved) {
        if let Some(folder) = target.path.parent() {
            self.note(folder, Version::at(folder), Touch::LOOKED);
        }
        if target.found.is_some_and(|found| found.kind().is_dir()) {
            self.resolver.forget();
        }
        self.note(&target.path, target.found, Touch::REPLACED);
    }

    fn locate(&mut self, caller: &Caller<'_>, path: PathArg, follows: bool) -> Option<Resolved> {
        self.resolve(caller, path.folder, &caller.path(path.name)?, follows)
    }

    fn resolve(
        &mut self,
        caller: &Caller<'_>,
        folder: Option<usize>,
        name: &Path,
        follows: bool,
    ) -> Option<Resolved> {
        let start = match folder.map_or(libc::AT_FDCWD, |at| caller.int(at)) {
            _ if name.is_absolute() => PathBuf::new(),
            // An empty name stands for an open file, or else for nothing.
            libc::AT_FDCWD if name.as_os_str().is_empty() => return None,
            folder => caller.descriptor(folder)?,
        };
        if self.shared.code.as_ref().is_some_and(|code| code.has_misled(name)) {
            self.disturbance = Some("it takes PYTHONPATH for a single folder");
        }
        let resolved = self.resolver.resolve(caller.thread(), start, name, follows);
        for (path, found) in &resolved.passed {
            self.note(path, *found, Touch::LOOKED);
        }
        Some(resolved)
    }

    fn note(&mut self, path: &Path, found: Option<Version>, touch: Touch) -> Option<FileId> {
        if is_virtual(path) || self.shared.code.as_ref().is_some_and(|it| it.has_planted(path)) {
            return None;
        }
        let id = locked(&self.shared.files).note(path, found, touch);
        let known = self.trace.files.entry(id).or_default();
        if !known.replaced {
            known.add(touch);
        }
        Some(id)
    }
}
