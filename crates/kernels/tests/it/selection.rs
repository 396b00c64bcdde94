//! Which kernels a change touches, and the matrix that results.

use std::path::PathBuf;

use rocsift_kernels::{Repository, Selection};
use rocsift_testkit::Scratch;

use crate::fixtures::{GELU, lane, noarch};

/// `model` and `mlp` use each other, and `mlp` uses `gelu`.
fn repository() -> Scratch {
    let tree = Scratch::with(&[
        ("gelu/build.toml", GELU),
        ("gelu/gpu/gelu.cu", "#include <math.h>\n"),
        ("gelu/gpu/util/math.h", "  #  include \"../util/deep.h\"\n#include \"math.h\"\n"),
        ("gelu/metal/math.h", ""),
        ("mlp/build.toml", &noarch("mlp", &["gelu", "model", "gone"])),
        ("group/model/src/build.toml", &noarch("model", &["mlp"])),
        ("rope/build.toml", &noarch("rope", &[])),
        ("rope/torch-ext/rope/__init__.py", ""),
        ("python/util.py", ""),
    ]);
    tree.sh("ln -s ../../../python rope/torch-ext/rope/linked");
    tree
}

fn names(selection: &Selection<'_>) -> String {
    selection.kernels.iter().map(|selected| selected.kernel.name()).collect::<Vec<_>>().join(" ")
}

fn paths(list: &str) -> Vec<PathBuf> {
    list.split_terminator(' ').map(PathBuf::from).collect()
}

const GELU_AND_USERS: &str = "gelu group/model mlp";

#[test]
fn changed_files_touch_these_kernels() {
    let tree = repository();
    let repository = Repository::open(tree.root()).unwrap();
    for (changed, expected) in [
        ("", ""),
        ("gelu/gpu/gelu.cu", GELU_AND_USERS),
        ("gelu/hip/new.hip", GELU_AND_USERS),
        ("gelu/torch-ext/binding.cpp", GELU_AND_USERS),
        ("gelu/torch-ext/gelu/layers.py", GELU_AND_USERS),
        ("gelu/gpu/util/deep.h", GELU_AND_USERS),
        ("gelu/gpu/unlisted.h", GELU_AND_USERS),
        ("gelu/build.toml", GELU_AND_USERS),
        ("gelu/flake.lock", GELU_AND_USERS),
        ("common/shared.h", GELU_AND_USERS),
        ("./gelu", GELU_AND_USERS),
        ("gelu/tests/test_gelu.py", "gelu"),
        ("gelu/tests/expected.png", "gelu"),
        ("gelu/gpu/hopper.cu gelu/torch-ext/nv.cu gelu/metal/gelu.metal gelu/metal/math.h", ""),
        ("gelu/README.md gelu/benchmarks/run.py README.md .github/workflows/ci.yml", ""),
        ("group/model/src/torch-ext/model/a.py", "group/model mlp"),
        ("group/model/flake.nix", "group/model mlp"),
        ("python/table.json", "rope"),
        ("python/util.py", "gelu group/model mlp rope"),
        ("gone/build.toml gone/a.cu", "group/model mlp"),
        ("conftest.py", "gelu group/model mlp rope"),
    ] {
        assert_eq!(names(&repository.select(&paths(changed))), expected, "{changed}");
    }
}

#[test]
fn an_include_counts_unless_it_is_surely_for_another_backend() {
    let tree = repository();
    for (source, expected) in [
        ("#ifdef METAL_KERNEL\n@\n#endif", ""),
        ("#ifndef USE_ROCM // nvidia\n#if X\n#else\n@\n#endif\n#endif", ""),
        ("#if X\n#elif defined(CUDA_KERNEL) && Y || defined XPU_KERNEL\n@\n#endif", ""),
        ("#if defined(CUDA_KERNEL) || defined(ROCM_KERNEL)\n@\n#endif", GELU_AND_USERS),
        ("#if defined(CUDA_KERNEL) && Y \\\n || Z\n@\n#endif", GELU_AND_USERS),
        ("#if !(X && defined(CUDA_KERNEL) && Y)\n@\n#endif", GELU_AND_USERS),
        ("#ifdef METAL_KERNEL\n#else\n@\n#endif", GELU_AND_USERS),
        ("#ifdef METAL_KERNEL\n#endif\n@", GELU_AND_USERS),
        ("/*\n#ifdef METAL_KERNEL\n*/\n@", GELU_AND_USERS),
        ("/*\n#ifdef METAL_KERNEL\n*/\n@\n/*\n#endif\n*/", GELU_AND_USERS),
        ("/* for the constants */ @", GELU_AND_USERS),
        ("#include \\\n\"../metal/math.h\"", GELU_AND_USERS),
        ("asm(\".incbin \\\"../metal/math.h\\\"\");", GELU_AND_USERS),
        ("#define HEADER \"metal/math.h\"\n#include HEADER", GELU_AND_USERS),
    ] {
        tree.write(
            "gelu/torch-ext/binding.cpp",
            source.replace('@', "#include \"../metal/math.h\""),
        );
        let repository = Repository::open(tree.root()).unwrap();
        assert_eq!(names(&repository.select(&paths("gelu/metal/math.h"))), expected, "{source}");
    }
}

