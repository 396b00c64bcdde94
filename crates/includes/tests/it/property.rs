//! On generated conditionals, the scan never drops a header or an edit that the compiler sees.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use rocsift_testkit::require;

use crate::project::{ALL, Project};

const HEADERS: usize = 6;

struct Generator {
    random: Rng,
    /// Whether to write conditions that only the compiler can decide.
    murky: bool,
}

impl Generator {
    fn one_of(&mut self, choices: &[&str]) -> String {
        choices[self.random.usize(..choices.len())].into()
    }

    fn name(&mut self) -> String {
        self.one_of(&["A", "B", "C", "D"])
    }

    fn expression(&mut self, depth: usize) -> String {
        match self.random.usize(..if depth == 0 { 4 } else { 8 }) {
            0 => self.one_of(&["0", "1", "2", "1u", "__STDC__", "__has_include(\"h1.h\")"]),
            1 => self.name(),
            2 if self.murky => {
                self.one_of(&["__has_attribute(cold)", "__has_attribute(no)", "__LINE__ % 2"])
            }
            2 | 3 => format!("defined({})", self.name()),
            4 => format!("{}({})", self.one_of(&["!", "-", "TWICE"]), self.name()),
            5 => format!("({} ? {} : 1)", self.expression(depth - 1), self.expression(depth - 1)),
            _ => {
                let operator = self.one_of(&["&&", "||", "==", "<", "-", "&"]);
                format!(
                    "({} {operator} {})",
                    self.expression(depth - 1),
                    self.expression(depth - 1)
                )
            }
        }
    }

    fn test(&mut self) -> String {
        match self.random.usize(..4) {
            0 => format!("#{} {}", self.one_of(&["ifdef", "ifndef"]), self.name()),
            _ => format!("#if {}", self.expression(2)),
        }
    }

    /// A line that opens or closes nothing. It includes only headers from `first` on.
    fn plain(&mut self, first: usize) -> String {
        let (name, header) = (self.name(), self.random.usize(first..=HEADERS));
        match self.random.usize(..12) {
            0 | 1 => format!("#define {name} {}", self.one_of(&["0", "1", "2", "A", "(B + 1)"])),
            2 => format!("#undef {name}"),
            3 => format!("#pragma {}_macro(\"{name}\")", self.one_of(&["push", "pop"])),
            4 => format!("#define PICK \"leaf{}.h\"", self.random.usize(..4)),
            5 => "#include PICK".into(),
            6..9 => format!("#include \"h{header}.h\""),
            9 => format!("// comment {}", self.random.u8(..)),
            _ => format!("text {name} {} __LINE__", self.random.u8(..)),
        }
    }

    fn block(&mut self, first: usize, depth: usize, lines: &mut Vec<String>) {
        for _ in 0..self.random.usize(1..5) {
            if depth == 0 || self.random.bool() {
                lines.push(self.plain(first));
                continue;
            }
            let branches = [self.test(), format!("#elif {}", self.expression(1)), "#else".into()];
            for (index, branch) in branches.into_iter().enumerate() {
                if index == 0 || self.random.bool() {
                    lines.push(branch);
                    self.block(first, depth - 1, lines);
                }
            }
            lines.push("#endif".into());
        }
    }

    fn file(&mut self, index: usize) -> Vec<String> {
        let mut lines = vec![format!("// {index}")];
        self.block(index + 1, 2, &mut lines);
        match self.random.usize(..3) {
            0 if index > 0 => lines.insert(0, "#pragma once".into()),
            1 => {
                lines.splice(
                    0..0,
                    [format!("#ifndef GUARD{index}"), format!("#define GUARD{index}")],
                );
                lines.push("#endif".into());
            }
            _ => {}
        }
        lines
    }

    fn edit(&mut self, index: usize, lines: &mut Vec<String>) {
        let at = self.random.usize(..lines.len());
        if lines[at].starts_with("#if") {
            lines[at] = self.test();
        } else if lines[at].starts_with("#e") {
            lines.splice(at..at, [self.test(), self.plain(index + 1), "#endif".into()]);
        } else {
            lines[at] = self.plain(index + 1);
        }
    }
}

fn write(project: &Project, files: &[Vec<String>]) {
    for (index, lines) in files.iter().enumerate() {
        project.dir.write(format!("h{index}.h"), lines.join("\n") + "\n");
    }
}

/// What the compiler makes of the unit: its tokens, and the files that it reads.
fn preprocess(project: &Project, line: &str) -> (Vec<String>, BTreeSet<String>) {
    let text = project.dir.sh(&format!("{line} -w -E -P -MMD -MF rule"));
    let rule = project.dir.read("rule");
    let files = rule.split_whitespace().filter(|word| word.ends_with(".h")).map(String::from);
    (text.split_whitespace().map(String::from).collect(), files.collect())
}

