//! Fills in a key template. Values come from a bundle, so none may lead out of the destination.

use crate::stored::Manifest;
use crate::{Ci, Error, Run, text};

pub(super) const DEFAULT: &str = "{repository}/{ref}/{date}_{run}_{attempt}/{arch}/{shard}";

const KNOWN: &str = "{repository}, {ref}, {commit}, {date}, {run}, {attempt}, {arch}, {shard}, \
                     {gpus}, {python} and {field.NAME}";

/// A relative path without empty segments.
pub(super) fn expand(template: &str, manifest: &Manifest) -> Result<String, Error> {
    let usage = |problem: &str| Error::Usage(format!("the key `{template}` {problem}"));
    let mut key = String::new();
    let mut rest = template;
    while let Some((before, after)) = rest.split_once('{') {
        let (name, after) = after.split_once('}').ok_or_else(|| usage("lacks a closing `}`"))?;
        let value = value(name, manifest).map_err(|problem| usage(&problem))?;
        // Only these two have levels: JAX's keys hold `org/repo` and `123/merge`.
        let levels = if matches!(name, "repository" | "ref") { usize::MAX } else { 1 };
        key += before;
        key += &value.splitn(levels, '/').map(text::slug).collect::<Vec<_>>().join("/");
        rest = after;
    }
    key += rest;
    let segments: Vec<_> = key.split('/').filter(|segment| !segment.is_empty()).collect();
    if segments.iter().any(|segment| matches!(*segment, "." | "..")) {
        return Err(usage("may not hold `.` or `..` as a segment"));
    }
    Ok(segments.join("/"))
}

fn value(name: &str, manifest: &Manifest) -> Result<String, String> {
    let run = &manifest.run;
    let Ci { repository, ref_name, commit, run: id, attempt, .. } =
        run.ci.clone().unwrap_or_default();
    let commit = run.commit.clone().or(commit);
    let started = text::time(run.started);
    let project = Some(run.project.clone()).filter(|name| !name.is_empty());
    let lacks = |field: &str| format!("needs the field {field}; run with --field {field}=VALUE");
    Ok(match name {
        "repository" => repository.or(project).unwrap_or_else(|| "unknown".to_owned()),
        "ref" => ref_name.or(commit).unwrap_or_else(|| "unknown".to_owned()),
        "commit" => commit.unwrap_or_else(|| "unknown".to_owned()),
        "date" => started.date_naive().to_string(),
        "run" => id.unwrap_or_else(|| started.time().to_string().replace(':', "")),
        "attempt" => attempt.unwrap_or_else(|| "1".to_owned()),
        "arch" if manifest.is_of_many_lanes() => "all".to_owned(),
        "arch" => run.lane(),
        "shard" => run.shard.map_or(String::new(), |it| format!("{}-of-{}", it.index, it.count)),
        "gpus" => manifest.gpu_count().to_string(),
        "python" => python(run).ok_or_else(|| lacks("python_version"))?.replace('.', "_"),
        _ => match name.strip_prefix("field.") {
            Some(field) => run.fields.get(field).ok_or_else(|| lacks(field))?.clone(),
            None => return Err(format!("holds {{{name}}}, but only {KNOWN} exist")),
        },
    })
}

/// The field `python_version`, or the measured version without its patch level.
pub(super) fn python(run: &Run) -> Option<String> {
    let measured =
        || Some(run.versions.get("python")?.split('.').take(2).collect::<Vec<_>>().join("."));
    run.fields.get("python_version").cloned().or_else(measured)
}

impl Manifest {
    fn is_of_many_lanes(&self) -> bool {
        self.runs.iter().any(|run| run.lane() != self.run.lane())
    }

    /// The GPUs of the largest machine.
    pub(super) fn gpu_count(&self) -> usize {
        self.runs.iter().map(|run| run.gpus.len()).fold(self.run.gpus.len(), usize::max)
    }
}
