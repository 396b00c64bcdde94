//! The base gets the user's options, and none of today's defaults.

use crate::fixture::{MAIN, Repo, plain, require_tools, with_c};

const FLIPPED: [&str; 1] = ["test t: `OFF` became `ON`"];

/// The difference in a fresh tree, where one test shows `V` and another shows `USER`.
fn difference(declarations: &str, (old, new): (&str, &str), args: &str) -> Vec<String> {
    let repo = Repo::new(
        &plain(&format!("{declarations}\nadd_test(t true ${{V}})\nadd_test(u true ${{USER}})")),
        &[],
    );
    repo.edit("CMakeLists.txt", old, new).configure(args).difference()
}

#[test]
fn a_flipped_default_shows_and_the_users_option_does_not() {
    require_tools!();
    for (declarations, change) in [
        ("option(V v OFF)\noption(USER u OFF)", ("v OFF", "v ON")),
        ("set(D OFF)\noption(V v ${D})\nset(E OFF)\noption(USER u ${E})", ("D OFF", "D ON")),
        (
            "macro(knob n)\noption(${n} k ${ARGN})\nendmacro()\nknob(V OFF)\nknob(USER OFF)",
            ("V OFF", "V ON"),
        ),
        ("option(USER u OFF)\nif(USER)\noption(V v OFF)\nendif()", ("v OFF", "v ON")),
        ("set(E OFF)\noption(USER u ${E})\noption(V v OFF)", ("v OFF", "v ${USER}")),
        ("option(USER u OFF)\n#\noption(V v OFF)", ("#", "set(V ON CACHE BOOL \"\" FORCE)")),
        (
            "option(USER u OFF)\noption(V v OFF)\n#",
            ("#", "set_property(CACHE V PROPERTY VALUE ON)"),
        ),
    ] {
        assert_eq!(difference(declarations, change, "-DUSER=ON"), FLIPPED, "{declarations}");
    }
}

#[test]
fn a_default_that_follows_the_users_option_is_not_passed_on() {
    require_tools!();
    let declarations = "set(E OFF)\noption(USER u ${E})\nset(D OFF)\noption(V v ${D})";
    assert_eq!(difference(declarations, ("D OFF", "D ${USER}"), "-DUSER=ON"), FLIPPED);
}

#[test]
fn a_flipped_default_that_the_user_overrides_changes_nothing() {
    require_tools!();
    assert_eq!(difference("option(V v OFF)", ("v OFF", "v ON"), "-DV=OFF"), [""; 0]);
}

#[test]
fn an_option_without_which_nothing_configures() {
    require_tools!();
    let declarations =
        "find_path(USER none)\nif(NOT USER)\nmessage(FATAL_ERROR no)\nendif()\nset(V OFF)";
    assert_eq!(difference(declarations, ("V OFF", "V ON"), "-DUSER=/usr"), FLIPPED);
}

#[test]
fn the_default_build_type() {
    require_tools!();
    let declarations = "if(NOT CMAKE_BUILD_TYPE)\nset(CMAKE_BUILD_TYPE Debug CACHE STRING \"\" FORCE)\nendif()\nset(V ${CMAKE_BUILD_TYPE})";
    assert_eq!(
        difference(declarations, ("Debug", "Release"), ""),
        ["file cmake_install.cmake: the install rules changed", "test t: `Debug` became `Release`"]
    );
    assert_eq!(difference(declarations, ("Debug", "Release"), "-DCMAKE_BUILD_TYPE=Other"), [""; 0]);
}

#[test]
fn a_forced_addition_to_the_users_value() {
    require_tools!();
    let declarations = "set(V \"${V}-a\" CACHE STRING v FORCE)";
    assert_eq!(difference(declarations, ("-a", "-b"), "-DV=x"), ["test t: `x-a` became `x-b`"]);
    assert_eq!(
        difference("set(V \"\" CACHE STRING v)\n#", ("#", declarations), "-DV=x"),
        ["test t: `x` became `x-a`"]
    );
}

#[test]
fn the_compiler_and_flags_from_the_environment() {
    require_tools!();
    let repo = Repo::new(&with_c("add_executable(t t.c)\n# here"), &[("t.c", MAIN)]);
    let compiler = repo.dir.script("cc.local.sh", "exec cc \"$@\"");
    repo.edit("CMakeLists.txt", "# here", "");
    repo.dir
        .sh(&format!("CC={} CFLAGS=-DX LDFLAGS=-s cmake -G Ninja -B build", compiler.display()));
    assert_eq!(repo.difference(), [""; 0]);
}

#[test]
fn a_changed_toolchain_file() {
    require_tools!();
    let files = [("t.c", MAIN), ("tools.cmake", "set(F -DV=0)\nset(CMAKE_C_FLAGS_INIT ${F})")];
    let repo = Repo::new(&with_c("add_library(t t.c)"), &files);
    repo.edit("tools.cmake", "V=0", "V=1").configure("--toolchain tools.cmake");
    assert_eq!(repo.difference(), ["step CMakeFiles/t.dir/t.c.o: `-DV=0` became `-DV=1`"]);
}

#[test]
fn a_changed_preset() {
    require_tools!();
    let presets = r#"{"version": 3, "configurePresets": [
        {"name": "common", "hidden": true, "cacheVariables": {"V": "OFF"}, "environment": {"E": "e"}},
        {"name": "other", "binaryDir": "build-other", "cacheVariables": {"V": "x"}},
        {"name": "ci", "inherits": "common", "binaryDir": "${sourceDir}/build-${presetName}"}]}"#;
    let mut repo = Repo::new(
        &plain("add_test(t true ${V} ${USER} $ENV{E})"),
        &[("CMakePresets.json", presets)],
    );
    repo.edit("CMakePresets.json", "OFF", "ON");
    for build in ["build-ci", "build-elsewhere"] {
        repo.build = repo.dir.path(build);
        assert_eq!(repo.configure("--preset ci -DUSER=1").difference(), FLIPPED);
    }
    assert!(repo.tree().preset_files().contains(&repo.dir.path("CMakePresets.json")));
}

#[test]
fn a_changed_preset_outranks_a_sibling_that_now_fits_better() {
    require_tools!();
    let presets = r#"{"version": 3, "configurePresets": [
        {"name": "ci", "binaryDir": "build", "cacheVariables": {"V": "OFF", "A": "1"}},
        {"name": "full", "binaryDir": "build", "cacheVariables": {"V": "ON", "A": "1"}}]}"#;
    let lists = plain("option(V \"\" ON)\nadd_test(t true ${V})");
    let mut repo = Repo::new(&lists, &[("CMakePresets.json", presets)]);
    repo.edit("CMakePresets.json", r#""V": "OFF", "#, "");
    repo.build = repo.dir.path("build");
    assert_eq!(repo.configure("--preset ci").difference(), FLIPPED);
}

#[test]
fn a_preset_that_fits_best_outranks_a_changed_sibling() {
    require_tools!();
    let presets = r#"{"version": 3, "configurePresets": [
        {"name": "dev", "binaryDir": "build", "cacheVariables": {"V": "ON", "A": "1"}},
        {"name": "ci", "binaryDir": "build", "cacheVariables": {"V": "OFF"}}]}"#;
    let lists = plain("option(V \"\" ON)\nadd_test(t true ${V})");
    let mut repo = Repo::new(&lists, &[("CMakePresets.json", presets)]);
    repo.edit("CMakePresets.json", r#""OFF""#, r#""ON""#);
    repo.build = repo.dir.path("build");
    assert_eq!(repo.configure("--preset dev").difference(), [""; 0]);
}
