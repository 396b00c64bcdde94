//! Says why a record asks for its test.

use std::path::{Path, PathBuf};

use rocsift_records::{Aspect, Cause, Input, Record, Verdict};
use rocsift_selector::Reason;

use super::code::{Candidates, Difference};
use super::{Records, now};
use crate::project::Project;

/// The reason, and the chain that `why` shows. `parts` says which parts of files differ.
pub(super) fn explain(
    project: &Project<'_>,
    records: &Records,
    verdict: &Verdict<'_>,
    parts: &[Option<bool>],
) -> (Reason, Vec<String>) {
    let Some(record) = verdict.record() else { return (Reason::Unreached, Vec::new()) };
    let commit = record.commit.clone();
    let input = |id: usize| {
        let input = &records.set.inputs[id];
        let path = records.disk.roots().path(&input.place);
        let path = path.unwrap_or_else(|| input.place.relative().into());
        let shown = match path.starts_with(project.top()) {
            true => Some(project.show(&path)).filter(|it| !it.is_empty()).unwrap_or(".".into()),
            false => path.display().to_string(),
        };
        (input, shown, path.symlink_metadata().is_ok())
    };
    let mut start = Vec::new();
    let (why, path) = match verdict {
        Verdict::Run(_, Cause::Input(id)) => {
            let (input, path, exists) = input(*id);
            let found =
                exists.then(|| in_code(project, records, record, parts, input, &path)).flatten();
            start.extend(found.iter().flat_map(|it| it.source.iter().chain(&it.part)).cloned());
            (found.map_or_else(|| difference(input, &path, exists), |found| found.why), Some(path))
        }
        Verdict::Build(_, Some(id)) => {
            let (_, path, _) = input(*id);
            (format!("the build may change {path}, which it used"), Some(path))
        }
        Verdict::Run(_, Cause::Failed) => return (Reason::Failed { commit }, Vec::new()),
        Verdict::Run(_, Cause::Definition) => ("its definition has changed".into(), None),
        Verdict::Run(_, Cause::Writer(writer)) => {
            (format!("the test {}, whose work it used, has changed", writer.name), None)
        }
        Verdict::Run(_, Cause::Hardware) => {
            let (now, then) = (&records.setting, &records.set.settings[record.setting]);
            (format!("the GPU is {}, and was {}", now.hardware, then.hardware), None)
        }
        Verdict::Run(_, Cause::MoreGpus) => ("this machine has more GPUs".into(), None),
        Verdict::Run(_, Cause::Variables(names)) if names.is_empty() => {
            ("an environment variable has changed".into(), None)
        }
        Verdict::Run(_, Cause::Variables(names)) => {
            (format!("the environment has changed in {}", names.join(", ")), None)
        }
        Verdict::Expired(_) => {
            let days = now().saturating_sub(record.time) / 86_400_000;
            (format!("its record has expired (age in days: {days})"), None)
        }
        _ => ("the build may change what it used".into(), None),
    };
    let user =
        record.test.group.as_ref().map_or(record.test.name.clone(), |it| format!("its suite {it}"));
    let chain =
        path.iter().flat_map(|path| [path.clone(), format!("{user} used it at {commit:.12}")]);
    let chain = start.into_iter().chain(chain).collect();
    (Reason::Recorded { commit, why, path }, chain)
}

/// What differs in the file of `input`, if the record holds parts of it.
fn in_code(
    project: &Project<'_>,
    records: &Records,
    record: &Record,
    parts: &[Option<bool>],
    input: &Input,
    shown: &str,
) -> Option<Difference> {
    let path = records.disk.roots().path(&input.place)?;
    let differing = record.inputs()?.iter().filter(|&id| parts[id] == Some(true));
    let differing =
        differing.map(|id| &records.set.inputs[id]).filter(|it| it.place == input.place);
    let changed: Vec<_> = records.reach.changed.iter().map(PathBuf::as_path).collect();
    let among = Candidates { changed: &changed, all: &records.supplied };
    records.code.difference((&path, shown), differing, among, |source: &Path| project.show(source))
}

fn difference(input: &Input, path: &str, exists: bool) -> String {
    match (&input.aspect, input.digest) {
        (Aspect::Names(_), _) => format!("the names in {path}, which it listed, have changed"),
        (Aspect::Made, _) => format!("{path}, which a test made, now belongs to the project"),
        (Aspect::Kind | Aspect::Content, None) => {
            format!("{path}, which it looked for, has appeared")
        }
        _ if !exists => format!("{path}, which it used, is gone"),
        _ => format!("{path}, which it used, has changed"),
    }
}
