//! A cold selection on a generated tree of LLVM's size, and on one of ten times that.

use std::fs::{self, File};
use std::io::{BufWriter, Write};

use anyhow::{Result, ensure};

use super::corpus::{Tree, commit_all};
use super::measure::{Cost, medians};
use super::row::{ratio, rounded};
use super::selection::cold;
use super::{Bench, Row, cores};

/// With `FILES` sources each, as many units as LLVM has.
const MODULES: usize = 310;
/// The sources of a module, and its headers.
const FILES: usize = 20;
/// The first modules, which any other may use.
const CORE: usize = 10;

pub(super) fn rows(bench: &Bench<'_>) -> Result<Vec<Row>> {
    let (small, large) = (select_in(bench, MODULES)?, select_in(bench, 10 * MODULES)?);
    let growth = [large.cpu / small.cpu, large.wall / small.wall, large.memory / small.memory];
    let ([cpu, wall, memory], busy) = (growth.map(ratio), large.cpu / large.wall);
    Ok(vec![Row {
        work: format!("Cold `select`, generated tree, {} units", 10 * MODULES * FILES),
        ours: large.to_string(),
        peer: format!("a tenth of it: {small}"),
        result: format!("{cpu} CPU, {wall} wall, {memory} memory; {} cores busy", rounded(busy)),
        target: "at most 11×; three quarters of the cores busy",
        met: growth.iter().all(|&times| times <= 11.0) && busy >= 0.75 * cores() as f64,
    }])
}

fn select_in(bench: &Bench<'_>, modules: usize) -> Result<Cost> {
    let scratch = bench.scratch()?;
    let tree = Tree { source: scratch.path().join("source"), build: scratch.path().join("build") };
    (0..modules).try_for_each(|module| write_module(&tree, module))?;
    write_build(&tree, modules)?;
    commit_all(bench.sh, &tree.source)?;

    let [cost] = medians(3, [&|| cold(bench, &tree, "include/m0/h0.h")])?;
    let leaf = format!("lib/m{}/s0.cpp", modules - 1);
    let select = tree.rocsift(bench, "select").args(["--format", "names", "--changed", &leaf]);
    let selected = select.read()?;
    ensure!(selected == format!("test_m{}", modules - 1), "{leaf} selected `{selected}`");
    Ok(cost)
}

/// Each header includes two before it. The first builds on the core, and on the standard library.
fn write_module(tree: &Tree, module: usize) -> Result<()> {
    let [include, lib] = ["include", "lib"].map(|top| tree.source.join(format!("{top}/m{module}")));
    [&include, &lib].into_iter().try_for_each(fs::create_dir_all)?;
    let header = |module: usize, n: usize| format!("#include \"m{module}/h{}.h\"\n", n % FILES);
    let code: String = (0..30)
        .map(|n| {
            format!("/// Halves its argument.\ninline int half_{n}(int x) {{ return x / 2; }}\n")
        })
        .collect();
    for n in 0..FILES {
        let includes = match (module, n) {
            (0, 0) => "#include <algorithm>\n#include <memory>\n#include <string>\n".into(),
            (_, 0) => header((module - 1) % CORE, FILES - 1),
            _ => header(module, n - 1) + &header(module, n / 2),
        };
        let guard = format!("M{module}_H{n}");
        let body = format!(
            "#ifdef NDEBUG\n#define {guard}_FAST 1\n#endif\nnamespace m{module}_{n} {{\n{code}}}"
        );
        let text = format!("#ifndef {guard}\n#define {guard}\n{includes}{body}\n#endif\n");
        fs::write(include.join(format!("h{n}.h")), text)?;
        let used = [module, module.saturating_sub(1 + n % 3), module / 2];
        let includes: String = used.into_iter().map(|other| header(other, n + other)).collect();
        fs::write(lib.join(format!("s{n}.cpp")), includes + "#include <vector>\n" + &code)?;
    }
    Ok(())
}

/// One test program for each module, as CMake would describe them.
fn write_build(tree: &Tree, modules: usize) -> Result<()> {
    fs::create_dir_all(&tree.build)?;
    let create = |name| File::create(tree.build.join(name)).map(BufWriter::new);
    let (mut ninja, mut ctest) = (create("build.ninja")?, create("CTestTestfile.cmake")?);
    let (source, build) = (tree.source.display(), tree.build.display());
    writeln!(ninja, "rule CXX_COMPILER\n  command = c++ $FLAGS -o $out -c $in")?;
    writeln!(ninja, "rule CXX_EXECUTABLE_LINKER\n  command = c++ $in -o $out")?;
    for m in 0..modules {
        for n in 0..FILES {
            writeln!(ninja, "build m{m}/s{n}.o: CXX_COMPILER {source}/lib/m{m}/s{n}.cpp")?;
            writeln!(
                ninja,
                "  FLAGS = -DNDEBUG -DMODULE={m} -I{source}/lib/m{m} -I{source}/include -O2"
            )?;
        }
        let objects: String = (0..FILES).map(|n| format!(" m{m}/s{n}.o")).collect();
        writeln!(ninja, "build bin/test_m{m}: CXX_EXECUTABLE_LINKER{objects}")?;
        writeln!(ctest, "add_test(test_m{m} \"{build}/bin/test_m{m}\")")?;
    }
    ninja.flush()?;
    Ok(ctest.flush()?)
}
