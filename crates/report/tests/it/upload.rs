//! Keys, layouts and the order of objects, with a folder as the store.

use std::fs;

use rocsift_gpu_detect::{Gpu, Machine};
use rocsift_inventory::Status;
use rocsift_report::{Bundle, Ci, Error, Layout, Shard, Upload, Uploaded};
use rocsift_testkit::Scratch;

use crate::fixtures::{GITHUB, bundle, json, result, vars};

fn github_run() -> Bundle {
    let mut run = bundle([result("t.py::a", Status::Failed)]);
    run.run.ci = Ci::from_vars(vars(&GITHUB));
    run
}

/// Writes the run to `out`, and uploads it to `store`.
fn send(scratch: &Scratch, run: &Bundle, set: impl Fn(&mut Upload)) -> Result<Uploaded, Error> {
    scratch.write("out/logs/suite/a.json", "the log");
    run.write(&scratch.path("out")).unwrap();
    let mut upload = Upload::new(scratch.path("store").display().to_string());
    set(&mut upload);
    upload.send_with_vars(&scratch.path("out"), |_| None)
}

fn key(run: &Bundle, template: Option<&str>) -> String {
    let scratch = Scratch::with(&[]);
    match send(&scratch, run, |upload| upload.key = template.map(str::to_owned)) {
        Ok(uploaded) => uploaded.location.split_once("/store/").unwrap().1.to_owned(),
        Err(error) => error.to_string(),
    }
}

#[test]
fn logs_go_first_and_the_marker_last() {
    let scratch = Scratch::with(&[]);
    let uploaded = send(&scratch, &github_run(), |upload| upload.key = Some("k".into())).unwrap();
    assert_eq!(uploaded.objects[0], "logs.tar.gz");
    assert_eq!(uploaded.objects[uploaded.objects.len() - 2..], ["manifest.json", "_SUCCESS"]);
    assert_eq!(scratch.sh("tar -xOzf store/k/logs.tar.gz logs/suite/a.json"), "the log");
    assert_eq!(scratch.read("store/k/report.html"), scratch.read("out/report.html"));
    assert_eq!(scratch.read("store/k/_SUCCESS"), "");
}

#[test]
fn a_repeat_that_fails_withdraws_the_marker() {
    let scratch = Scratch::with(&[]);
    let send = || send(&scratch, &github_run(), |upload| upload.key = Some("k".into()));
    send().unwrap();
    scratch.sh("rm store/k/junit.xml && mkdir store/k/junit.xml");
    assert!(send().unwrap_err().to_string().contains("junit.xml"));
    assert!(!scratch.path("store/k/_SUCCESS").exists());
    fs::remove_dir(scratch.path("store/k/junit.xml")).unwrap();
    send().unwrap();
    assert!(scratch.path("store/k/_SUCCESS").exists());
}

#[test]
fn keys_tell_runs_apart_and_stay_in_the_destination() {
    let mut run = github_run();
    assert_eq!(key(&run, None), "jax-ml/jax/main/2026-09-21_4711_2/gfx942");
    assert_eq!(key(&bundle([]), None), "project/c0ffee/2026-09-21_141320_1/gfx942");
    run.run.shard = Some(Shard { index: 2, count: 4 });
    run.run.ci.as_mut().unwrap().ref_name = Some("/../a b/$(c)".to_owned());
    run.run.fields.insert("f".to_owned(), "../x".to_owned());
    assert_eq!(key(&run, Some("{ref}/{field.f}/{shard}")), "__/a_b/__c_/.._x/2-of-4");
    for (template, problem) in [
        ("{branch}", "holds {branch}, but only {repository}"),
        ("{ref", "lacks a closing"),
        ("../x", "may not hold"),
        ("{field.g}", "run with --field g=VALUE"),
    ] {
        assert!(key(&run, Some(template)).contains(problem), "{template}");
    }
}

#[test]
fn jaxs_layout_has_one_report_and_its_own_manifest() {
    let scratch = Scratch::with(&[]);
    let send = |run: &Bundle| send(&scratch, run, |upload| upload.layout = Layout::Jax);
    let mut run = github_run();
    run.run.set_machine(&Machine::new(vec![Gpu::new("gfx942".parse().unwrap()); 8]));
    run.run.versions.insert("python".to_owned(), "3.12.4".to_owned());
    let fields = [("is_nightly", "nightly"), ("rocm_tag", "rocm720")];
    run.run.fields = fields.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
    assert!(send(&run).unwrap_err().to_string().ends_with("run with --pytest-json"));
    run.settings.pytest_json = vec!["suite".to_owned()];
    assert!(send(&run).unwrap_err().to_string().ends_with("--field rocm_version=VALUE"));
    run.run.versions.insert("rocm".to_owned(), "7.2.0".to_owned());

    assert_eq!(send(&run).unwrap().objects, ["logs.tar.gz", "run-manifest.json", "_SUCCESS"]);
    let dir = "store/jax-ml/jax/main/nightly/rocm720/2026-09-21_4711_2/py3_12-gpu_8";
    let members = scratch.sh(&format!("tar -tzf {dir}/logs.tar.gz"));
    assert_eq!(members, "logs/suite/a.json.txt\nlogs/pytest_results.json\n");
    let manifest = json(&scratch, &format!("{dir}/run-manifest.json"));
    assert_eq!((manifest.as_object().unwrap().len(), &manifest["gpu_count"]), (24, &8.into()));
    assert_eq!(manifest["run_completed_at"], "2026-09-21T14:14:20Z");
    assert_eq!(manifest["python_version"], "3.12");
}

#[test]
fn only_whole_bundles_and_their_own_files_are_sent() {
    let scratch = Scratch::with(&[("private", "hunter2")]);
    github_run().write(&scratch.path("out")).unwrap();
    let mut upload = Upload::new(scratch.path("store").display().to_string());
    upload.key = Some(String::new());
    let send = |upload: &Upload| upload.send_with_vars(&scratch.path("out"), |_| None);

    scratch.sh("mkdir out/logs && ln -s ../../private out/logs/link");
    send(&upload).unwrap();
    assert_eq!(scratch.sh("tar -tzf store/logs.tar.gz"), "");
    assert!(send(&Upload::new("gs://bucket")).unwrap_err().to_string().contains("s3://BUCKET"));
    for (spoil, problem) in [
        ("ln -sf ../private out/junit.xml", "no links"),
        ("rm out/junit.xml", "junit.xml"),
        ("rm out/manifest.json", "has no manifest.json"),
    ] {
        scratch.sh(spoil);
        assert!(send(&upload).unwrap_err().to_string().contains(problem), "{spoil}");
    }
}

#[test]
fn another_tools_marker_vouches_for_no_file() {
    let scratch = Scratch::with(&[("store/k/_SUCCESS", ""), ("store/k/results.json", "mine")]);
    assert!(send(&scratch, &github_run(), |upload| upload.key = Some("k".into())).is_err());
    assert_eq!(scratch.read("store/k/results.json"), "mine");
}
