//! Seeded random CMake projects and changes, with a full build as the oracle.
//!
//! Every part of a project adds a number to a sum, and each test prints its sum. A test is truly
//! affected if, on a fresh tree, it prints something else after the change or does not build.
//! `ROCSIFT_RANDOM_SEEDS=0..200` runs more than the usual few.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::ops::Range;

use fastrand::Rng;
use rocsift_testkit::require;

use crate::project::{PRELUDE, Project};

const HEADERS: usize = 6;
const LIBRARIES: usize = 3;
const TESTS: usize = 4;
const CHANGES_PER_PROJECT: usize = 3;

/// A project's files. `#N#` in a text is a number that a change may alter.
struct Generator {
    rng: Rng,
    files: BTreeMap<String, String>,
    lists: String,
}

impl Generator {
    fn project(seed: u64) -> BTreeMap<String, String> {
        let lists = format!(
            "{PRELUDE}include_directories(first second ${{CMAKE_BINARY_DIR}})\nadd_custom_target(headers)\n"
        );
        let mut generator = Self { rng: Rng::with_seed(seed), files: BTreeMap::new(), lists };
        generator.add("first/empty.h", String::new());
        (0..HEADERS).for_each(|header| generator.header(header));
        (0..LIBRARIES).for_each(|library| generator.library(library));
        (0..TESTS).for_each(|test| generator.test(test));
        generator.files.insert("CMakeLists.txt".into(), generator.lists);
        generator.files
    }

    fn add(&mut self, name: &str, text: String) {
        self.files.insert(name.into(), text);
    }

    /// Directives that define `name` as a sum over some of the first `count` headers.
    fn sum(&mut self, name: &str, count: usize) -> String {
        let (mut text, mut terms) = (String::new(), String::from("#N#"));
        for header in (0..count).filter(|_| self.rng.usize(..3) == 0).collect::<Vec<_>>() {
            let include = format!("#include <h{header}.h>\n");
            text += &match self.rng.usize(..6) {
                0 => format!("#if MODE == 1\n{include}#endif\n"),
                1 => format!("#if __has_include(<h{header}.h>)\n{include}#endif\n"),
                2 => format!("#undef NAME\n#define NAME <h{header}.h>\n#include NAME\n"),
                3 => format!("#if #N# % 2\n{include}#endif\n"),
                _ => include,
            };
            _ = write!(
                text,
                "#ifdef H{header}\nenum {{ {name}_{header} = H{header} }};\n#else\nenum {{ {name}_{header} }};\n#endif\n"
            );
            _ = write!(terms, " + {name}_{header}");
        }
        format!("/* #N# */\n{text}#define {name} ({terms})\n")
    }

    fn header(&mut self, number: usize) {
        let name = format!("h{number}.h");
        let text = format!(
            "#ifndef GUARD{number}\n#define GUARD{number}\n{}#endif\n",
            self.sum(&format!("H{number}"), number)
        );
        let generated = |command: &str| {
            format!(
                "add_custom_command(OUTPUT {name} COMMAND {command} > {name})\n\
                 add_custom_target(make{number} DEPENDS {name})\nadd_dependencies(headers make{number})\n"
            )
        };
        let (file, lines) = match self.rng.usize(..9) {
            0 => (format!("{name}.in"), format!("configure_file({name}.in {name})\n")),
            1 => (format!("staged/{name}"), format!("file(COPY staged/{name} DESTINATION .)\n")),
            2 => {
                (format!("{name}.txt"), generated(&format!("cat ${{CMAKE_SOURCE_DIR}}/{name}.txt")))
            }
            3 => {
                self.add(&format!("gen{number}.sh"), format!("cat \"${{0%/*}}/{name}.table\"\n"));
                (
                    format!("{name}.table"),
                    generated(&format!("sh ${{CMAKE_SOURCE_DIR}}/gen{number}.sh")),
                )
            }
            4 => {
                self.add(
                    &format!("second/{name}"),
                    format!("#undef H{number}\n#define H{number} #N#\n"),
                );
                (format!("first/{name}"), String::new())
            }
            _ => (format!("second/{name}"), String::new()),
        };
        self.add(&file, text);
        self.lists += &lines;
    }

    /// The source of a function `name` that adds up headers and the first `count` libraries.
    fn unit(&mut self, name: &str, count: usize) -> String {
        let used: Vec<_> = (0..count).filter(|_| self.rng.usize(..3) == 0).collect();
        let (mut text, mut sum) = (self.sum("OWN", HEADERS), String::from("OWN + FLAG"));
        let mode = self.rng.usize(..2);
        _ = writeln!(
            self.lists,
            "target_compile_definitions({name} PRIVATE FLAG=#N# MODE={mode})\nadd_dependencies({name} headers)"
        );
        for library in used {
            _ = writeln!(text, "int lib{library}(void);");
            _ = write!(sum, " + lib{library}()");
            _ = writeln!(self.lists, "target_link_libraries({name} PRIVATE lib{library})");
        }
        format!("{text}int {name}(void) {{ return {sum}; }}\n")
    }

