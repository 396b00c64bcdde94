//! For every source and header of a real project, the selection against what the compiler implies.

use std::collections::BTreeSet;
use std::process::Command;
use std::thread;

use anyhow::{Result, ensure};
use xshell::cmd;

use super::corpus::{CJSON, FMT, Package, ROCTHRUST};
use super::{Bench, Row, cores, oracle};
use crate::target_dir;

const EXTENSIONS: &[&str] = &["c", "cc", "cpp", "cu", "cuh", "h", "hip", "hpp", "inl"];

pub(super) fn rows(bench: &Bench<'_>) -> Result<Vec<Row>> {
    [CJSON, FMT, ROCTHRUST].iter().map(|package| row(bench, package)).collect()
}

fn row(bench: &Bench<'_>, package: &Package) -> Result<Row> {
    let (sh, name, tree) = (bench.sh, package.name(), package.tree(bench.sh)?);
    let (source, implied) = (&tree.source, oracle::tests_by_file(sh, &tree)?);
    let patterns = EXTENSIONS.iter().map(|extension| format!("*.{extension}"));
    let files = cmd!(sh, "git -C {source} ls-files -z -- {patterns...}").read()?;
    let files: Vec<_> = files.split_terminator('\0').collect();

    let (mut needed, mut missed, mut extra, mut differences) = (0, 0, 0, String::new());
    let select = |file: &&str| {
        let flags = ["--format", "names", "--arch", "gfx90a", "--changed", file];
        Command::from(tree.rocsift(bench, "select").args(flags))
    };
    for (file, selected) in files.iter().zip(outputs(files.iter().map(select).collect())?) {
        let selected: BTreeSet<_> = selected.lines().map(String::from).collect();
        let implied = implied.get(&source.join(file).canonicalize()?).cloned().unwrap_or_default();
        needed += implied.len();
        for (kind, count, tests) in [
            ("missed", &mut missed, implied.difference(&selected)),
            ("extra", &mut extra, selected.difference(&implied)),
        ] {
            let lines = tests.map(|test| format!("{kind}\t{file}\t{test}\n"));
            differences.extend(lines.inspect(|_| *count += 1));
        }
    }
    let listing = target_dir().join(format!("bench/{name}-differences.tsv"));
    sh.write_file(&listing, differences)?;
    ensure!(missed == 0, "{name}: {missed} tests were missed; see {}", listing.display());
    let excess = 100.0 * f64::from(extra) / needed as f64;
    Ok(Row {
        work: format!("`select` for each of {name}'s {} sources and headers", files.len()),
        ours: format!("{} file-test pairs", needed + extra as usize),
        peer: format!("the compiler's `-M`: {needed} pairs"),
        result: format!("{missed} missed, {excess:.1}% more"),
        target: "none missed, at most 10% more",
        met: excess <= 10.0,
    })
}

/// What each command prints. They run on all cores.
fn outputs(mut commands: Vec<Command>) -> Result<Vec<String>> {
    let output = |command: &mut Command| {
        let output = command.output()?;
        ensure!(
            output.status.success(),
            "{command:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(String::from_utf8(output.stdout)?)
    };
    let share = commands.len().div_ceil(cores()).max(1);
    thread::scope(|scope| {
        let start =
            |part| scope.spawn(move || <[_]>::iter_mut(part).map(output).collect::<Vec<_>>());
        let threads: Vec<_> = commands.chunks_mut(share).map(start).collect();
        threads.into_iter().flat_map(|it| it.join().expect("running does not panic")).collect()
    })
}
