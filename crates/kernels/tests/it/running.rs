//! What a run of a kernel's tests is given, tried on the real pytest.

use rocsift_kernels::{Error, Lane, Pytest, Repository, Skip, Tests, Torch};
use rocsift_testkit::{Scratch, require};

use crate::fixtures::{GELU, VARIANT, lane, noarch};

const MARKED: &str = r#"
import os
import pytest
import gelu

@pytest.mark.kernels_ci
def test_variant():
    assert gelu.TORCH == 29
    assert os.environ["LOCAL_KERNELS"].endswith("acme/gelu=" + os.path.dirname(gelu.__file__))

def test_slow():
    assert False
"#;

fn tests(tree: &Scratch, name: &str, lane: &Lane) -> Tests {
    let repository = Repository::open(tree.root()).unwrap();
    let kernel = repository.kernels().iter().find(|kernel| kernel.name() == name).unwrap();
    kernel.tests(lane, repository.kernels()).unwrap()
}

fn pytest(tree: &Scratch, name: &str, lane: &Lane) -> Pytest {
    match tests(tree, name, lane) {
        Tests::Run(pytest) => pytest,
        other => panic!("{other:?}"),
    }
}

#[test]
fn marked_tests_run_on_the_chosen_variant() {
    require!("pytest");
    let tree = Scratch::with(&[("gelu/build.toml", GELU), ("gelu/tests/test_gelu.py", MARKED)]);
    tree.write(format!("gelu/build/{VARIANT}/gelu.py"), "TORCH = 29");
    tree.write("gelu/build/torch210-cxx11-rocm70-x86_64-linux/gelu.py", "TORCH = 210");
    let mut lane = lane("gfx942", "");
    lane.torch = Some("2.9.1+rocm6.4".parse().unwrap());

    let run = pytest(&tree, "gelu", &lane);
    assert_eq!((run.variant.name(), run.warnings.len()), (VARIANT, 0));
    let output =
        tree.command("pytest").arg(run.tests).args(run.args).envs(run.env).output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && report.contains("1 passed, 1 deselected"), "{report}");
}

#[test]
fn no_tests_and_no_build_are_not_passes() {
    let tree = Scratch::with(&[("gelu/build.toml", GELU)]);
    let state = |gpu, variants| tests(&tree, "gelu", &lane(gpu, variants));
    assert!(matches!(state("gfx950", ""), Tests::Skip(Skip::OtherGpus { .. })));
    assert!(matches!(state("gfx942", ""), Tests::Untested("it has no tests folder")));
    tree.write("gelu/tests/test_gelu.py", "def test_unmarked(): pass");
    assert!(matches!(state("gfx942", ""), Tests::Untested(why) if why.contains("marked")));
    tree.write("conftest.py", "MARK = 'kernels_ci'");
    assert!(matches!(state("gfx942", ""), Tests::NotBuilt(_)));
    tree.sh("rm conftest.py");
    tree.write("gelu/conftest.py", "MARK = 'kernels_ci'");
    assert!(matches!(state("gfx942", ""), Tests::NotBuilt(why) if why.contains("found nothing")));
    tree.write("gelu/build/torch-rocm/__init__.py", "");
    assert!(
        matches!(state("gfx942", VARIANT), Tests::NotBuilt(why) if why.contains("found torch-rocm"))
    );
    assert!(matches!(state("gfx942", ""), Tests::Run(_)));
}

#[test]
fn dependencies_come_from_their_own_builds() {
    let tree = Scratch::with(&[
        ("gelu/build.toml", GELU),
        ("gelu/gpu/gelu.cu", ""),
        ("mlp/build.toml", &noarch("mlp", &["gelu", "mlp", "elsewhere"])),
        ("mlp/tests/test_mlp.py", MARKED),
        ("mlp/build/torch-rocm/__init__.py", ""),
    ]);
    let run = pytest(&tree, "mlp", &lane("", ""));
    assert_eq!(run.warnings, ["gelu is not built, so the Hub's acme/gelu is used"]);

    tree.write(format!("gelu/result/{VARIANT}/gelu.py"), "");
    tree.sh("touch -t 202001010000 gelu/result/*/gelu.py");
    let run = pytest(&tree, "mlp", &lane("", ""));
    let root = tree.root().display();
    let local =
        format!("acme/mlp={root}/mlp/build/torch-rocm:acme/gelu={root}/gelu/result/{VARIANT}");
    assert!(run.env[1].0 == "LOCAL_KERNELS" && run.env[1].1.to_str().unwrap().ends_with(&local));
    assert!(matches!(&run.warnings[..], [warning] if warning.contains("gpu/gelu.cu is newer")));
}

#[test]
fn the_installed_torch_is_asked() {
    require!("python3");
    let tree = Scratch::with(&[]);
    let body = format!("PYTHONPATH='{}' exec python3 -B -S \"$@\"", tree.path("site").display());
    let python = tree.script("python", &body);
    assert_eq!(Torch::installed(&python).unwrap(), None);

    let module = "print('hello', end='')\n__version__ = '2.10.0a0+git1'\nclass version: hip = '7.14.60850-a'\n";
    tree.write("site/torch.py", module);
    assert_eq!(Torch::installed(&python).unwrap().unwrap().to_string(), "2.10+rocm7.14");

    tree.write("site/torch.py", "import libamdhip64");
    assert!(
        matches!(Torch::installed(&python), Err(Error::BrokenTorch(why)) if why.contains("libamdhip64"))
    );
}
