//! Loading a manifest, against Ninja.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use xshell::{Cmd, Shell, cmd};

use super::measure::{Cost, MEGABYTE, cost, medians};
use super::{Bench, Row, corpus};

pub(super) fn rows(bench: &Bench<'_>) -> Result<Vec<Row>> {
    let (sh, load) = (bench.sh, bench.example("rocsift-ninja", "ninja_load")?);
    let race = |what: &str, build: &Path, rounds| -> Result<(String, [Cost; 2])> {
        let size = build.join("build.ninja").metadata()?.len() as f64 / MEGABYTE;
        let (ours, peer) = (|| cost(cmd!(sh, "{load} {build}")), || cost(ninja_load(sh, build)));
        Ok((format!("Load {what}, {size:.0} MB"), medians(rounds, [&ours, &peer])?))
    };

    let (work, [ours, peer]) = race("LLVM's manifest", &corpus::LLVM.tree(sh)?.build, 7)?;
    let met = ours.wall * 3.0 <= peer.wall && ours.memory < peer.memory;
    let llvm = Row::against(work, ours, (PEER, peer), ("3× faster, less memory", met));

    let scratch = bench.scratch()?;
    write_like_composable_kernel(&scratch.path().join("build.ninja"))?;
    let (work, [ours, peer]) = race("a manifest shaped like CK's", scratch.path(), 3)?;
    let met = ours.wall * 5.0 <= peer.wall && ours.memory < 300.0;
    Ok(vec![llvm, Row::against(work, ours, (PEER, peer), ("5× faster, under 300 MB", met))])
}

pub(super) const PEER: &str = "ninja -t rules";

/// The Ninja tool that does least after loading the manifest.
pub(super) fn ninja_load<'a>(sh: &'a Shell, build: &Path) -> Cmd<'a> {
    cmd!(sh, "ninja -C {build} -t rules")
}

/// 25,000 edges, of which 3,550 are clang-tidy targets that each list the same 535 KB of headers.
fn write_like_composable_kernel(file: &Path) -> Result<()> {
    const EDGES: usize = 25_000;
    const TIDY_TARGETS: usize = 3_550;
    const LIST_BYTES: usize = 535_000;

    let mut headers = String::new();
    for n in (0..).take_while(|n| n * 80 < LIST_BYTES) {
        let header =
            format!("/src/ck/include/ck/tensor_operation/gpu/device/group_{}/op_{n}", n % 90);
        headers += &format!(" {header:_<75}.hpp");
    }
    let flags: String = (0..70).map(|n| format!(" -Wno-warning-number-{n}")).collect();
    let mut out = BufWriter::new(File::create(file)?);
    writeln!(out, "rule CXX_COMPILER\n  command = hipcc $FLAGS -o $out -c $in")?;
    for n in 0..EDGES {
        if n % 7 == 0 && n / 7 < TIDY_TARGETS {
            writeln!(out, "build tidy-target-{n}: phony CMakeFiles/tidy-target-{n}{headers}\n")?;
        } else {
            let source = format!("library/src/group_{}/instance_{n}.cpp", n % 90);
            writeln!(out, "build {source}.o: CXX_COMPILER /src/ck/{source}\n  FLAGS ={flags}\n")?;
        }
    }
    Ok(out.flush()?)
}
