//! Hiding GPUs, pinning children to them, and losing them.

use rocsift_gpu_detect::{Gpu, Machine};

use crate::{probe, rocminfo};

const THREE: [(&str, &str); 3] = [("gfx90a", ""); 3];

fn machine(env: &str, gpus: &[(&str, &str)]) -> Machine {
    probe(env).parse(rocminfo(gpus).as_bytes()).unwrap()
}

/// The values for ROCr and for everything above it.
fn pin(machine: &Machine, gpus: &[usize]) -> String {
    let variables = machine.pin(gpus);
    let value =
        |name: &str| variables.iter().find(|pair| pair.0 == name).map_or("unset", |pair| &pair.1);
    let hip = value("HIP_VISIBLE_DEVICES");
    assert_eq!([value("CUDA_VISIBLE_DEVICES"), value("GPU_DEVICE_ORDINAL")], [hip; 2]);
    format!("{} {hip}", value("ROCR_VISIBLE_DEVICES"))
}

#[test]
fn hip_filters_what_rocminfo_lists() {
    for (env, shown) in [
        ("HIP_VISIBLE_DEVICES=2,0", &[2, 0][..]),
        ("CUDA_VISIBLE_DEVICES=1", &[1]),
        ("HIP_VISIBLE_DEVICES=2;CUDA_VISIBLE_DEVICES=1", &[2]),
        ("HIP_VISIBLE_DEVICES=;CUDA_VISIBLE_DEVICES=1", &[]),
        ("HIP_VISIBLE_DEVICES=1,1,0", &[1, 0]),
        ("HIP_VISIBLE_DEVICES=1,3,0", &[1]),
        ("HIP_VISIBLE_DEVICES=1, 0", &[1]),
        ("HIP_VISIBLE_DEVICES=01", &[]),
        ("HIP_VISIBLE_DEVICES=GPU-3a0000000000000f,GPU-1A", &[2]),
        ("ROCR_VISIBLE_DEVICES=5,6,7;GPU_DEVICE_ORDINAL=0", &[0, 1, 2]),
    ] {
        let indexes = machine(env, &THREE).gpus.into_iter().flat_map(|gpu| gpu.index);
        assert_eq!(indexes.collect::<Vec<_>>(), shown, "{env}");
    }
    assert!(machine("HIP_VISIBLE_DEVICES=3", &THREE).warnings[0].contains("leaves 0 of 3 GPUs"));
}

#[test]
fn a_child_stays_within_the_inherited_set() {
    for (env, gpus, expected) in [
        ("", &[2, 1][..], "2,1 0,1"),
        ("", &[9], "-1 -1"),
        ("HIP_VISIBLE_DEVICES=2,0", &[0], "2 0"),
        ("ROCR_VISIBLE_DEVICES=5, GPU-ab,7;CUDA_VISIBLE_DEVICES=1,2", &[0, 1], "GPU-ab,7 0,1"),
        // One entry did not lead to a GPU, and nothing says which.
        ("ROCR_VISIBLE_DEVICES=4,5,6,7", &[1], "unset 1"),
    ] {
        assert_eq!(pin(&machine(env, &THREE), gpus), expected, "{env}");
    }
    assert_eq!(pin(&machine("", &[("gfx90a", "Node: 2")]), &[0]), "unset 0");
    let by_hand = Machine::new(vec![Gpu::new("gfx942".parse().unwrap()); 2]);
    assert_eq!(pin(&by_hand, &[1]), "1 0");
}

#[test]
fn a_lost_gpu_is_noticed_despite_renumbering() {
    let [first, second, twin] =
        ["Uuid: GPU-01", "Uuid: GPU-02", "Uuid: GPU-XX"].map(|own| ("gfx90a", own));
    let before = machine("", &[first, second, twin, twin]);
    assert_eq!(before.lost_in(&before), [] as [usize; 0]);
    assert_eq!(before.position_in(&before, 3), Some(3));
    let after = machine("", &[second, twin]);
    assert_eq!(before.lost_in(&after), [0, 2, 3]);
    assert_eq!([0, 1, 2].map(|at| before.position_in(&after, at)), [None, Some(0), None]);
}

#[test]
fn lit_and_cmake_get_what_any_gpu_offers() {
    let apu = ("gfx942:sramecc+:xnack+", "Memory Properties: APU");
    let mixed = machine("", &[apu, apu, ("gfx1100", "Wavefront Size: 32")]);
    assert_eq!(mixed.cmake_targets(), "gfx942;gfx1100");
    assert_eq!(
        mixed.lit_features().join(" "),
        "amdgpu gfx942 gfx9-4-generic xnack sramecc apu wave64 multi-gpu gfx1100 gfx11-generic dgpu wave32"
    );
    assert_eq!(
        machine("", &[("gfx90a:xnack-", "")]).lit_features(),
        ["amdgpu", "gfx90a", "dgpu", "wave64"]
    );
    assert!(machine("", &[]).lit_features().is_empty());
}
