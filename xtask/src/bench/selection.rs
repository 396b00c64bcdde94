//! The whole of `select` on an unbuilt tree, against the compilers' own dependency scans.

use anyhow::Result;
use xshell::cmd;

use super::corpus::{self, Tree};
use super::measure::{Cost, cost, cost_despite_errors, medians};
use super::{Bench, Row, cores, manifests, oracle};

pub(super) fn llvm(bench: &Bench<'_>) -> Result<Vec<Row>> {
    let (sh, tree) = (bench.sh, corpus::LLVM.tree(bench.sh)?);
    let [cold] = medians(3, [&|| cold(bench, &tree, LLVM_HEADER)])?;
    let warm = || warm(bench, &tree, LLVM_HEADER);
    let [warm, ninja] = medians(7, [&warm, &|| cost(manifests::ninja_load(sh, &tree.build))])?;

    // It would reject every unit at once over this flag of GCC's.
    let commands = sh.read_file(tree.build.join("compile_commands.json"))?;
    let scratch = bench.scratch()?;
    let (database, jobs) = (scratch.path().join("compile_commands.json"), cores().to_string());
    sh.write_file(&database, commands.replace(" -fno-lifetime-dse", ""))?;
    // It still fails on each unit that includes a header which is not generated yet.
    let scan_deps = cmd!(sh, "clang-scan-deps-19 -compilation-database {database} -j {jobs}");
    let scan_deps = cost_despite_errors(scan_deps)?;
    let units = oracle::units(sh, &tree)?.len();
    Ok(vec![
        Row::against(
            format!("Cold `select`, LLVM, {units} units"),
            cold,
            ("clang-scan-deps-19", scan_deps),
            ("20× less CPU, under 400 MB", cold.cpu * 20.0 <= scan_deps.cpu && cold.memory < 400.0),
        ),
        Row::against(
            "Warm `select`, LLVM",
            warm,
            (manifests::PEER, ninja),
            ("no slower", warm.wall <= ninja.wall),
        ),
    ])
}

pub(super) fn rocthrust(bench: &Bench<'_>) -> Result<Vec<Row>> {
    const SAMPLE: usize = 16;
    let (sh, tree) = (bench.sh, corpus::ROCTHRUST.tree(bench.sh)?);
    let [ours] = medians(5, [&|| cold(bench, &tree, "thrust/sort.h")])?;

    let units = oracle::units(sh, &tree)?;
    let share = units.len() as f64 / SAMPLE as f64;
    let mut peer = Cost { cpu: 0.0, wall: 0.0, memory: 0.0 };
    for unit in (0..SAMPLE).map(|n| &units[n * units.len() / SAMPLE]) {
        let one = cost(unit.with_flags(sh, "-MM"))?;
        peer.cpu += one.cpu * share;
        peer.wall += one.wall * share / cores() as f64;
        peer.memory = peer.memory.max(one.memory);
    }
    let work = format!("Cold `select`, rocthrust, {} units", units.len());
    let target = ("200× less CPU", ours.cpu * 200.0 <= peer.cpu);
    Ok(vec![Row::against(work, ours, ("hipcc -MM", peer), target)])
}

/// A header that most of LLVM includes.
pub(super) const LLVM_HEADER: &str = "llvm/include/llvm/ADT/APFloat.h";

pub(super) fn cold(bench: &Bench<'_>, tree: &Tree, changed: &str) -> Result<Cost> {
    tree.forget(bench.sh)?;
    warm(bench, tree, changed)
}

fn warm(bench: &Bench<'_>, tree: &Tree, changed: &str) -> Result<Cost> {
    let select = tree.rocsift(bench, "select");
    cost(select.args(["--format", "targets", "--arch", "gfx90a", "--changed", changed]))
}
