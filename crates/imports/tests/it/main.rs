//! Small projects, and what their `tests/test_it.py` must and must not depend on.

mod hostile;
mod imports;
mod strings;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use rocsift_imports::Resolver;
use rocsift_inventory::{Inventory, Use};
use rocsift_testkit::Scratch;

/// How surely a file is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    No,
    Maybe,
    Yes,
}

fn reach(inventory: &Inventory, start: &Use, file: &Path) -> Reach {
    let (mut best, mut seen, mut pending) = (Reach::No, HashSet::new(), vec![(start, true)]);
    while let Some((used, sure)) = pending.pop() {
        let mut hit = false;
        match used {
            Use::Path(path) => hit = file.starts_with(path),
            Use::Name(name) => hit = file.ends_with(name),
            Use::Glob(glob) => {
                let glob = globset::GlobBuilder::new(glob).literal_separator(true).build().unwrap();
                hit = glob.compile_matcher().is_match(file);
            }
            Use::Maybe(inner) => pending.push((inner, false)),
            Use::Group(id) if seen.insert((id, sure)) => {
                pending.extend(inventory.groups[id.index()].uses.iter().map(|used| (used, sure)));
            }
            _ => {}
        }
        if hit {
            best = best.max(if sure { Reach::Yes } else { Reach::Maybe });
        }
    }
    best
}

/// Checks a script against other files. Each is named `+path` if it is used, `?path` if that is a
/// guess, and `-path` if it is not. The text `OUTPUT`, `DELETED` or `ABSENT` keeps it off the disk.
#[track_caller]
fn check(script: &str, files: &[(&str, &str)]) -> Inventory {
    let project = Scratch::with(&[("tests/test_it.py", script)]);
    let those = |mark: &str| -> Vec<PathBuf> {
        files.iter().filter(|file| file.1 == mark).map(|file| project.path(&file.0[1..])).collect()
    };
    for (name, text) in files {
        if !matches!(*text, "OUTPUT" | "DELETED" | "ABSENT") {
            project.write(&name[1..], text);
        }
    }
    project.write("build/build.ninja", "");
    let mut resolver =
        Resolver::new(vec![project.path("src")], &those("OUTPUT"), &those("DELETED"))
            .in_project(project.root())
            .alias("kern-cli", "kern.cli")
            .package("renamed", project.path("python"));
    let mut inventory = Inventory::default();
    let used = resolver.file(&mut inventory, &project.path("tests/test_it.py"));
    for (name, _) in files {
        let expected = match &name[..1] {
            "+" => Reach::Yes,
            "?" => Reach::Maybe,
            _ => Reach::No,
        };
        assert_eq!(
            reach(&inventory, &used, &project.path(&name[1..])),
            expected,
            "{name}\n{script}"
        );
    }
    inventory
}
