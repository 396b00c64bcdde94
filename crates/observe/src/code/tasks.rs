//! The tasks of a traced tree, and what to do when one of them stops.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::catalog::{BREAKPOINT, Catalog};
use super::hook::Hook;
use super::ptrace::register::{RIP, RSI};
use super::ptrace::{Event, Task};
use super::space::Space;
use super::{Executed, Lapse};

/// Far above any symbol's length.
const LONGEST_NAME: u64 = 1 << 16;

#[derive(Debug)]
pub(super) struct Tasks {
    catalog: Arc<Catalog>,
    /// Each task's main thread.
    leaders: FxHashMap<Task, Task>,
    /// By main thread.
    spaces: FxHashMap<Task, Space>,
    /// Those that cannot stop until their child has started another program.
    vforking: FxHashSet<Task>,
    /// New ones that we trace, and that have not stopped yet.
    awaited: FxHashSet<Task>,
    /// Why we are letting go of every task, if we are.
    leaving: Option<Lapse>,
    /// Whether we have let go of any.
    has_released: bool,
    executed: Executed,
    pub(super) disturbance: Option<&'static str>,
}

/// What a `SIGTRAP` turned out to be.
enum Trap {
    Ours,
    /// The task is about to call `ptrace`.
    Debugger,
    Foreign,
}

impl Tasks {
    pub(super) fn new(catalog: Arc<Catalog>) -> Self {
        let (leaders, spaces, vforking, awaited, executed, leaving, disturbance) =
            Default::default();
        Self {
            catalog,
            leaders,
            spaces,
            vforking,
            awaited,
            leaving,
            has_released: false,
            executed,
            disturbance,
        }
    }

    /// Deals with an event, and lets the task go on. If it is a debugger, it is returned instead.
    pub(super) fn handle(&mut self, task: Task, event: Event) -> Option<Task> {
        self.vforking.remove(&task);
        self.awaited.remove(&task);
        if matches!(event, Event::Fork | Event::Vfork)
            && let Ok(child) = task.other()
        {
            // The child's own stop may come first, and we may have let it go since.
            let is_traced = || status(child, "TracerPid:").is_some_and(|id| id != "0");
            self.awaited
                .extend((!self.leaders.contains_key(&child) && is_traced()).then_some(child));
        }
        if event == Event::Ended {
            self.leaders.remove(&task);
            self.spaces.remove(&task);
            return None;
        } else if event == Event::Exec {
            _ = task.other().map(|former| self.leaders.remove(&former));
            self.leaders.insert(task, task);
            self.spaces.insert(task, Space::default());
            self.load(task);
        } else if !self.leaders.contains_key(&task) {
            self.adopt(task);
        }
        let mut signal = if let Event::Signal(signal) = event { signal } else { 0 };
        if signal == libc::SIGTRAP {
            // An error says that the task has been killed.
            match self.trap(task).unwrap_or(Trap::Ours) {
                Trap::Ours => signal = 0,
                Trap::Debugger if self.leaving.is_none() => {
                    self.leave(Lapse::Debugger, task);
                    return Some(task);
                }
                Trap::Debugger => signal = 0,
                Trap::Foreign => {
                    // Some test frameworks stop in what they take for a debugger.
                    self.disturbance = Some("it stopped at a breakpoint of its own");
                    self.leave(Lapse::Debugger, task);
                }
            }
        }
        match event {
            _ if !self.leaders.contains_key(&task) => {}
            _ if self.leaving.is_some() && !has_pending_trap(task) => self.release(task, signal),
            Event::Suspended if self.leaving.is_none() => task.listen(),
            _ => {
                self.vforking.extend((event == Event::Vfork).then_some(task));
                task.resume(signal);
            }
        }
        None
    }

    /// Takes the breakpoints out of a stopped task, and stops tracing it.
    pub(super) fn release(&mut self, task: Task, signal: i32) {
        let leader = self.leaders.remove(&task).unwrap_or(task);
        self.spaces.get(&leader).inspect(|space| space.restore(task));
        if !self.leaders.values().any(|other| *other == leader) {
            self.spaces.remove(&leader);
        }
        self.has_released = true;
        task.detach(signal);
    }

    pub(super) fn holds_other_than(&self, task: Task) -> bool {
        !self.awaited.is_empty()
            || self.leaders.keys().any(|other| *other != task && !self.vforking.contains(other))
    }

    pub(super) fn has_one_task(&self) -> bool {
        let tasks = self.leaders.keys().chain(&self.awaited).filter(|task| is_alive(**task));
        !self.has_released && tasks.count() == 1
    }

    pub(super) fn take(&mut self) -> Executed {
        let mut next = Executed::default();
        for (_, space) in self.spaces.iter().filter(|(leader, _)| is_alive(**leader)) {
            for path in space.own_files() {
                self.executed.file(path).lapse.get_or_insert(Lapse::Outlives);
                next.file(path).lapse = Some(Lapse::Outlives);
            }
        }
        std::mem::replace(&mut self.executed, next)
    }

    pub(super) fn see_open(&mut self, task: Task, path: &Path) {
        let space = self.leaders.get(&task).and_then(|leader| self.spaces.get_mut(leader));
        let Some(space) = space.filter(|_| self.catalog.may_need_look(path)) else { return };
        space.expect_library();
        if space.own_files().any(|own| own.as_os_str() == path) {
            self.executed.file(path).reopens += 1;
        }
    }

    pub(super) fn see_ptrace(&mut self, task: Task) {
        if self.leaders.contains_key(&task) {
            self.disturbance = Some("it traces processes itself");
        }
    }

