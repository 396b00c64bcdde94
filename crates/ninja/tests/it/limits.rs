//! Input that would hang a naive reader, or exhaust its memory.

use rocsift_ninja::{BuildLog, DepsLog, Manifest};
use rocsift_testkit::Scratch;

use crate::oracle::producer;

fn refusal(tree: &Scratch) -> String {
    Manifest::load(tree.root(), "build.ninja").unwrap_err().to_string()
}

#[test]
fn a_variable_that_doubles_is_stopped() {
    let text = format!("a = {}\n{}", "x".repeat(1000), "a = $a$a\n".repeat(60));
    assert!(refusal(&Scratch::with(&[("build.ninja", &text)])).contains("expand beyond"));
}

#[test]
fn rule_variables_that_multiply_or_loop_are_stopped() {
    let many = |name| format!("${name} ").repeat(1000);
    let text = format!(
        "big = {}\nrule r\n command = {}\n description = {}\nbuild wide: r\n\
         rule s\n command = $depfile\n depfile = $command\nbuild loop: s\n",
        "x".repeat(100_000),
        many("description"),
        many("big"),
    );
    let manifest = Manifest::parse(text.as_bytes()).unwrap();
    let error = |output| producer(&manifest, output).command().unwrap_err().to_string();
    assert!(error("wide").contains("expand beyond"));
    assert!(error("loop").ends_with("builds loop: 'command' of rule 's' refers to itself"));
}

#[test]
fn includes_that_loop_or_multiply_are_stopped() {
    let tree = Scratch::with(&[("build.ninja", "subninja build.ninja\n")]);
    assert!(refusal(&tree).contains("build.ninja: files include each other"));

    tree.write("build.ninja", "include 0\n");
    for level in 0..40 {
        tree.write(level.to_string(), format!("include {0}\ninclude {0}\n", level + 1));
    }
    tree.write("40", format!("# {}\n", "x".repeat(100_000)));
    assert!(refusal(&tree).contains("expand beyond"));
}

#[test]
fn only_regular_files_are_read() {
    let tree = Scratch::with(&[("build.ninja", "include fifo\n")]);
    tree.sh("mkfifo fifo && ln -s loop loop");
    assert!(refusal(&tree).contains("fifo: not a regular file"));
    for name in ["fifo", "loop"] {
        assert!(DepsLog::load(&tree.path(name)).is_err());
        assert!(BuildLog::load(&tree.path(name)).is_err());
    }
    let error = Manifest::parse(b"include Cargo.toml\n").unwrap_err();
    assert!(error.to_string().contains("given in memory"));
}
