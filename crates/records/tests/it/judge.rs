//! The decision.

use rocsift_records::Finding::{Output, Source, Unknown, Untracked};
use rocsift_records::{Cause, Digest, Finding, Judge, Outcome, Question, Set, Setting, Verdict};

use crate::fixtures::{set, setting};

const SAME: Finding = Source { differs: false };

/// The verdict on the one test of `set`, in a word.
fn verdict(
    set: &Set,
    here: &Setting,
    findings: &[Finding],
    vary: impl FnOnce(&mut Judge<'_>, &mut Question<'_>),
) -> String {
    let mut judge = Judge::new(set, here, findings);
    judge.since = Some("c");
    let mut question = Question {
        findings,
        definition: Some(Digest::default()),
        is_defined_as: &|_, was| was == Digest::default(),
        takes_more_gpus: false,
        is_built: false,
        rebuilds_outputs: false,
        rebuilds_anything: false,
    };
    vary(&mut judge, &mut question);
    match judge.decide(&Vec::from_iter(&set.records), question) {
        Verdict::Holds(_) => "holds".into(),
        Verdict::Silent(_) => "silent".into(),
        Verdict::Expired(_) => "expired".into(),
        Verdict::Build(..) => "build".into(),
        Verdict::Run(_, Cause::Writer(_)) => "Writer".into(),
        Verdict::Run(_, cause) => format!("{cause:?}"),
    }
}

#[test]
fn each_finding_has_its_verdict() {
    type Vary = fn(&mut Judge<'_>, &mut Question<'_>);
    let (made, here) = (set("a", 5, &["/src/build/a"]), setting("gfx942", &[]));
    let plain: Vary = |_, _| ();
    let unmeasured: Vary = |judge, _| judge.since = Some("other");
    let cases: &[(Finding, Vary, &str)] = &[
        (SAME, plain, "holds"),
        (SAME, |judge, _| judge.oldest = 6, "expired"),
        (SAME, |_, it| it.definition = Some(Digest::of(["new"])), "Definition"),
        (SAME, |_, it| it.rebuilds_outputs = true, "holds"),
        (SAME, |_, it| it.rebuilds_anything = true, "build"),
        (SAME, |_, it| (it.rebuilds_anything, it.is_built) = (true, true), "holds"),
        (Source { differs: true }, plain, "Input(0)"),
        (Unknown, plain, "silent"),
        (Output { affected: false, differs: None }, plain, "holds"),
        (Output { affected: false, differs: Some(true) }, plain, "holds"),
        (Output { affected: false, differs: None }, unmeasured, "build"),
        (Output { affected: false, differs: Some(true) }, unmeasured, "Input(0)"),
        (Output { affected: true, differs: None }, plain, "build"),
        (Output { affected: true, differs: Some(false) }, plain, "holds"),
        (Output { affected: true, differs: Some(true) }, plain, "Input(0)"),
        (Untracked { differs: false }, plain, "holds"),
        (Untracked { differs: false }, |_, it| it.rebuilds_outputs = true, "build"),
        (Untracked { differs: true }, plain, "build"),
        (Untracked { differs: true }, |_, it| it.is_built = true, "Input(0)"),
    ];
    for (row, &(finding, vary, expected)) in cases.iter().enumerate() {
        assert_eq!(verdict(&made, &here, &[finding], vary), expected, "row {row}");
    }
}

#[test]
fn the_graph_vouches_only_for_the_same_configuration_and_toolchain() {
    let (mut made, here) = (set("a", 5, &["/src/build/a"]), setting("gfx942", &[]));
    made.inputs.push(crate::fixtures::input("/usr/bin/cc"));
    made.settings[0].toolchain = [1].into_iter().collect();
    let unbuilt = Output { affected: false, differs: None };
    assert_eq!(verdict(&made, &here, &[unbuilt, SAME], |_, _| ()), "holds");
    assert_eq!(verdict(&made, &here, &[unbuilt, Source { differs: true }], |_, _| ()), "build");
    let debug = Setting { configuration: Digest::of(["Debug"]), ..here };
    assert_eq!(verdict(&made, &debug, &[unbuilt, SAME], |_, _| ()), "silent");
}

#[test]
fn a_record_belongs_to_its_hardware_and_variables() {
    let mut made = set("a", 5, &[]);
    let then = [("HSA_XNACK", "0"), ("PATH", "/src/bin"), ("GITHUB_RUN_ID", "1")];
    made.settings[0] = setting("gfx942", &then);
    let cases = [
        ("gfx942", ("GITHUB_RUN_ID", "2"), false, "holds"),
        ("gfx942", ("HF_TOKEN", "2"), false, "holds"),
        ("gfx942", ("IGNORED_NAME", "2"), false, "holds"),
        ("gfx942", ("HSA_XNACK", "1"), false, r#"Variables(["HSA_XNACK"])"#),
        ("gfx942", ("MODE", "fast"), false, r#"Variables(["MODE"])"#),
        ("gfx942, driver 7", ("CI", "true"), false, "Hardware"),
        ("builder", ("PATH", "/bin"), true, "holds"),
        ("builder", ("HSA_XNACK", "1"), true, r#"Variables(["HSA_XNACK"])"#),
    ];
    for (hardware, variable, is_elsewhere, expected) in cases {
        let here = setting(hardware, &[&then[..], &[variable]].concat());
        let found = verdict(&made, &here, &[], |judge, _| judge.is_elsewhere = is_elsewhere);
        assert_eq!(found, expected, "{hardware} {variable:?}");
    }
}

#[test]
fn only_a_pass_whose_writers_are_unchanged_spares() {
    let (mut made, here) = (set("a", 5, &[]), setting("gfx942", &[]));
    let writers = vec![(made.records[0].test.clone(), Digest::of(["old"]))];
    for (outcome, expected) in [
        (Outcome::Failed, "Failed"),
        (Outcome::Unknown("it uses the network".into()), "silent"),
        (Outcome::Passed { inputs: Default::default(), writers }, "Writer"),
    ] {
        made.records[0].outcome = outcome;
        assert_eq!(verdict(&made, &here, &[], |_, _| ()), expected);
    }
}
