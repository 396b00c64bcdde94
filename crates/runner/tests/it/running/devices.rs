//! Which test gets which GPU.

use rocsift_runner::{Error, Fault, Report};

use super::rig::{Rig, assert_green, statuses};

const MI300: &str = "gfx942";
const OWN_GPU: &str = "hold gpu$ROCR_VISIBLE_DEVICES";
const HANG: &str = "echo 'HW Exception by GPU node-1 (Agent handle: 0x1) reason :GPU Hang'";

fn gpus(report: &Report) -> Vec<Vec<usize>> {
    report.results.iter().map(|result| result.attempts.last().unwrap().gpus.clone()).collect()
}

#[test]
fn every_gpu_is_used_at_once_whatever_the_number_of_cores() {
    let report = Rig::new(&[("t", "meet all 8"); 8]).on(&[MI300; 8]).run();
    assert_green(&report);
    let mut used = gpus(&report).concat();
    used.sort_unstable();
    assert_eq!(used, [0, 1, 2, 3, 4, 5, 6, 7]);
}

#[test]
fn no_two_tests_share_a_gpu_and_the_suite_cannot_undo_the_pin() {
    let script = format!("[ $HIP_VISIBLE_DEVICES$CUDA_VISIBLE_DEVICES = 00 ] && {OWN_GPU}");
    let mut rig = Rig::new(&[("t", script.as_str()); 9]).on(&[MI300; 3]).parallel(6);
    rig.suite.env.insert("HIP_VISIBLE_DEVICES".into(), "2".into());
    assert_green(&rig.run());
}

#[test]
fn tests_share_a_gpu_up_to_the_suites_number() {
    let script = "mkdir a || mkdir b || exit 1; meet both 2";
    let mut rig = Rig::new(&[("a", script), ("b", script), ("c", "[ -s both.met ]")]).on(&[MI300]);
    rig.suite.per_gpu = 2;
    let report = rig.run();
    assert_green(&report);
    let [a, b, c] = [0, 1, 2].map(|test| &report.results[test].attempts[0]);
    assert!(c.started > f64::min(a.started + a.seconds, b.started + b.seconds) - 0.001);
}

#[test]
fn a_multi_gpu_test_has_its_gpus_to_itself() {
    let wide = "[ $HIP_VISIBLE_DEVICES = 0,1 ] && sleep 0.1 && [ $(wc -l <ran) = 1 ]";
    let mut rig = Rig::new(&[("a", "true"), ("wide", wide), ("b", "true")]).on(&[MI300; 2]);
    rig.suite.per_gpu = 4;
    rig.scripts[1].wants.gpus = 2;
    let report = rig.run();
    assert_green(&report);
    assert_eq!(gpus(&report)[1], [0, 1]);
}

#[test]
fn a_mixed_machine_gives_each_test_a_gpu_that_fits_and_spares_the_integrated_one() {
    let mut rig = Rig::new(&[("t", OWN_GPU); 6]).on(&["gfx1036", "gfx1100", MI300]);
    rig.jobs[0].fits = Some(vec![2]);
    rig.jobs[1].fits = Some(vec![2]);
    rig.jobs[2].fits = Some(vec![0]);
    let report = rig.run();
    assert_green(&report);
    let used = gpus(&report).concat();
    assert_eq!(used[..3], [2, 2, 0]);
    assert!(!used[3..].contains(&0));
}

#[test]
fn only_a_test_that_is_declared_cpu_only_loses_sight_of_the_gpus() {
    let hidden = "[ \"$HIP_VISIBLE_DEVICES\" = -1 ]";
    let mut rig = Rig::new(&[("declared", hidden), ("unknown", hidden)]).on(&[MI300]);
    rig.jobs.iter_mut().for_each(|job| job.gpus = 0);
    rig.jobs[0].hide_gpus = true;
    assert_eq!(statuses(&rig.run()), "declared:passed unknown:failed");
}

#[test]
fn too_few_gpus_is_the_machines_fault_and_the_rest_still_runs() {
    let mut rig = Rig::new(&[("wide", "true"), ("a", "true")]).on(&[MI300]);
    rig.jobs[0].gpus = 2;
    let report = rig.run();
    assert_eq!(statuses(&report), "wide:not-run a:passed");
    assert!(matches!(report.problems[0].error, Error::Machine(_)));
}

#[test]
fn unpinned_gpu_tests_run_one_at_a_time_unless_told_otherwise() {
    for (script, jobs) in [("hold gpu", None), ("meet all 3", Some(3))] {
        let mut rig = Rig::new(&[("t", script); 3]);
        rig.jobs.iter_mut().for_each(|job| job.gpus = 1);
        rig.options.jobs = jobs;
        assert_green(&rig.run());
    }
}

#[test]
fn the_cases_of_one_file_spread_over_the_gpus() {
    let report = Rig::new(&[("f", "meet all 3")]).cases(0, &["a", "b", "c"]).on(&[MI300; 3]).run();
    assert_eq!(statuses(&report), "a:passed b:passed c:passed");
    assert_eq!(report.results[0].part_of.as_deref(), Some("f"));
}

#[test]
fn a_dead_gpu_is_retired_and_the_others_are_pinned_by_their_new_numbers() {
    let hang = format!("[ -e died ] && exit; touch died; sed -i 1d rocm/gpus; {HANG}; exit 1");
    let renumbered = "[ $ROCR_VISIBLE_DEVICES = 0 ]";
    let rig = Rig::new(&[("hang", &hang), ("a", renumbered), ("bound", "true")]);
    let mut rig = rig.on(&[MI300; 2]).parallel(1);
    rig.options.retries = 1;
    rig.jobs[2].fits = Some(vec![0]);
    let report = rig.run();
    assert_eq!(statuses(&report), "hang:flaky a:passed bound:not-run");
    assert_eq!(report.retired, [0]);
    let [first, second] = &report.results[0].attempts[..] else { panic!("{report:?}") };
    assert_eq!((first.fault, first.gpus[0], second.gpus[0]), (Some(Fault::GpuHang), 0, 1));
}

#[test]
fn after_a_hang_a_gpu_stays_if_the_probe_finds_it_and_goes_if_the_probe_fails() {
    for (damage, expected) in
        [("true", "h:failed a:passed"), (">rocm/broken", "h:failed a:not-run")]
    {
        let hang = format!("{damage}; {HANG}; exit 1");
        assert_eq!(
            statuses(&Rig::new(&[("h", &hang), ("a", "true")]).on(&[MI300]).run()),
            expected
        );
    }
}
