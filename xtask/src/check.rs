//! `cargo xtask test`: formats, lints and tests.

use std::process::ExitCode;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::{fuzz, tools, workspace};

pub(crate) fn all(sh: &Shell) -> Result<ExitCode> {
    sh.change_dir(workspace());
    tools::add_for_tests(sh)?;

    cmd!(sh, "cargo fmt --all --check").run()?;
    cmd!(sh, "ruff format --check .").run()?;
    cmd!(sh, "ruff check .").run()?;
    cmd!(sh, "mypy").run()?;
    cmd!(sh, "cargo clippy --locked --workspace --all-targets -- --deny warnings").run()?;
    fuzz::lint(sh)?;
    cmd!(sh, "cargo test --locked --workspace --no-fail-fast").run()?;
    Ok(ExitCode::SUCCESS)
}
