//! The choice among variants.

use rocsift_kernels::{Error, Variant};
use rocsift_testkit::Scratch;

use crate::fixtures::{GELU, lane, plan};

/// Names that end in `-` get the system appended.
fn choose(names: &[&str], torch: Option<&str>) -> Option<String> {
    let full =
        |name: &&str| format!("{name}{}", if name.ends_with('-') { "x86_64-linux" } else { "" });
    let mut lane = lane("", "");
    lane.torch = torch.map(|torch| torch.parse().unwrap());
    let variant = Variant::choose(&names.iter().map(full).collect::<Vec<_>>(), &lane).unwrap()?;
    Some(variant.name().replace("x86_64-linux", ""))
}

const BEST_FIRST: [&str; 10] = [
    "torch215-rocm72-",
    "torch215-rocm714-",
    "torch215-rocm100-",
    "torch-stable-abi210-rocm72-",
    "torch29-cxx11-rocm64-",
    "torch29-cxx98-rocm64-",
    "torch29-cxx11-rocm70-",
    "tvm-ffi01-rocm64-",
    "torch-rocm",
    "torch-universal",
];

#[test]
fn the_newest_torch_then_the_oldest_rocm() {
    let others = ["torch216-cu130-", "torch216-rocm72-aarch64-linux", "torch-cuda"];
    for first in 0..=BEST_FIRST.len() {
        let mut names = [&others, &BEST_FIRST[first..]].concat();
        for _ in 0..2 {
            assert_eq!(choose(&names, None).as_deref(), BEST_FIRST.get(first).copied());
            names.reverse();
        }
    }
}

#[test]
fn or_the_one_for_this_torch() {
    for (torch, expected) in [
        ("2.9.1+rocm7.0", "torch29-cxx11-rocm70-"),
        ("2.9", "torch29-cxx11-rocm64-"),
        ("2.15.0a0+rocm7.14.1", "torch215-rocm714-"),
        ("2.12.0+rocm7.2", "torch-stable-abi210-rocm72-"),
        ("2.9.0+rocm7.2", "torch-rocm"),
    ] {
        assert_eq!(choose(&BEST_FIRST, Some(torch)).unwrap(), expected, "{torch}");
    }
    assert_eq!(choose(&BEST_FIRST[..7], Some("2.8")), None);
}

#[test]
fn a_new_form_of_name_is_not_a_skip() {
    for name in ["torch3-new-rocm8", "torch29-rocm64-x86_64-linux\nenabled=false"] {
        assert!(matches!(Variant::choose(&[name], &lane("", "")), Err(Error::Variant(_))));
        assert_eq!(choose(&[name, "torch-rocm"], None).unwrap(), "torch-rocm");
    }
}

#[test]
fn a_list_outranks_the_build_folder() {
    let tree = Scratch::with(&[("k/build.toml", GELU)]);
    let attr = |variants| plan(&tree, &lane("gfx942", variants)).map(|plan| plan.attr());
    assert!(matches!(attr(""), Err(Error::NoVariants(_))));
    tree.write("k/build/torch29-cxx11-cu128-x86_64-linux/__init__.py", "");
    assert_eq!(attr("").unwrap(), None);
    tree.write("k/build/torch28-cxx11-rocm63-x86_64-linux/__init__.py", "");
    assert_eq!(attr("").unwrap().unwrap(), "ciTests.torch28-cxx11-rocm63-x86_64-linux");
    assert_eq!(attr("torch-rocm").unwrap().unwrap(), "ciTests.torch-rocm");
}
