//! A Ninja manifest, and the commands of its edges.
#![no_main]

use rocsift_ninja::Manifest;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Ok(manifest) = Manifest::parse(data) else { return };
    for node in manifest.nodes() {
        assert_eq!(manifest.node(manifest.path(node)), Some(node));
    }
    manifest.defaults();
    for edge in manifest.edges() {
        _ = (edge.command(), edge.depfile(), edge.rspfile());
        assert!(edge.outputs().iter().all(|&output| manifest.producer(output).is_some()));
    }
});
