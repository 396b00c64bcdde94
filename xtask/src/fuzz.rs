//! `cargo xtask fuzz`: runs the targets in fuzz/ on stable Rust.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::{target_dir, workspace};

/// The coverage that libFuzzer steers by.
const INSTRUMENTATION: &str = "--cfg fuzzing -Cpasses=sancov-module \
    -Cllvm-args=-sanitizer-coverage-level=4 -Cllvm-args=-sanitizer-coverage-inline-8bit-counters \
    -Cllvm-args=-sanitizer-coverage-pc-table -Cllvm-args=-sanitizer-coverage-trace-compares";

/// An input that takes more memory or time than this is a finding.
const LIMITS: [&str; 3] = ["-rss_limit_mb=2048", "-timeout=30", "-max_len=16384"];

/// `args` are the seconds for each target, then the targets.
pub(crate) fn run(sh: &Shell, args: &[OsString]) -> Result<ExitCode> {
    let seconds = args.first().map_or(Ok(60), |seconds| seconds.to_string_lossy().parse::<u32>());
    let time = format!("-max_total_time={}", seconds.context("SECONDS must be a number")?);
    enter(sh)?;
    let mut targets = args.get(1..).unwrap_or_default().to_vec();
    if targets.is_empty() {
        let seeds = sh.read_dir("seeds")?;
        targets.extend(seeds.iter().filter_map(|folder| folder.file_name()).map(Into::into));
    }

    // Naming the platform keeps the instrumentation out of build scripts.
    let (host, out) = (cmd!(sh, "rustc --print host-tuple").read()?, target_dir().join("fuzz"));
    cmd!(sh, "cargo build --release --target {host} --target-dir {out}")
        .env("RUSTFLAGS", INSTRUMENTATION)
        .run()?;

    let mut status = ExitCode::SUCCESS;
    for target in targets {
        let program = out.join(&host).join("release").join(&target);
        sh.create_dir(format!("corpus/{}", target.display()))?;
        sh.create_dir(format!("artifacts/{}", target.display()))?;
        let folders = cmd!(
            sh,
            "{program} -artifact_prefix=artifacts/{target}/ corpus/{target} seeds/{target}"
        );
        if folders
            .args(LIMITS)
            .args([&time, "-verbosity=0", "-print_funcs=0", "-print_final_stats=1"])
            .run()
            .is_err()
        {
            eprintln!("{0} failed; see fuzz/artifacts/{0}", target.display());
            status = ExitCode::FAILURE;
        }
    }
    Ok(status)
}

/// Checks the targets' format and lints. They are outside the workspace, so nothing else does.
pub(crate) fn lint(sh: &Shell) -> Result<()> {
    let (sh, target) = (&sh.clone(), target_dir());
    enter(sh)?;
    cmd!(sh, "cargo fmt --check").run()?;
    cmd!(sh, "cargo clippy --no-default-features --target-dir {target} -- --deny warnings")
        .run()?;
    Ok(())
}

/// Moves to fuzz/, which takes the workspace's versions of all dependencies.
fn enter(sh: &Shell) -> Result<()> {
    sh.change_dir(workspace().join("fuzz"));
    Ok(sh.copy_file("../Cargo.lock", "Cargo.lock")?)
}