#[test]
fn no_header_and_no_live_edit_is_dropped() {
    require!("gcc");
    let rounds = rounds();
    let mut project = Project::with(&[
        ("h6.h", ""),
        ("leaf0.h", "l0"),
        ("leaf1.h", "l1"),
        ("leaf2.h", "l2"),
        ("leaf3.h", "l3"),
    ]);
    project.options.cache_dir = Some(project.dir.path("cache"));
    let common = r#"gcc -xc '-DTWICE(x)=(x+x)' -DPICK='"leaf0.h"' -c h0.h"#;
    let lines = [format!("{common} -DA=1"), format!("{common} -DB=2 -DC=0")];
    let (mut seen, mut spared, mut tangled) = (0, 0, 0);
    for seed in 0..rounds {
        let mut generator = Generator { random: Rng::with_seed(seed), murky: seed % 3 > 0 };
        let old: Vec<_> = (0..HEADERS).map(|index| generator.file(index)).collect();
        let mut new = old.clone();
        for _ in 0..generator.random.usize(1..4) {
            let index = generator.random.usize(..HEADERS);
            generator.edit(index, &mut new[index]);
        }
        write(&project, &old);
        let before = lines.each_ref().map(|line| preprocess(&project, line).0);
        project.scan(&lines.join(";"));
        write(&project, &new);
        let scan = project.scan(&lines.join(";"));
        let readers = |index: usize| {
            let text = old[index].join("\n") + "\n";
            scan.edit_readers(&project.dir.path(format!("h{index}.h")), text.as_bytes(), true, ALL)
        };
        let affected: Vec<_> =
            (0..HEADERS).filter(|&index| old[index] != new[index]).flat_map(readers).collect();
        for (unit, line) in lines.iter().enumerate() {
            let (after, files) = preprocess(&project, line);
            let scanned: BTreeSet<_> = scan.files(unit).map(|file| project.names([file])).collect();
            // Where the scan gives up on a computed include, any file at all may be read.
            if project.possible(&scan, "unrelated.h").contains(&unit) {
                assert!(generator.murky, "seed {seed}: {:?}", scan.warnings());
                tangled += 1;
                continue;
            }
            assert!(
                scanned.is_superset(&files),
                "seed {seed}: {scanned:?} lacks some of {files:?}"
            );
            assert!(
                generator.murky || scanned == files,
                "seed {seed}: {scanned:?} is not {files:?}"
            );
            assert!(
                after == before[unit] || affected.contains(&unit),
                "seed {seed}: an edit was missed"
            );
            seen += u64::from(after != before[unit]);
            spared += u64::from(!affected.contains(&unit));
        }
    }
    assert!(seen > rounds / 10 && spared > rounds / 4, "{seen} edits seen, {spared} spared");
    assert!(tangled <= rounds / 10, "the scan gave up on {tangled} units");
}

/// Units that are scanned together reuse each other's walks through headers.
#[test]
fn company_changes_no_answer() {
    require!("gcc");
    let mut project = Project::with(&[("leaf0.h", ""), ("leaf1.h", ""), ("leaf2.h", "")]);
    project.options.cache_dir = Some(project.dir.path("cache"));
    project.dir.write("one/leaf3.h", "#undef A");
    project.dir.write("two/leaf3.h", "#define B 2");
    project.dir.write("h6.h", "#include <leaf3.h>");
    // Only a header of some length is worth remembering.
    let padding = vec!["#undef PADDING".to_owned(); 40];
    for seed in 0..rounds() / 5 {
        let mut generator = Generator { random: Rng::with_seed(seed), murky: seed % 3 == 0 };
        let mut files: Vec<_> = (0..HEADERS).map(|index| generator.file(index)).collect();
        files.iter_mut().for_each(|lines| drop(lines.splice(2..2, padding.clone())));
        write(&project, &files);
        project.options.pending.clear();
        project.options.pending.extend((seed % 2 == 0).then(|| project.dir.path("leaf2.h")));
        let line = |_| {
            let flags = generator.one_of(&["", "-DA", "-DB=2", "-DC=0 -DD"]);
            let folder = generator.one_of(&["one", "two"]);
            format!(r#"gcc -xc '-DTWICE(x)=(x+x)' -DPICK='"leaf0.h"' -I{folder} {flags} -c h0.h"#)
        };
        let lines: Vec<_> = (0..48).map(line).collect();
        let afresh = |line: &str| {
            project.dir.sh("rm -f cache/includes.bin");
            project.scan(line)
        };
        let (together, mut alone) = (afresh(&lines.join(";")), BTreeMap::new());
        for (unit, line) in lines.iter().enumerate() {
            let alone = alone.entry(line).or_insert_with(|| afresh(line));
            if together.warnings().is_empty() && alone.warnings().is_empty() {
                assert!(together.files(unit).eq(alone.files(0)), "seed {seed}: {line}");
            }
        }
    }
}

fn rounds() -> u64 {
    std::env::var("ROCSIFT_TEST_ROUNDS").map_or(100, |text| text.parse().unwrap())
}