    /// Starts to let go of all tasks. Each is released when it next stops.
    fn leave(&mut self, lapse: Lapse, stopped: Task) {
        self.leaving.get_or_insert(lapse);
        for path in self.spaces.values().flat_map(Space::own_files) {
            self.executed.file(path).lapse.get_or_insert(lapse);
        }
        self.leaders.keys().filter(|task| **task != stopped).for_each(|task| task.interrupt());
    }

    /// Takes on a new thread, or a new process, which has its parent's breakpoints.
    fn adopt(&mut self, task: Task) {
        let leader = status(task, "Tgid:").and_then(|id| id.parse().ok()).map_or(task, Task);
        self.leaders.insert(task, leader);
        if !self.spaces.contains_key(&leader) {
            let mut space = Space::default();
            _ = space.update(task, &self.catalog);
            for path in space.own_files().filter(|_| self.leaving.is_some()) {
                self.executed.file(path).lapse = self.leaving;
            }
            self.spaces.insert(leader, space);
        }
    }

    /// Sets breakpoints in the files that a task's process has just loaded.
    fn load(&mut self, task: Task) {
        let leader = self.leaders[&task];
        let Some(space) = self.spaces.get_mut(&leader).filter(|_| self.leaving.is_none()) else {
            return;
        };
        if !space.is_look_due() {
            return;
        }
        let new = space.update(task, &self.catalog).unwrap_or_default();
        if new.iter().any(|mapping| mapping.file.has_sanitizer) {
            for path in space.own_files() {
                self.executed.file(path).lapse.get_or_insert(Lapse::Sanitizer);
            }
            return match self.leaders.values().filter(|other| **other == leader).count() {
                1 => self.release(task, 0),
                _ => self.leave(Lapse::Sanitizer, task),
            };
        }
        if space.own_files().next().is_some() && !new.is_empty() {
            for file in space.mappings.iter().map(|mapping| &mapping.file).filter(|it| !it.is_own) {
                self.executed.has_unseen_lookups |= file.hides_lookups;
                self.executed.beside.insert(file.path.clone());
            }
        }
        for mappings in new.chunk_by(|a, b| a.file.path == b.file.path) {
            let file = &mappings[0].file;
            if !file.is_own {
                let is_hooked = mappings.iter().all(|it| it.plant(task, |_| true).is_ok());
                self.executed.has_unseen_lookups |= !is_hooked;
                continue;
            }
            let loaded = self.executed.file(&file.path);
            loaded.loads += 1;
            // These will not tell us that they ran.
            let silent =
                file.sites.iter().filter(|it| it.hook.is_some() || it.original == BREAKPOINT);
            loaded.entered.extend(silent.map(|site| site.offset));
            let is_planted = mappings.iter().all(|mapping| {
                mapping
                    .plant(task, |it| it.hook.is_some() || !loaded.entered.contains(&it.offset))
                    .is_ok()
            });
            if !file.is_watched() {
                loaded.lapse.get_or_insert(Lapse::Stripped);
            } else if !is_planted {
                loaded.lapse.get_or_insert(Lapse::Refused);
            }
        }
    }

    /// Notes which breakpoint a task has hit, and sets it up to go on as if there were none.
    fn trap(&mut self, task: Task) -> std::io::Result<Trap> {
        let address = task.register(RIP)?.wrapping_sub(1);
        let space = self.spaces.get(&self.leaders[&task]);
        let Some((file, site)) = space.and_then(|space| space.site_at(address)) else {
            return Ok(Trap::Foreign);
        };
        if !task.is_at_breakpoint()? {
            return Ok(Trap::Foreign);
        }
        let has_own_files = space.is_some_and(|space| space.own_files().next().is_some());
        if let Some((hook, Some(step))) = site.hook {
            step.take(task, address)?;
            if hook == Hook::Loader {
                self.load(task);
            } else if has_own_files {
                let name = string_at(task, task.register(RSI)?);
                self.executed.has_unseen_lookups |= name.is_none();
                self.executed.lookups.extend(name);
            }
            return Ok(Trap::Ours);
        }
        if site.hook.is_none() {
            self.executed.file(&file.path).entered.insert(site.offset);
        }
        task.set_byte(address, site.original)?;
        task.set_register(RIP, address)?;
        Ok(if site.hook.is_some() { Trap::Debugger } else { Trap::Ours })
    }
}

/// Our caller may hear of a process's end before the tracer's thread has noted it.
fn is_alive(task: Task) -> bool {
    fs::read_link(format!("/proc/{}/exe", task.0)).is_ok()
}

/// A task that has hit a breakpoint may report something else first. Let go then, it would die.
fn has_pending_trap(task: Task) -> bool {
    let pending = status(task, "SigPnd:").and_then(|mask| u64::from_str_radix(&mask, 16).ok());
    pending.is_some_and(|mask| mask & 1 << (libc::SIGTRAP - 1) != 0)
}

fn status(task: Task, field: &str) -> Option<String> {
    let status = fs::read(format!("/proc/{}/status", task.0)).ok()?;
    let status = String::from_utf8_lossy(&status);
    status.lines().find_map(|line| Some(line.strip_prefix(field)?.trim().to_owned()))
}

fn string_at(task: Task, address: u64) -> Option<String> {
    let mut bytes = Vec::new();
    for at in (address & !7..address.checked_add(LONGEST_NAME)?).step_by(8) {
        let word = task.word(at).ok()?.to_le_bytes();
        for &byte in &word[address.saturating_sub(at) as usize..] {
            match byte {
                0 => return String::from_utf8(bytes).ok(),
                _ => bytes.push(byte),
            }
        }
    }
    None
}
