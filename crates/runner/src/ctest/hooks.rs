//! Runs `CTEST_CUSTOM_PRE_TEST` and `CTEST_CUSTOM_POST_TEST` around all tests, not around each.

use std::path::Path;
use std::sync::{Mutex, PoisonError};

use super::syntax;
use crate::{Cancel, End, Error, Launch, Log};

#[derive(Default)]
pub(super) struct Hooks {
    /// The lists of commands for before and after.
    commands: [String; 2],
    has_begun: Mutex<bool>,
}

impl Hooks {
    pub(super) fn new(commands: [String; 2]) -> Self {
        Self { commands, has_begun: Mutex::default() }
    }

    pub(super) fn commands(&self) -> impl Iterator<Item = String> {
        self.commands.iter().cloned()
    }

    pub(super) fn run_before_tests(&self) -> bool {
        !self.commands[0].is_empty()
    }

    /// Runs the commands for before, unless that is done. They get the variables of `environment`.
    pub(super) fn begin(
        &self,
        environment: &Launch,
        root: &Path,
        cancel: &Cancel,
    ) -> Result<(), Error> {
        let mut has_begun = self.has_begun.lock().unwrap_or_else(PoisonError::into_inner);
        if !*has_begun {
            run(&self.commands[0], environment, root, cancel)?;
            *has_begun = true;
        }
        Ok(())
    }

    /// Runs the commands for after, if those for before have run.
    pub(super) fn end(
        &self,
        environment: &Launch,
        root: &Path,
        cancel: &Cancel,
    ) -> Result<(), Error> {
        let mut has_begun = self.has_begun.lock().unwrap_or_else(PoisonError::into_inner);
        if std::mem::take(&mut *has_begun) {
            run(&self.commands[1], environment, root, cancel)?;
        }
        Ok(())
    }
}

fn run(commands: &str, environment: &Launch, root: &Path, cancel: &Cancel) -> Result<(), Error> {
    for command in syntax::list(commands) {
        let words = shlex::split(&command).unwrap_or_else(|| vec![command.clone()]);
        let Some((program, args)) = words.split_first() else { continue };
        let mut log = Log::default();
        let launch = environment.instead(program).args(args).dir(root);
        let end = launch.start(cancel)?.wait(None, &mut log)?;
        if end != End::Exited(0) {
            let command = rocsift_syntax::secret::shown(&words);
            return Err(Error::runner(format!("CTestCustom's command `{command}` {end}"), &log));
        }
    }
    Ok(())
}