#[test]
fn a_sections_flags_lead_to_headers() {
    let tree = repository();
    for (flags, source) in [
        ("'-include', 'metal/math.h'", ""),
        ("'-Imetal'", "#include <math.h>"),
        ("'-DMETAL_KERNEL=1'", "#ifdef METAL_KERNEL\n#include \"../metal/math.h\"\n#endif"),
    ] {
        tree.write("gelu/build.toml", format!("{GELU}hip-flags = [{flags}]\n"));
        tree.write("gelu/gpu/gelu.cu", source);
        let repository = Repository::open(tree.root()).unwrap();
        let selected = repository.select(&paths("gelu/metal/math.h"));
        assert_eq!(names(&selected), GELU_AND_USERS, "{flags}");
    }
}

#[test]
fn a_link_within_a_linked_folder_is_followed() {
    let tree = repository();
    tree.sh("ln -s ../gelu/metal/math.h python/math.h");
    let repository = Repository::open(tree.root()).unwrap();
    assert_eq!(names(&repository.select(&paths("gelu/metal/math.h"))), "rope");
}

#[test]
fn a_manifest_edit_for_another_backend_is_spared() {
    let tree = repository();
    let changed = paths("gelu/build.toml");
    for (now, before, expected) in [
        ("\"9.0\"", "\"8.0\"", ""),
        ("\"metal\", ", "", ""),
        ("[torch]", "[general.cuda]\nminver = '12.8'\n[torch]", ""),
        ("\"gfx90a\", ", "", GELU_AND_USERS),
        (", \"rocm\"]", "]", GELU_AND_USERS),
        ("\"gpu/util/deep.h\", ", "", GELU_AND_USERS),
        ("[torch]", "[torch", GELU_AND_USERS),
    ] {
        let mut repository = Repository::open(tree.root()).unwrap();
        repository.compare_with_base(&changed, |_| Some(GELU.replace(now, before).into()));
        assert_eq!(names(&repository.select(&changed)), expected, "{now}");
    }

    let changed = paths("gelu/build.toml gelu/gpu/deleted.cu");
    let mut repository = Repository::open(tree.root()).unwrap();
    repository.compare_with_base(&changed, |_| Some(GELU.replace("hopper", "deleted").into()));
    assert_eq!(names(&repository.select(&changed)), "");
}

#[test]
fn a_repository_may_be_one_kernel() {
    let tree = repository();
    let repository = Repository::open(&tree.path("gelu")).unwrap();
    assert_eq!(names(&repository.select(&paths("gpu/gelu.cu"))), "gelu");
    assert_eq!(names(&repository.select(&paths("gpu/hopper.cu"))), "");
    assert!(Repository::open(&tree.path("python")).is_err());
}

#[test]
fn the_matrix_in_each_form() {
    let tree = repository();
    tree.write("mlp/.skip-pr-ci", "");
    tree.write("group/model/src/build/torch-rocm/__init__.py", "");
    let repository = Repository::open(tree.root()).unwrap();
    let changed = paths("gelu/gpu/gelu.cu gelu/gpu/hopper.cu rope/<b>\n_x.c");
    let matrix = repository.select(&changed).matrix(&lane("gfx950", "")).unwrap();
    let forms =
        [matrix.to_string() + "\n", matrix.summary(), matrix.github_output(), matrix.json() + "\n"];
    assert_eq!(forms.join("\n"), include_str!("matrix.txt"), "\n{}", forms.join("\n"));

    let nothing = repository.select(&[]).matrix(&lane("gfx950", "")).unwrap();
    assert_eq!(nothing.github_output(), "enabled=false\nmatrix={\"include\":[]}\n");
    assert_eq!(names(&repository.select_all("the base is unknown")), "gelu group/model mlp rope");
}
