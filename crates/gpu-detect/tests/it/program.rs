//! Finding and running rocminfo, and handing the answer to lit.

use std::env;
use std::time::Duration;

use rocsift_gpu_detect::{Probe, ProbeError};
use rocsift_testkit::{Scratch, require};

use crate::{probe, rocminfo, targets};

/// Installs a stand-in under `prefix`. Its script may use `$LISTING`, which has one `target`.
fn install(scratch: &Scratch, prefix: &str, target: &str, script: &str) {
    let listing = scratch.write(format!("{prefix}/listing"), rocminfo(&[(target, "")]));
    let setup = format!("PATH='{}' LISTING='{}'", env::var("PATH").unwrap(), listing.display());
    scratch.script(&format!("{prefix}/bin/rocminfo"), &format!("{setup}\n{script}"));
}

fn stand_in(script: &str) -> (Scratch, Probe) {
    let scratch = Scratch::with(&[]);
    install(&scratch, "opt/rocm", "gfx90a:xnack-", script);
    let probe = probe("").root(scratch.root());
    (scratch, probe)
}

#[test]
fn path_comes_first_then_rocm_path_then_opt_rocm() {
    let scratch = Scratch::with(&[("plain/rocminfo", "not a program")]);
    for (prefix, target, version) in
        [("a", "gfx906", "5.7"), ("b", "gfx908", "6.4"), ("opt/rocm", "gfx942", "7.0")]
    {
        install(&scratch, prefix, target, "cat $LISTING");
        scratch.write(format!("{prefix}/.info/version"), format!("{version}\n"));
    }
    for (env, expected) in [
        ("PATH=@/plain:@/a/bin;ROCM_PATH=@/b", "gfx906 5.7"),
        ("PATH=@/plain;ROCM_PATH=@/b", "gfx908 6.4"),
        ("ROCM_PATH=@/none", "gfx942 7.0"),
    ] {
        let env = env.replace('@', scratch.root().to_str().unwrap());
        let machine = probe(&env).root(scratch.root()).run().unwrap();
        assert_eq!(format!("{} {}", targets(&machine), machine.rocm_version.unwrap()), expected);
    }
}

#[test]
fn the_suites_environment_reaches_rocminfo() {
    let (_scratch, probe) = stand_in("sed \"${HSA_XNACK:+s/xnack-/xnack+/}\" $LISTING");
    assert_eq!(targets(&probe.run().unwrap()), "gfx90a:xnack-");
    assert_eq!(targets(&probe.env([("HSA_XNACK", "1")]).run().unwrap()), "gfx90a:xnack+");
}

#[test]
fn success_needs_both_the_status_and_the_last_line() {
    for (script, expected) in [
        ("cat $LISTING; exit 8", "exit status: 8"),
        ("head -20 $LISTING", "cut off"),
        ("head -20 $LISTING; kill -KILL $$", "SIGKILL"),
        ("echo 'libhsa-runtime64.so.1: not found' >&2; exit 127", "libhsa-runtime64.so.1"),
        ("echo 'ROCk module is NOT loaded'; exit 1", "modprobe"),
        ("true", "no rocminfo output"),
    ] {
        let (_scratch, probe) = stand_in(script);
        let message = probe.run().unwrap_err().to_string();
        assert!(message.contains(expected), "{script}: {message}");
    }
}

#[test]
fn a_hang_is_abandoned() {
    let (_scratch, probe) = stand_in("echo 'ROCk module is loaded'; sleep 600");
    assert!(matches!(probe.timeout(Duration::from_millis(100)).run(), Err(ProbeError::Hang(_))));
}

#[test]
fn the_real_rocminfo_is_understood() {
    require!("rocminfo");
    let outcome = Probe::new().run();
    let is_misread = matches!(
        outcome,
        Err(ProbeError::NotRocminfo
            | ProbeError::CutOff(_)
            | ProbeError::Malformed { .. }
            | ProbeError::Failed { .. })
    );
    assert!(!is_misread, "{outcome:?}");
}

#[test]
fn lit_runs_the_tests_that_the_features_allow() {
    require!("lit");
    let (scratch, probe) = stand_in("sed s/gfx90a/gfx942/ $LISTING");
    let features = probe.run().unwrap().lit_features().join(" ");
    let config = format!(
        "import lit.formats
config.name, config.suffixes, config.test_format = 'gpu', ['.test'], lit.formats.ShTest()
config.available_features.update('{features}'.split())"
    );
    scratch.write("suite/lit.cfg.py", config);
    scratch.write("suite/fits.test", "REQUIRES: amdgpu && gfx9-4-generic && !xnack\nRUN: true\n");
    scratch.write("suite/needs-more.test", "REQUIRES: apu || multi-gpu\nRUN: false\n");
    let output = scratch.sh("lit -a -j1 suite");
    assert!(output.contains("PASS: gpu :: fits.test"), "{output}");
    assert!(output.contains("UNSUPPORTED: gpu :: needs-more.test"), "{output}");
}
