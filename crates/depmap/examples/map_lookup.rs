//! Prints the executables that a dependency map ties to a file.
//!
//! `cargo run --example map_lookup -- build/enhanced_dependency_mapping.json include/gemm.hpp`

#![expect(clippy::print_stdout, reason = "it is the example's output")]

use rocsift_depmap::DependencyMap;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, map, file] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: map_lookup MAP FILE".into());
    };
    for executable in DependencyMap::read(map.as_ref())?.affected_by([file.as_str()]) {
        println!("{executable}");
    }
    Ok(())
}
