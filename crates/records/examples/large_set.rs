//! Stores a made-up set of 75,000 tests, decides on each of them, and says what that cost.
//!
//! Like LLVM's lit tests, each uses 400 files that all use, the 40 files of each of three tools out
//! of 100, and three files of its own.

use std::io::{self, Write};
use std::path::Path;
use std::time::Instant;

use rocsift_records::{
    Aspect, Digest, Finding, Input, Judge, Outcome, Question, Record, Roots, Set, Setting,
    TestName, Verdict,
};

const TESTS: usize = 75_000;
const COMMON: usize = 400;
const TOOLS: usize = 100;
const PER_TOOL: usize = 40;
const OWN: usize = 3;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let bytes = made_up().encode();

    let started = Instant::now();
    let (set, here) = (Set::decode(&bytes)?, Setting::default());
    let is_changed = |input: &Input| input.place.relative().ends_with("file-400.ll");
    let findings: Vec<_> =
        set.inputs.iter().map(|it| Finding::Source { differs: is_changed(it) }).collect();
    let question = Question {
        findings: &findings,
        definition: None,
        is_defined_as: &|_, _| true,
        takes_more_gpus: false,
        is_built: true,
        rebuilds_outputs: false,
        rebuilds_anything: false,
    };
    let (judge, by_test) = (Judge::new(&set, &here, &findings), set.by_test());
    let verdicts = by_test.values().map(|records| judge.decide(records, question));
    let running = verdicts.filter(|verdict| !matches!(verdict, Verdict::Holds(_))).count();

    let (size, seconds) = (bytes.len(), started.elapsed().as_secs_f64());
    writeln!(io::stdout(), "{size} bytes, {seconds:.3} seconds, {running} of {TESTS} tests run")?;
    Ok(())
}

fn made_up() -> Set {
    let (roots, mut random) = (Roots::new(Path::new("/src"), None), fastrand::Rng::with_seed(1));
    let input = |number: usize| {
        let path = format!("/src/llvm/test/CodeGen/folder-{}/file-{number}.ll", number / 100);
        Input {
            place: roots.place(path.as_ref()),
            aspect: Aspect::Content,
            digest: Some(Digest::of([path])),
        }
    };
    let shared = COMMON + TOOLS * PER_TOOL;
    let commit = "0123456789abcdef0123456789abcdef01234567";
    let record = |test: usize| {
        let tools = [(); 3].map(|()| COMMON + random.usize(..TOOLS) * PER_TOOL);
        let inputs = (0..COMMON).chain(tools.into_iter().flat_map(|first| first..first + PER_TOOL));
        let name = format!("LLVM :: CodeGen/folder-{}/test-{test}.ll", test / 100);
        Record {
            definition: Digest::of([&name]),
            test: TestName { suite: "lit".into(), name, group: None },
            origin: None,
            setting: 0,
            commit: commit.into(),
            time: 1_800_000_000_000,
            seconds: 1.0,
            checked: commit.into(),
            outcome: Outcome::Passed {
                inputs: inputs.chain((0..OWN).map(|own| shared + test * OWN + own)).collect(),
                writers: Vec::new(),
            },
        }
    };
    Set {
        inputs: (0..shared + TESTS * OWN).map(input).collect(),
        settings: vec![Setting::default()],
        records: (0..TESTS).map(record).collect(),
    }
}
