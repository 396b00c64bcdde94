//! What CMake and Meson write.

use rocsift_ninja::Manifest;
use rocsift_testkit::{Scratch, require};

use crate::oracle::{assert_agrees, names, producer};

const SOURCES: [(&str, &str); 2] =
    [("my lib.c", "int f(void) { return 0; }\n"), ("main.c", "int main(void) { return 0; }\n")];

const CMAKE: &str = r#"
cmake_minimum_required(VERSION 3.25)
set(CMAKE_C_COMPILER_WORKS ON)
project(demo C)
add_custom_command(OUTPUT made.h BYPRODUCTS made.log VERBATIM
  COMMAND ${CMAKE_COMMAND} -E echo "$HOME: it's" > made.h)
add_library(lib SHARED "my lib.c" made.h)
add_executable(app main.c)
target_compile_definitions(app PRIVATE "TEXT=\"a b$\"")
target_link_libraries(app lib)
"#;

fn configure(arguments: &str) -> Scratch {
    let project = Scratch::with(&SOURCES);
    project.write("CMakeLists.txt", CMAKE);
    project.sh(&format!("cmake -B build {arguments}"));
    project
}

#[test]
fn cmake_with_response_files() {
    require!("cmake", "ninja", "cc");
    let project = configure("-G Ninja -DCMAKE_NINJA_FORCE_RESPONSE_FILE=ON");
    let manifest = Manifest::load(&project.path("build"), "build.ninja").unwrap();
    assert_agrees(&manifest);
    assert_eq!(names(&manifest, &manifest.defaults()), ["all"]);
    let files = ["build/build.ninja", "build/CMakeFiles/rules.ninja"];
    assert_eq!(manifest.files(), files.map(|file| project.path(file)));

    project.sh("ninja -C build -d keeprsp");
    let (path, content) = producer(&manifest, "liblib.so").rspfile().unwrap().unwrap();
    assert_eq!(content.to_str().unwrap(), project.read(manifest.build_dir().join(path)));
}

#[test]
fn cmake_multi_config() {
    require!("cmake", "ninja", "cc");
    let project = configure("-G 'Ninja Multi-Config'");
    for config in ["Debug", "Release"] {
        let file = format!("build-{config}.ninja");
        let manifest = Manifest::load(&project.path("build"), &file).unwrap();
        assert_agrees(&manifest);
        let inputs = producer(&manifest, "app").explicit_inputs();
        assert_eq!(names(&manifest, inputs), [format!("{config}/app")]);
    }
}

#[test]
fn meson() {
    require!("meson", "ninja", "cc");
    let project = Scratch::with(&SOURCES);
    project.write(
        "meson.build",
        "project('demo', 'c')\n\
         made = custom_target(output: 'made.h', command: ['echo', '$a: b'], capture: true)\n\
         lib = shared_library('lib', 'my lib.c', made)\n\
         test('app', executable('app', 'main.c', link_with: lib))\n",
    );
    project.sh("meson setup build");
    let manifest = Manifest::load(&project.path("build"), "build.ninja").unwrap();
    assert_agrees(&manifest);
    let compile = producer(&manifest, "app.p/main.c.o");
    assert_eq!(compile.depfile().unwrap().unwrap().to_str(), Some("app.p/main.c.o.d"));
}
