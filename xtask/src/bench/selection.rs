//! The whole of `select` on an unbuilt tree, against the compilers' own dependency scans.

use anyhow::{Result, ensure};
use xshell::cmd;

use super::corpus::{self, Tree};
use super::measure::{Cost, cost, cost_despite_errors, medians};
use super::{Bench, Row, cores, manifests, oracle};

/// Replaces LLVM's lit suites with one test, which leaves the work that the peers do too.
const WITHOUT_LIT: &str = r#"
discover = false

[[suite]]
name = "tools"
kind = "command"
test = [{ name = "opt", command = ["{build}/bin/opt", "--version"], inputs = ["llvm/tools/opt"] }]
"#;

pub(super) fn llvm(bench: &Bench<'_>) -> Result<Vec<Row>> {
    let (sh, tree) = (bench.sh, corpus::LLVM.tree(bench.sh)?);
    check_projects_stay_apart(bench, &tree)?;
    let (scan_deps, units) = (scan_deps(bench, &tree)?, oracle::units(sh, &tree)?.len());
    let pair = |suites: &str, (target, times): (&'static str, f64)| -> Result<[Row; 2]> {
        let [cold] = medians(3, [&|| cold(bench, &tree, LLVM_HEADER)])?;
        let warm = || warm(bench, &tree, LLVM_HEADER);
        let [warm, ninja] = medians(7, [&warm, &|| cost(manifests::ninja_load(sh, &tree.build))])?;
        let is_lean = cold.cpu * 20.0 <= scan_deps.cpu && cold.memory < 400.0;
        Ok([
            Row::against(
                format!("Cold `select`, LLVM, {units} units, {suites}"),
                cold,
                ("clang-scan-deps-19", scan_deps),
                ("20× less CPU, under 400 MB", is_lean),
            ),
            Row::against(
                format!("Warm `select`, LLVM, {suites}"),
                warm,
                (manifests::PEER, ninja),
                (target, warm.wall <= times * ninja.wall),
            ),
        ])
    };
    let configuration = tree.source.join("rocsift.toml");
    sh.write_file(&configuration, WITHOUT_LIT)?;
    let without_lit = pair("without lit", ("no slower", 1.0));
    sh.remove_path(&configuration)?;
    let with_lit = pair("with its lit suites", ("at most 4× slower", 4.0));
    Ok([without_lit?, with_lit?].into_iter().flatten().collect())
}

/// Every tool of LLVM can start any program. With that closed, no declared edge and no helper
/// script may join a suite to code that it never runs.
fn check_projects_stay_apart(bench: &Bench<'_>, tree: &Tree) -> Result<()> {
    const SOURCE: &str = "mlir/lib/IR/Builders.cpp";
    let select = tree.rocsift(bench, "select");
    let configuration = tree.source.join("rocsift.toml");
    // The second bound closes the calls of the tools that build steps run.
    let bounds = "[[bound]]\ntests = ['*']\npaths = []\n[[bound]]\ncode = ['**']\npaths = []";
    bench.sh.write_file(&configuration, bounds)?;
    let names = select.args(["--format", "names", "--changed", SOURCE]).read();
    bench.sh.remove_path(&configuration)?;
    let names = names?;
    ensure!(!names.is_empty(), "{SOURCE} selects nothing");
    let stray: Vec<_> = names.lines().filter(|name| !name.starts_with("MLIR")).take(5).collect();
    ensure!(stray.is_empty(), "{SOURCE} selects tests outside MLIR, such as {stray:?}");
    Ok(())
}

fn scan_deps(bench: &Bench<'_>, tree: &Tree) -> Result<Cost> {
    let (sh, scratch) = (bench.sh, bench.scratch()?);
    // It would reject every unit at once over this flag of GCC's.
    let commands = sh.read_file(tree.build.join("compile_commands.json"))?;
    let (database, jobs) = (scratch.path().join("compile_commands.json"), cores().to_string());
    sh.write_file(&database, commands.replace(" -fno-lifetime-dse", ""))?;
    // It still fails on each unit that includes a header which is not generated yet.
    cost_despite_errors(cmd!(sh, "clang-scan-deps-19 -compilation-database {database} -j {jobs}"))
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
