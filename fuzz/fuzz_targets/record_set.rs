//! A set of records, which must be fit to decide from and to store again once it is read.
#![no_main]

use rocsift_records::{Finding, Judge, Question, Set};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    _ = Set::decode(data);
    let Ok(mut set) = Set::decode_expanded(data) else { return };
    set.merge(set.clone(), "");

    let findings = vec![Finding::Source { differs: false }; set.inputs.len()];
    let here = set.settings.first().cloned().unwrap_or_default();
    let question = Question {
        findings: &findings,
        definition: None,
        is_defined_as: &|_, _| true,
        takes_more_gpus: false,
        is_built: true,
        rebuilds_outputs: false,
        rebuilds_anything: false,
    };
    let judge = Judge::new(&set, &here, &findings);
    set.by_test().values().for_each(|records| _ = judge.decide(records, question));

    let count = set.records.len();
    assert_eq!(Set::decode(&set.encode()).map(|set| set.records.len()).ok(), Some(count));
});
