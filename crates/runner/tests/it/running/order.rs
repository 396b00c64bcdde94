//! What starts when.

use std::sync::Mutex;

use rocsift_runner::{Event, Status, execute};

use super::rig::{Rig, assert_gone, assert_green, statuses};

#[test]
fn the_longest_start_first_and_so_does_what_they_wait_for() {
    let tests = ["short", "middle", "setup", "long", "guessed"].map(|name| (name, "true"));
    let mut rig = Rig::new(&tests).parallel(1);
    for (name, seconds) in [("short", 1.0), ("middle", 5.0), ("setup", 0.1), ("long", 9.0)] {
        rig.options.durations.set("sh", name, seconds);
    }
    rig.scripts[3].wants.requires = vec![2];
    rig.scripts[4].wants.cost = Some(7.0);
    assert_green(&rig.run());
    assert_eq!(rig.ran(), "setup long guessed middle short");
}

#[test]
fn the_longest_cases_of_a_file_start_first() {
    let mut rig = Rig::new(&[("f", "true")]).cases(0, &["a", "b", "c", "d"]).on(&["gfx942"]);
    for (name, seconds) in [("f", 12.0), ("a", 0.001), ("b", 3.0), ("c", 9.0), ("d", 0.002)] {
        rig.options.durations.set("sh", name, seconds);
    }
    let rig = rig.parallel(2);
    let report = rig.run();
    assert_eq!(rig.ran(), "c b a d");
    let sum: f64 = report.results.iter().map(|result| result.attempts[0].seconds).sum();
    assert!((report.durations.get("sh", "f").unwrap() - sum).abs() < 1e-4);
}

#[test]
fn a_failed_set_up_holds_back_its_users_but_not_its_clean_up_or_mere_followers() {
    let tests = [("cleanup", "true"), ("user", "true"), ("after", "true"), ("setup", "false")];
    let mut rig = Rig::new(&tests).parallel(1);
    rig.scripts[0].wants.after = vec![1, 3];
    rig.scripts[1].wants.requires = vec![3];
    rig.scripts[2].wants.after = vec![3, 99];
    assert_eq!(statuses(&rig.run()), "cleanup:passed user:not-run after:passed setup:failed");
    assert_eq!(rig.ran(), "setup cleanup after");
}

#[test]
fn a_set_up_that_did_not_build_holds_back_its_users() {
    let mut rig = Rig::new(&[("setup", "true"), ("user", "true")]);
    rig.scripts[1].wants.requires = vec![0];
    rig.jobs[0].settled = Some((Status::BuildFailed, "it did not build".into()));
    assert_eq!(statuses(&rig.run()), "setup:build-failed user:not-run");
}

#[test]
fn a_set_ups_server_serves_its_users_and_ends_with_the_run() {
    let server = "(until [ -e ask ]; do echo idle; sleep 0.01; done; >answer; exec sleep 99) &";
    let user = "sleep 0.05; >ask; until [ -e answer ]; do sleep 0.01; done";
    let mut rig = Rig::new(&[("setup", &format!("{server} echo $! >pids")), ("user", user)]);
    rig.scripts[1].wants.requires = vec![0];
    assert_green(&rig.run());
    assert_gone(&rig.dir.path("pids"));
}

#[test]
fn tests_in_a_cycle_are_not_run() {
    let mut rig = Rig::new(&[("a", ""), ("b", ""), ("c", "")]);
    rig.scripts[0].wants.after = vec![1];
    rig.scripts[1].wants.after = vec![0];
    assert_eq!(statuses(&rig.run()), "a:not-run b:not-run c:passed");
}

/// Random constraints, checked on the order of events.
#[test]
fn no_constraint_is_ever_broken() {
    for seed in 0..20 {
        let mut random = fastrand::Rng::with_seed(seed);
        let names: Vec<_> = (0..150).map(|test| test.to_string()).collect();
        let tests: Vec<_> = names.iter().map(|name| (name.as_str(), "")).collect();
        let mut rig = Rig::new(&tests).on(&["gfx942"; 3]).parallel(4);
        for (test, script) in rig.scripts.iter_mut().enumerate() {
            let wants = &mut script.wants;
            wants.after.extend((test > 0 && random.bool()).then(|| random.usize(..test)));
            wants.locks = (0..random.usize(..3)).map(|_| random.u8(..4).to_string()).collect();
            (wants.serial, wants.processors) = (random.u8(..20) == 0, random.usize(..4));
            rig.jobs[test].gpus = random.usize(..3);
        }
        let state = Mutex::new((Vec::<(usize, Vec<usize>)>::new(), Vec::new(), Vec::new()));
        let observer = |event: Event<'_>| {
            let (running, done, broken) = &mut *state.lock().unwrap();
            if let Event::Started { name, gpus, .. } = event {
                let test: usize = name.parse().unwrap();
                let wants = |test: usize| &rig.scripts[test].wants;
                let clash = running.iter().any(|(other, held)| {
                    (wants(test).serial || wants(*other).serial)
                        || wants(test).locks.iter().any(|lock| wants(*other).locks.contains(lock))
                        || gpus.iter().any(|gpu| held.contains(gpu))
                });
                running.push((test, gpus.to_vec()));
                let load: usize = running.iter().map(|it| wants(it.0).processors.max(1)).sum();
                let early = wants(test).after.iter().any(|other| !done.contains(other));
                broken.extend((clash || early || load > 4).then_some(test));
            } else if let Event::Finished(result) = event {
                let test: usize = result.name.parse().unwrap();
                running.retain(|it| it.0 != test);
                done.push(test);
            }
        };
        let slowly = |event: Event<'_>| {
            observer(event);
            std::thread::sleep(std::time::Duration::from_micros(100));
        };
        assert_green(&execute(&rig.listed(), &rig.jobs, &rig.options, &slowly).unwrap());
        let (_, done, broken) = state.into_inner().unwrap();
        assert_eq!((done.len(), broken), (150, vec![]), "seed {seed}");
    }
}

#[test]
fn a_huge_suite_behind_one_fixture_and_one_lock_gets_every_result() {
    let mut rig = Rig::new(&vec![("t", ""); 30_000]).parallel(2);
    for (test, script) in rig.scripts.iter_mut().enumerate().skip(1) {
        script.wants.requires = vec![0];
        script.wants.locks = vec!["all".into(), test.to_string()];
    }
    let report = rig.run();
    assert!(report.is_green() && report.results.len() == 30_000);
}