    fn library(&mut self, number: usize) {
        let (name, kind) = (format!("lib{number}"), ["STATIC", "SHARED"][self.rng.usize(..2)]);
        let checked = ["", "CONFIGURE_DEPENDS"][self.rng.usize(..2)];
        _ = writeln!(
            self.lists,
            "file(GLOB sources {checked} {name}/*.c)\nadd_library({name} {kind} ${{sources}})"
        );
        _ = writeln!(
            self.lists,
            "set_target_properties({name} PROPERTIES POSITION_INDEPENDENT_CODE ON)"
        );
        let text = self.unit(&name, number);
        self.add(&format!("{name}/{name}.c"), text);
    }

    fn test(&mut self, number: usize) {
        let name = format!("test{number}");
        _ = writeln!(self.lists, "add_executable({name} {name}.c)");
        _ = writeln!(
            self.lists,
            "add_test(NAME {name} COMMAND {name} #N# ${{CMAKE_SOURCE_DIR}}/{name}.dat)"
        );
        let main = format!(
            "#include <stdio.h>\nint main(int count, char **args) {{\n  int data;\n  \
             fscanf(fopen(args[2], \"r\"), \"%d\", &data);\n  \
             printf(\"sum {name} %d %s %d\\n\", {name}(), args[1], data);\n}}\n"
        );
        let text = self.unit(&name, LIBRARIES) + &main;
        self.add(&format!("{name}.c"), text);
        self.add(&format!("{name}.dat"), "#N#\n".into());
    }
}

/// Alters a number, or adds or deletes a header.
fn change(project: &Project, files: &BTreeMap<String, String>, rng: &mut Rng) {
    let header = rng.usize(..HEADERS);
    match rng.usize(..8) {
        0 => {
            _ = project.write(
                format!("first/h{header}.h"),
                format!("#undef H{header}\n#define H{header} 7\n"),
            )
        }
        1 => _ = project.sh(&format!("rm first/h{header}.h || rm -f second/h{header}.h")),
        _ => {
            let places = files
                .iter()
                .flat_map(|(name, text)| text.match_indices("#N#").map(move |(at, _)| (name, at)));
            let (name, at) = rng.choice(places.collect::<Vec<_>>()).unwrap();
            let mut text = files[name].clone();
            text.replace_range(at..at + 3, "2");
            project.write(name, text.replace("#N#", "1"));
        }
    }
}

/// The lines with the tests' sums.
fn sums(output: &str) -> BTreeMap<String, String> {
    let lines = output.lines().filter_map(|line| line.split_once("sum ")?.1.split_once(' '));
    lines.map(|(name, sum)| (name.into(), sum.into())).collect()
}

/// A configured project, and the files that it was made from.
fn configured(seed: u64) -> (Project, BTreeMap<String, String>) {
    let files = Generator::project(seed);
    let texts: Vec<_> =
        files.iter().map(|(name, text)| (name.as_str(), text.replace("#N#", "1"))).collect();
    let project =
        Project::with(&texts.iter().map(|(name, text)| (*name, text.as_str())).collect::<Vec<_>>());
    project.sh("cmake -G Ninja -B build");
    (project, files)
}

/// Returns how many tests were selected, and how many were truly affected.
fn check(seed: u64) -> (usize, usize) {
    let (project, files) = configured(seed);
    let (mut rng, mut before) =
        (Rng::with_seed(seed), sums(&project.sh("ninja -C build && ctest --test-dir build -V")));
    assert_eq!(before.len(), TESTS, "seed {seed}");

    let mut counts = (0, 0);
    for step in 0..CHANGES_PER_PROJECT {
        change(&project, &files, &mut rng);
        project.sh("rm -rf build-fresh out && cmake -G Ninja -B build-fresh");
        let unbuilt = project.selected("--base HEAD -B build-fresh");
        let after =
            sums(&project.sh("ninja -C build-fresh -k 0; ctest --test-dir build-fresh -V; true"));
        let context =
            format!("seed {seed}, change {step}:\n{}", project.sh("git add -A && git diff HEAD"));
        let affected: BTreeSet<_> =
            before.keys().filter(|&name| before.get(name) != after.get(name)).collect();
        assert!(
            affected.iter().all(|name| unbuilt.contains(*name)),
            "{affected:?} but [{unbuilt}] in {context}"
        );
        counts = (counts.0 + unbuilt.split_whitespace().count(), counts.1 + affected.len());

        // On the tree that was built before the change, each test must print what a fresh one does.
        let run = project.shell("rocsift run --base HEAD --out out").output().unwrap();
        let (results, printed) = (
            project.results("out"),
            sums(&project.sh("cat $(find out/logs -type f) /dev/null; true")),
        );
        // Any test might open a shared library that nothing links, so none runs without it.
        let lacks_library = (0..LIBRARIES).any(|number| {
            files["CMakeLists.txt"].contains(&format!("lib{number} SHARED"))
                && !project.path(format!("build-fresh/liblib{number}.so")).exists()
        });
        for name in affected {
            let is_unbuilt = results.contains(&format!("{name}=build-failed"));
            let as_expected = match after.get(name) {
                Some(sum) => printed.get(name) == Some(sum) || lacks_library && is_unbuilt,
                None => is_unbuilt,
            };
            assert!(
                as_expected,
                "{name}: {results}, {printed:?}, not {after:?} in {context}\n{run:?}"
            );
        }
        if after.len() < TESTS || lacks_library {
            break;
        }
        project.sh("git commit -qm change --allow-empty");
        before = after;
    }
    counts
}

