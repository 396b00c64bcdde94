//! Compares a loaded manifest with what `ninja -t` says of it.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fmt::Write;
use std::process::Command;

use rocsift_ninja::{Edge, Manifest, NodeId};

/// Checks every edge's rule, outputs, inputs of each kind, validations and command.
pub(crate) fn assert_agrees(manifest: &Manifest) {
    let mut targets = String::new();
    for edge in manifest.edges() {
        for &output in edge.outputs() {
            writeln!(targets, "{}: {}", name(manifest, output), edge.rule()).unwrap();
        }
    }
    assert_eq!(targets, tool(manifest, ["targets", "all"]));

    let first_outputs = manifest.edges().map(|edge| name(manifest, edge.outputs()[0]));
    let query = tool(manifest, ["query"].into_iter().chain(first_outputs));
    let ours: String = manifest.edges().map(|edge| describe(manifest, edge)).collect();
    assert_eq!(ours, without_consumers(&query));

    // Commands may hold newlines, and Ninja gives them in another order.
    let outputs = manifest.edges().map(|edge| name(manifest, edge.outputs()[0]));
    let theirs = tool(manifest, ["commands", "--"].into_iter().chain(outputs));
    let steps = manifest.edges().filter(|edge| !edge.is_phony());
    let ours: String =
        steps.map(|edge| format!("{}\n", edge.command().unwrap().display())).collect();
    assert_eq!(ours.lines().collect::<BTreeSet<_>>(), theirs.lines().collect());
}

pub(crate) fn tool<'a>(
    manifest: &Manifest,
    arguments: impl IntoIterator<Item = &'a str>,
) -> String {
    let mut ninja = Command::new("ninja");
    ninja.current_dir(manifest.build_dir()).arg("-f").arg(&manifest.files()[0]).arg("-t");
    let output = ninja.args(arguments.into_iter().map(OsStr::new)).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

pub(crate) fn name(manifest: &Manifest, node: NodeId) -> &str {
    manifest.path(node).to_str().unwrap()
}

pub(crate) fn names<'a>(manifest: &'a Manifest, nodes: &[NodeId]) -> Vec<&'a str> {
    nodes.iter().map(|&node| name(manifest, node)).collect()
}

pub(crate) fn producer<'a>(manifest: &'a Manifest, output: &str) -> Edge<'a> {
    manifest.producer(manifest.node(output).unwrap()).unwrap()
}

/// An edge as `ninja -t query` prints it.
fn describe(manifest: &Manifest, edge: Edge<'_>) -> String {
    let lines = |mark: &str, nodes| -> String {
        names(manifest, nodes).iter().map(|name| format!("    {mark}{name}\n")).collect()
    };
    let heading = if edge.validations().is_empty() { "" } else { "  validations:\n" };
    format!(
        "{}:\n  input: {}\n{}{}{}{heading}{}",
        name(manifest, edge.outputs()[0]),
        edge.rule(),
        lines("", edge.explicit_inputs()),
        lines("| ", edge.implicit_inputs()),
        lines("|| ", edge.order_only_inputs()),
        lines("", edge.validations()),
    )
}

fn without_consumers(query: &str) -> String {
    let mut skipping = false;
    let wanted = |line: &&str| {
        skipping = *line == "  outputs:\n" || (skipping && line.starts_with(' '));
        !skipping
    };
    query.split_inclusive('\n').filter(wanted).collect()
}
