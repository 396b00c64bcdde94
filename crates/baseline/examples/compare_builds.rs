//! Prints how a build tree differs from the build of another commit.
//!
//! `cargo run --example compare_builds -- BUILD_DIR COMMIT [SNAPSHOT_TO_WRITE]`

use std::error::Error;
use std::io::{Write, stdout};

use rocsift_baseline::{BuildTree, Project, Snapshot};

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [build_dir, commit, rest @ ..] = args.as_slice() else {
        return Err("usage: compare_builds BUILD_DIR COMMIT [SNAPSHOT_TO_WRITE]".into());
    };
    let tree = BuildTree::open(build_dir.as_ref())?;
    let project = Project::discover(tree.source_dir().ok_or("CMake did not make this tree")?)?;
    let today = Snapshot::capture(&tree, &tree.load(None)?, &project)?;
    if let Some(file) = rest.first() {
        today.write(file.as_ref())?;
    }
    let difference = Snapshot::of_commit(&tree, &project, commit)?.compare(&today);

    let mut out = stdout().lock();
    for step in &difference.steps {
        writeln!(out, "step {}: {}", step.output.display(), step.detail)?;
    }
    for file in &difference.files {
        writeln!(out, "file {}: {}", file.path.display(), file.detail)?;
    }
    for test in &difference.tests {
        writeln!(out, "test {}: {}", test.name, test.detail)?;
    }
    Ok(())
}
