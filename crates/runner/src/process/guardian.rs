//! Stops our process groups if we are killed.
//!
//! A shell sleeps on a pipe that only we hold. When the pipe closes, it reads the live groups from
//! a shared table and kills them. Unlike a parent-death signal, this reaches grandchildren.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::Pid;

/// SIGTERM comes first so that Ninja can stop its steps, which have groups of their own.
const SCRIPT: &str = r#"trap '' HUP INT TERM; read -r _; live=
while read -r group; do [ -z "$group" ] || live="$live -$group"; done <&1
[ -z "$live" ] || { kill -s TERM -- $live; sleep 0.3; kill -s KILL -- $live; }"#;

const ROW: usize = 12;

/// Does nothing where `/bin/sh` cannot be started.
#[derive(Debug)]
pub(crate) struct Guardian {
    shell: Option<(Child, File)>,
    rows: Mutex<Vec<Option<Pid>>>,
}

impl Guardian {
    /// The one in use, or a new one. Hold it to save starting one for each process.
    pub(crate) fn shared() -> Arc<Self> {
        static CURRENT: Mutex<Weak<Guardian>> = Mutex::new(Weak::new());
        let mut current = CURRENT.lock().unwrap_or_else(PoisonError::into_inner);
        current.upgrade().unwrap_or_else(|| {
            let guardian = Arc::new(Self { shell: start_shell().ok(), rows: Mutex::default() });
            *current = Arc::downgrade(&guardian);
            guardian
        })
    }

    pub(super) fn watch(&self, group: Pid) {
        self.replace(None, Some(group));
    }

    pub(super) fn forget(&self, group: Pid) {
        self.replace(Some(group), None);
    }

    fn replace(&self, old: Option<Pid>, new: Option<Pid>) {
        let Some((_, table)) = &self.shell else { return };
        let mut rows = self.rows.lock().unwrap_or_else(PoisonError::into_inner);
        let row = rows.iter().position(|&row| row == old).unwrap_or_else(|| {
            rows.push(None);
            rows.len() - 1
        });
        rows[row] = new;
        let id = new.map(|group| group.as_raw_nonzero().to_string()).unwrap_or_default();
        _ = table.write_all_at(format!("{id:0$}\n", ROW - 1).as_bytes(), (row * ROW) as u64);
    }
}

fn start_shell() -> io::Result<(Child, File)> {
    let table = File::from(memfd_create("rocsift-groups", MemfdFlags::CLOEXEC)?);
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", SCRIPT]).env_clear().env("PATH", "/usr/bin:/bin").current_dir("/");
    shell.stdin(Stdio::piped()).stdout(table.try_clone()?).stderr(Stdio::null());
    Ok((shell.process_group(0).spawn()?, table))
}

impl Drop for Guardian {
    fn drop(&mut self) {
        if let Some((shell, _)) = &mut self.shell {
            _ = shell.kill();
            _ = shell.wait();
        }
    }
}
