//! Runs `CTEST_CUSTOM_PRE_TEST` and `CTEST_CUSTOM_POST_TEST` around all tests, not around each.

use std::sync::{Arc, Mutex, PoisonError, Weak};

use super::program::Program;
use super::syntax;
use crate::{Cancel, End, Error, Launch, Log};

#[derive(Default)]
pub(super) struct Hooks {
    /// The lists of commands for before and after.
    commands: [String; 2],
    current: Mutex<Weak<Session>>,
}

/// Lives as long as any worker does.
pub(super) struct Session {
    after: Vec<Launch>,
}

impl Hooks {
    pub(super) fn new(commands: [String; 2]) -> Self {
        Self { commands, current: Mutex::default() }
    }

    /// Joins the session, starting it if this is the first worker.
    pub(super) fn join(&self, program: &Program) -> Result<Arc<Session>, Error> {
        let mut current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(session) = current.upgrade() {
            return Ok(session);
        }
        let [before, after] = self.commands.each_ref().map(|commands| launches(commands, program));
        run(before, &program.cancel)?;
        let session = Arc::new(Session { after });
        *current = Arc::downgrade(&session);
        Ok(session)
    }
}

impl Session {
    pub(super) fn end(&mut self) -> Result<(), Error> {
        // Cleaning up is due also after a signal.
        run(std::mem::take(&mut self.after), &Cancel::default())
    }
}

impl Drop for Session {
    /// Reached with commands left only after a crash, which fails the run anyway.
    fn drop(&mut self) {
        _ = self.end();
    }
}

fn launches(commands: &str, program: &Program) -> Vec<Launch> {
    let launch = |command: String| {
        let words = shlex::split(&command).unwrap_or_else(|| vec![command]);
        let (first, args) = words.split_first()?;
        Some(Launch::in_suite(&program.suite, first).args(args).dir(&program.root))
    };
    syntax::list(commands).into_iter().filter_map(launch).collect()
}

fn run(launches: Vec<Launch>, cancel: &Cancel) -> Result<(), Error> {
    for launch in launches {
        let mut log = Log::default();
        let end = launch.start(cancel)?.wait(None, &mut log)?;
        if end != End::Exited(0) {
            let message = format!("CTestCustom's command `{}` {end}", launch.shell_line());
            return Err(Error::runner(message, &log));
        }
    }
    Ok(())
}
