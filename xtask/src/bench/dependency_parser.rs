//! `dependency-parser parse` on a generated, built tree, against printing Ninja's log of it.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::time::UNIX_EPOCH;

use anyhow::{Result, ensure};
use xshell::cmd;

use super::measure::{cost, medians};
use super::{Bench, Row};

const PROGRAMS: usize = 1_000;
const OBJECTS_EACH: usize = 8;
/// Headers come in groups, of which the first includes the others.
const GROUPS: usize = 40;
const GROUP_SIZE: usize = 100;
const GROUPS_EACH: usize = 5;

pub(super) fn rows(bench: &Bench<'_>) -> Result<Vec<Row>> {
    let (sh, scratch) = (bench.sh, bench.scratch()?);
    let (root, build) = (scratch.path(), scratch.path().join("build"));
    write_tree(root, &build)?;
    let (parser, manifest) = (bench.release.join("dependency-parser"), build.join("build.ninja"));
    let ours = || cost(cmd!(sh, "{parser} parse {manifest} --workspace-root {root}"));
    let [ours, peer] = medians(3, [&ours, &|| cost(cmd!(sh, "ninja -C {build} -t deps"))])?;

    let table = sh.read_file(build.join("enhanced_file_executable_mapping.csv"))?;
    let (mapped, files) =
        (table.lines().count() - 1, PROGRAMS * OBJECTS_EACH + GROUPS * GROUP_SIZE);
    ensure!(mapped == files, "the map has {mapped} files, not {files}");
    let work = format!(
        "`dependency-parser parse`: {} objects, {} headers each, {PROGRAMS} programs",
        PROGRAMS * OBJECTS_EACH,
        GROUPS_EACH * GROUP_SIZE
    );
    let target = ("no slower, under 300 MB", ours.wall <= peer.wall && ours.memory < 300.0);
    Ok(vec![Row::against(work, ours, ("ninja -t deps", peer), target)])
}

fn write_tree(root: &Path, build: &Path) -> Result<()> {
    for folder in ["include", "test", "build/bin", "build/objects"] {
        fs::create_dir_all(root.join(folder))?;
    }
    let header = |group: usize, n: usize| format!("group_{group}_header_{n}.hpp");
    let include = |name: String| format!("#include \"{name}\"\n");
    for (group, n) in (0..GROUPS * GROUP_SIZE).map(|n| (n / GROUP_SIZE, n % GROUP_SIZE)) {
        let others = (1..GROUP_SIZE).filter(|_| n == 0).map(|n| include(header(group, n)));
        let text = format!("#pragma once\n{}", others.collect::<String>());
        fs::write(root.join("include").join(header(group, n)), text)?;
    }

    let mut ninja = BufWriter::new(File::create(build.join("build.ninja"))?);
    let (mut log, top) = (DepsLog::create(&build.join(".ninja_deps"))?, root.display());
    writeln!(ninja, "rule CXX_COMPILER\n  deps = gcc\n  depfile = $out.d")?;
    writeln!(ninja, "  command = c++ -I{top}/include -MD -MF $out.d -o $out -c $in")?;
    writeln!(ninja, "rule CXX_EXECUTABLE_LINKER\n  command = c++ $in -o $out")?;
    for program in 0..PROGRAMS {
        let object = |n| format!("objects/t{program}_{n}.cpp.o");
        for n in 0..OBJECTS_EACH {
            // A program's objects have all groups but one in common.
            let groups = (0..GROUPS_EACH - 1).chain([GROUPS_EACH + n]);
            let groups = groups.map(|offset| (program + offset) % GROUPS);
            let source = format!("{top}/test/t{program}_{n}.cpp");
            fs::write(
                &source,
                groups.clone().map(|it| include(header(it, 0))).collect::<String>(),
            )?;
            writeln!(ninja, "build {}: CXX_COMPILER {source}", object(n))?;
            let headers = groups.flat_map(|group| (0..GROUP_SIZE).map(move |n| header(group, n)));
            let inputs =
                [source].into_iter().chain(headers.map(|it| format!("{top}/include/{it}")));
            let built = File::create(build.join(object(n)))?.metadata()?.modified()?;
            log.record(object(n), built.duration_since(UNIX_EPOCH)?.as_nanos() as u64, inputs)?;
        }
        let objects: Vec<_> = (0..OBJECTS_EACH).map(object).collect();
        writeln!(ninja, "build bin/test_{program}: CXX_EXECUTABLE_LINKER {}", objects.join(" "))?;
    }
    ninja.flush()?;
    Ok(log.file.flush()?)
}

/// Writes `.ninja_deps`, version 4, as a build would have left it.
struct DepsLog {
    file: BufWriter<File>,
    ids: HashMap<String, u32>,
}

impl DepsLog {
    fn create(path: &Path) -> Result<Self> {
        let mut file = BufWriter::new(File::create(path)?);
        file.write_all(b"# ninjadeps\n")?;
        file.write_all(&4u32.to_ne_bytes())?;
        Ok(Self { file, ids: HashMap::new() })
    }

    fn record(
        &mut self,
        output: String,
        time: u64,
        inputs: impl Iterator<Item = String>,
    ) -> Result<()> {
        let mut words = vec![0, self.id(output)?, time as u32, (time >> 32) as u32];
        for input in inputs {
            words.push(self.id(input)?);
        }
        words[0] = (1 << 31) | (4 * (words.len() as u32 - 1));
        Ok(words.iter().try_for_each(|word| self.file.write_all(&word.to_ne_bytes()))?)
    }

    fn id(&mut self, path: String) -> Result<u32> {
        if let Some(&id) = self.ids.get(&path) {
            return Ok(id);
        }
        let (id, mut padded) = (self.ids.len() as u32, path.clone().into_bytes());
        padded.resize(path.len().next_multiple_of(4), 0);
        let size = padded.len() as u32 + 4;
        self.file.write_all(&[&size.to_ne_bytes(), &padded[..], &(!id).to_ne_bytes()].concat())?;
        self.ids.insert(path, id);
        Ok(id)
    }
}
