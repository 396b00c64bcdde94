//! Comparing LLVM's build with its base's, after a line is added to the top CMakeLists.txt.

use std::time::Instant;

use anyhow::{Result, ensure};
use xshell::cmd;

use super::corpus::{LLVM, Tree};
use super::measure::{Cost, MEGABYTE, cost, medians};
use super::row::{ratio, rounded};
use super::selection::{LLVM_HEADER, cold};
use super::{Bench, Row};

pub(super) fn rows(bench: &Bench<'_>) -> Result<Vec<Row>> {
    let (sh, scratch) = (bench.sh, bench.scratch()?);
    let (original, source) = (LLVM.tree(sh)?.source, scratch.path().join("llvm"));
    cmd!(sh, "git clone --quiet --shared {original} {source}").run()?;
    let tree = Tree { source, build: scratch.path().join("build") };
    let start = Instant::now();
    LLVM.configure(sh, &tree)?;
    let configure = start.elapsed().as_secs_f64();
    let file = scratch.path().join("base.snapshot");
    let [snapshot] = medians(3, [&|| cost(tree.rocsift(bench, "snapshot").arg("-o").arg(&file))])?;

    let script = tree.source.join("llvm/CMakeLists.txt");
    sh.write_file(&script, sh.read_file(&script)? + "# A comment.\n")?;
    tree.forget(sh)?;
    let comment = cost(tree.rocsift(bench, "select").args(["--arch", "gfx90a", "--base", "HEAD"]))?;
    // Some tests may read any file below llvm/ as text.
    let names = ["--format", "names", "--arch", "gfx90a", "--base", "HEAD"];
    let readers = tree.rocsift(bench, "select").args(names).read()?.lines().count();
    ensure!(readers < 2000, "a comment selects {readers} tests");

    sh.write_file(&script, sh.read_file(&script)? + "set(UNUSED_HERE 1)\n")?;
    LLVM.configure(sh, &tree)?;
    let [cold] = medians(3, [&|| cold(bench, &tree, LLVM_HEADER)])?;
    let select = || tree.rocsift(bench, "select").args(names).arg("--base-snapshot").arg(&file);
    let [compare] = medians(3, [&|| cost(select())])?;
    let selected = select().read()?.lines().count();
    ensure!(selected == readers, "an unused variable selects {selected}, and a comment {readers}");

    let ours = Cost {
        cpu: snapshot.cpu + compare.cpu,
        wall: snapshot.wall + compare.wall,
        memory: snapshot.memory.max(compare.memory),
    };
    let size = file.metadata()?.len() as f64 / MEGABYTE;
    let comment = Row {
        work: "Cold `select` after a comment in LLVM's CMakeLists.txt".into(),
        ours: comment.to_string(),
        peer: format!("a plain configure: {} s", rounded(configure)),
        result: format!("{} its wall", ratio(comment.wall / configure)),
        target: "at most 1.5×",
        met: comment.wall <= 1.5 * configure,
    };
    Ok(vec![
        comment,
        Row {
            work: "`snapshot`, then `select --base-snapshot`, LLVM".into(),
            ours: ours.to_string(),
            peer: format!("a cold `select`: {cold}"),
            result: format!("{} its CPU; {} MB stored", ratio(ours.cpu / cold.cpu), rounded(size)),
            target: "at most 2×, under 10 MB",
            met: ours.cpu <= 2.0 * cold.cpu && size < 10.0,
        },
    ])
}
