//! Small projects, and what a piece of their code must and must not depend on.

mod compiled;
mod hostile;
mod imports;
mod listing;
mod python;
mod scripts;

use std::path::{Path, PathBuf};

use rocsift_inventory::{Inventory, Use};
use rocsift_references::{Names, Project, Reached, Reader, Scope, compile_glob, reached_by};
use rocsift_testkit::Scratch;

/// How a file is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    No,
    /// Through a capability or a guess, or as a part of more than is needed.
    Maybe,
    Yes,
}

fn reach(inventory: &Inventory, uses: &[Use], root: &Path, file: &Path) -> Reach {
    let reached = Reached::of(inventory, uses);
    let mut names = Names::default();
    reached.names.iter().filter(|it| *it.1).for_each(|(name, _)| names.add(name, ()));
    let mut globs = reached.globs.iter().filter(|it| *it.1).filter_map(|it| compile_glob(it.0));
    if reached.surely_holds(file)
        || !names.meaning(file, root).is_empty()
        || globs.any(|glob| glob.compile_matcher().is_match(file))
    {
        return Reach::Yes;
    }
    let is_prose = file.extension().is_some_and(|it| it == "md");
    let by_kind = !is_prose && reached.calls.iter().any(|call| call.can.meets(reached_by(file)));
    if by_kind || reached.fits(file, root, true) { Reach::Maybe } else { Reach::No }
}

/// Checks what `read` finds against some files. Each is named `+path` if it is surely used, `?path`
/// if it may be, and `-path` if it is not. The text `OUTPUT`, `DELETED` or `ABSENT` keeps it off
/// the disk.
#[track_caller]
fn check_with(
    (name, code): (&str, &str),
    files: &[(&str, &str)],
    read: impl FnOnce(&mut Reader, &mut Scope, PathBuf),
) -> Inventory {
    let scratch = Scratch::with(&[(name, code), ("build/build.ninja", "")]);
    let those = |mark: &str| -> Vec<PathBuf> {
        files.iter().filter(|file| file.1 == mark).map(|file| scratch.path(&file.0[1..])).collect()
    };
    for (name, text) in files.iter().filter(|it| !matches!(it.1, "OUTPUT" | "DELETED" | "ABSENT")) {
        scratch.write(&name[1..], text);
    }
    let (build, outputs, deleted) = (scratch.path("build"), those("OUTPUT"), those("DELETED"));
    let mut project = Project::new(scratch.root());
    (project.build, project.outputs, project.deleted) = (Some(&*build), &outputs, &deleted);
    let mut reader = Reader::new(&project);
    reader.python.add_alias("kern-cli", "kern.cli");
    reader.python.add_package("renamed", scratch.path("python"));
    let mut scope = Scope::new(scratch.path("rocsift.toml"), scratch.root());
    scope.extend_python_path([scratch.path("src")]);
    read(&mut reader, &mut scope, scratch.path(name));
    let uses = scope.finish();
    for (name, _) in files {
        let expected = match &name[..1] {
            "+" => Reach::Yes,
            "?" => Reach::Maybe,
            _ => Reach::No,
        };
        let found = reach(&reader.inventory, &uses, scratch.root(), &scratch.path(&name[1..]));
        assert_eq!(
            found,
            expected,
            "{name}\n{code}\n{:#?}",
            Reached::of(&reader.inventory, &uses).calls
        );
    }
    reader.inventory
}

/// Checks a script of this name.
#[track_caller]
fn check_script(name: &str, code: &str, files: &[(&str, &str)]) -> Inventory {
    check_with((name, code), files, Reader::path)
}

/// Checks a Python script.
#[track_caller]
fn check(script: &str, files: &[(&str, &str)]) -> Inventory {
    check_script("tests/test_it.py", script, files)
}

/// One file for each capability, marked for code that has those in `can`: `s`, `l`, `c` and `o`.
fn one_of_each(can: &str) -> [(&'static str, &'static str); 4] {
    let mark =
        |letter, [yes, no]: [&'static str; 2]| (if can.contains(letter) { yes } else { no }, "");
    [
        mark('s', ["?any/tool.py", "-any/tool.py"]),
        mark('l', ["?any/libplugin.so", "-any/libplugin.so"]),
        mark('c', ["?any/tile.hpp", "-any/tile.hpp"]),
        mark('o', ["?any/table.bin", "-any/table.bin"]),
    ]
}
