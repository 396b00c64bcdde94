//! The kernel's topology, where rocminfo is not installed.

use rocsift_gpu_detect::{Machine, ProbeError};
use rocsift_testkit::Scratch;

use crate::{probe, targets};

const NODES: &str = "sys/class/kfd/kfd/topology/nodes";

/// A CPU, then an MI210, a Radeon that the container was not given, and two MI300A partitions.
fn topology() -> Scratch {
    let scratch = Scratch::with(&[("dev/kfd", "")]);
    scratch.write(format!("{NODES}/0/properties"), "cpu_cores_count 8\nsimd_count 0\n");
    let gpus = [
        (2, 90010, 0x740f, 0xab),
        (3, 110000, 0, 1),
        (10, 90402, 0x74a0, 0xcd),
        (11, 90402, 0x74a0, 0xcd),
    ];
    for (node, version, chip, id) in gpus {
        let properties = format!(
            "simd_count 152\nsimd_per_cu 4\nwave_front_size 64\ngfx_target_version {version}\n\
             device_id {chip}\nunique_id {id}\ndrm_render_minor {node}\ncapability {}\ncapability2 0\n",
            1 << 26
        );
        scratch.write(format!("{NODES}/{node}/properties"), properties);
        scratch.write(format!("{NODES}/{node}/mem_banks/0/properties"), "size_in_bytes 4096\n");
        scratch.write(format!("dev/dri/renderD{node}"), "");
    }
    scratch.sh("rm dev/dri/renderD3");
    scratch
}

fn run(scratch: &Scratch, env: &str) -> Result<Machine, ProbeError> {
    probe(env).root(scratch.root()).run()
}

#[test]
fn accessible_nodes_are_listed_in_numeric_order() {
    let machine = run(&topology(), "").unwrap();
    assert_eq!(
        targets(&machine),
        "gfx90a:sramecc+:xnack- gfx942:sramecc+:xnack- gfx942:sramecc+:xnack-"
    );
    let gpu = &machine.gpus[1];
    assert_eq!(
        (gpu.apu, gpu.compute_units, gpu.memory_bytes, gpu.node),
        (true, 38, Some(4096), Some(2))
    );
    assert_eq!(gpu.uuid.as_deref(), Some("GPU-00000000000000cd"));
}

#[test]
fn rocr_filters_first_and_hip_counts_what_is_left() {
    let scratch = topology();
    for (rocr, nodes) in [
        ("2, 0", &[3, 1][..]),
        ("0x1,02", &[2, 3]),
        ("1,1,0", &[2]),
        ("0,-1,1", &[1]),
        ("", &[]),
        ("gpu-00000000000000A,GPU-00000000000000cd,1", &[1]),
        ("2,0;HIP_VISIBLE_DEVICES=1", &[1]),
    ] {
        let machine = run(&scratch, &format!("ROCR_VISIBLE_DEVICES={rocr}")).unwrap();
        assert_eq!(
            machine.gpus.iter().flat_map(|gpu| gpu.node).collect::<Vec<_>>(),
            nodes,
            "{rocr}"
        );
    }
}

#[test]
fn the_runtimes_variables_apply() {
    let env = "HSA_XNACK=1;HSA_ENABLE_SRAMECC=0;HSA_OVERRIDE_GFX_VERSION=10.3.0;HSA_OVERRIDE_GFX_VERSION_1=9.0.8";
    assert_eq!(targets(&run(&topology(), env).unwrap()), "gfx908:sramecc-:xnack+ gfx1030 gfx1030");
    assert!(matches!(
        run(&topology(), "HSA_OVERRIDE_GFX_VERSION=gfx1030"),
        Err(ProbeError::BadOverride(_))
    ));
}

#[test]
fn what_is_missing_is_not_guessed() {
    let scratch = topology();
    scratch.write(format!("{NODES}/2/properties"), "simd_count 152\n");
    assert!(matches!(run(&scratch, ""), Err(ProbeError::Topology { .. })));
    scratch.sh("rm dev/kfd");
    assert!(matches!(run(&scratch, ""), Err(ProbeError::DeviceMissing)));
    scratch.sh("rm -r sys");
    assert!(matches!(run(&scratch, ""), Err(ProbeError::NotInstalled)));
}
