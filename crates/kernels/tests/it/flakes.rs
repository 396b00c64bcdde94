//! Variants from a flake without inputs, through the real Nix.

use rocsift_kernels::{Error, Lane};
use rocsift_testkit::{Scratch, require, which};

use crate::fixtures::{GELU, lane, plan};

const CI_TESTS: &str = "ciTests = { torch29-cxx11-rocm64-x86_64-linux = throw \"lazy\"; \
    torch210-cxx11-rocm70-x86_64-linux = 0; torch211-cxx11-cu130-x86_64-linux = 0; };";

/// A kernel, and a lane whose Nix keeps its store and caches in the scratch folder.
fn set_up() -> (Scratch, Lane) {
    let tree = Scratch::with(&[("k/build.toml", GELU), ("k/build/torch-cuda/__init__.py", "")]);
    let (home, nix) = (tree.path("home"), which("nix").unwrap());
    let (home, nix) = (home.display(), nix.display());
    let mut lane = lane("gfx942", "");
    let body =
        format!("HOME='{home}' XDG_CACHE_HOME='{home}' exec '{nix}' --store '{home}/store' \"$@\"");
    lane.nix = tree.script("nix", &body);
    (tree, lane)
}

fn write_flake(tree: &Scratch, packages: &str) {
    tree.write(
        "k/flake.nix",
        format!("{{ outputs = _: {{ packages.x86_64-linux = {{ {packages} }}; }}; }}"),
    );
}

#[test]
fn the_flake_decides_in_the_order_of_rocm_ci() {
    require!("nix");
    let (tree, mut lane) = set_up();
    let with_default = format!("backendCi.rocm = 0; backendCiTests.rocm = 0; {CI_TESTS}");
    for (packages, expected) in [
        (format!("backendCi.cuda = 0; {CI_TESTS}"), "its flake has no ROCm build"),
        ("backendCi.rocm = 0;".into(), "no ciTests; run `nix flake update` there"),
        ("backendCi.rocm = 0; ciTests.torch-cuda = 0;".into(), "no ROCm variant for this system"),
        (format!("backendCi.rocm = 0; {CI_TESTS}"), "ciTests.torch210-cxx11-rocm70-x86_64-linux"),
        (CI_TESTS.into(), "ciTests.torch210-cxx11-rocm70-x86_64-linux"),
        (with_default, "with backendCiTests.rocm"),
    ] {
        write_flake(&tree, &packages);
        let line = plan(&tree, &lane).unwrap().to_string();
        assert!(line.ends_with(expected), "{line}");
    }
    lane.torch = Some("2.9".parse().unwrap());
    assert_eq!(plan(&tree, &lane).unwrap().json(), "\"ciTests.torch29-cxx11-rocm64-x86_64-linux\"");
    assert!(!tree.path("k/flake.lock").exists());
    tree.sh("chmod -R u+w home");
}

#[test]
fn a_broken_flake_or_a_missing_nix_is_an_error() {
    require!("nix");
    let (tree, mut lane) = set_up();
    write_flake(&tree, "backendCi = throw \"no builder\";");
    let error = plan(&tree, &lane).unwrap_err();
    assert!(
        matches!(&error, Error::Flake { message, .. } if message.contains("no builder")),
        "{error}"
    );
    tree.sh("chmod -R u+w home");

    lane.nix = tree.path("absent");
    assert!(matches!(plan(&tree, &lane), Err(Error::Program { .. })));
}