/// The same with records, which the main branch writes at some commits and not at others. Returns
/// how many tests ran, and how many of those had no changed input.
fn check_records(seed: u64) -> (usize, usize) {
    let ((project, files), mut rng) = (configured(seed), Rng::with_seed(seed));
    let run = |flags: &str| {
        let line = format!("rm -rf out; rocsift run {flags} --records .machine/store --out out");
        let said = project.shell(&line).output().unwrap();
        (sums(&project.sh("cat $(find out/logs -type f) /dev/null; true")), said)
    };
    // A test's program, its libraries, its data and its command.
    let inputs = |name: &str| {
        project.sh(&format!(
            "cat build/{name} $(ldd build/{name} | grep -o \"$PWD/[^ ]*\") {name}.dat | cksum; \
             grep 'NAME {name}' CMakeLists.txt"
        ))
    };
    let state = |(name, sum): (&String, &String)| (name.clone(), (sum.clone(), inputs(name)));
    let mut recorded: BTreeMap<_, _> = run("--all").0.iter().map(state).collect();
    assert_eq!(recorded.len(), TESTS, "seed {seed}");

    let mut counts = (0, 0);
    for step in 0..CHANGES_PER_PROJECT {
        change(&project, &files, &mut rng);
        let fresh = "rm -rf build-fresh; cmake -G Ninja -B build-fresh && ninja -C build-fresh";
        let is_sound = project.try_sh(fresh).status.success();
        let after = sums(&project.sh("ctest --test-dir build-fresh -V; true"));
        let diff = project.sh("git add -A && git diff HEAD");
        // A change that changes nothing leaves the work tree clean, so that records are written.
        let is_main = rng.bool() || diff.is_empty();
        if is_main {
            project.sh("git commit -qm change --allow-empty");
        }
        let (printed, said) = run(if is_main { "--base HEAD~" } else { "--base HEAD" });
        let context = format!("seed {seed}, change {step}:\n{diff}\n{said:?}");
        assert_eq!(said.status.success(), is_sound, "{context}");
        if !is_sound {
            break;
        }
        for (name, sum) in &after {
            assert_eq!(printed.get(name).unwrap_or(&recorded[name].0), sum, "{name} in {context}");
        }
        let now: BTreeMap<_, _> = printed.iter().map(state).collect();
        let idle = now.iter().filter(|&(name, now)| recorded[name] == *now);
        counts = (counts.0 + now.len(), counts.1 + idle.count());
        if is_main {
            recorded.extend(now);
        }
        project.sh("git commit -qm change --allow-empty");
    }
    counts
}

fn seeds(default: &str) -> Range<u64> {
    let seeds = std::env::var("ROCSIFT_RANDOM_SEEDS").unwrap_or(default.into());
    let (first, end) = seeds.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn records_miss_no_test_and_run_hardly_any_in_vain() {
    require!("cmake", "ninja");
    crate::records::require_watching!();
    let counts = seeds("0..2").map(check_records);
    let (ran, idle) = counts.fold((0, 0), |sum, more| (sum.0 + more.0, sum.1 + more.1));
    println!("{ran} tests ran, and {idle} of them had no changed input");
    assert!(ran > 0 && idle * 50 <= ran);
}

#[test]
fn no_affected_test_is_missed_and_none_runs_stale() {
    require!("cmake", "ninja");
    let counts = seeds("0..4").map(check);
    let (selected, affected) = counts.fold((0, 0), |sum, more| (sum.0 + more.0, sum.1 + more.1));
    println!("{selected} tests were selected, and {affected} were affected");
    assert!(affected > 0);
}
