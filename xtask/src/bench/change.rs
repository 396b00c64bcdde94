//! Finding the change in a large work tree, against git.

use anyhow::Result;
use xshell::cmd;

use super::measure::{cost, medians};
use super::{Bench, Row, corpus};

pub(super) fn rows(bench: &Bench<'_>) -> Result<Vec<Row>> {
    let (sh, changed_files) = (bench.sh, bench.example("rocsift-change", "changed_files")?);
    let _inside = sh.push_dir(corpus::LLVM.tree(sh)?.source);
    let files = cmd!(sh, "git ls-files").read()?.lines().count();
    // This refreshes the index, as a checkout in daily use would have it.
    cost(cmd!(sh, "git status"))?;
    let ours = || cost(cmd!(sh, "{changed_files} HEAD"));
    let [ours, peer] = medians(7, [&ours, &|| cost(cmd!(sh, "git status"))])?;
    let work = format!("Find the change among LLVM's {files} files");
    Ok(vec![Row::against(work, ours, ("git status", peer), ("no slower", ours.wall <= peer.wall))])
}
