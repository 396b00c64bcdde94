//! `rocsift completions` and `rocsift man`.

use std::fs;
use std::path::PathBuf;

use anyhow::anyhow;
use clap::{Args, CommandFactory};
use clap_complete::Shell;

use crate::{Cli, print};

#[derive(Args)]
pub(crate) struct Completions {
    /// The shell that will read them
    shell: Shell,
}

impl Completions {
    pub(crate) fn execute(self) -> anyhow::Result<u8> {
        // The generator panics if it cannot write.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "rocsift", &mut script);
        print(|out| out.write_all(&script))?;
        Ok(0)
    }
}

#[derive(Args)]
pub(crate) struct Man {
    /// The folder for the pages, such as ~/.local/share/man/man1
    #[arg(value_name = "DIR")]
    out: PathBuf,
}

impl Man {
    pub(crate) fn execute(self) -> anyhow::Result<u8> {
        fs::create_dir_all(&self.out)
            .and_then(|()| clap_mangen::generate_to(Cli::command(), &self.out))
            .map_err(|error| anyhow!("cannot write to {}: {error}", self.out.display()))?;
        Ok(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_a_page() {
        let scratch = rocsift_testkit::Scratch::with(&[]);
        Man { out: scratch.path("man1") }.execute().unwrap();
        for command in Cli::command().get_subcommands().filter(|command| !command.is_hide_set()) {
            let page = scratch.read(format!("man1/rocsift-{}.1", command.get_name()));
            assert!(page.contains(".SH SYNOPSIS"), "{page}");
        }
    }
}
