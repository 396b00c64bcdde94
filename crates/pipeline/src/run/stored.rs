//! Checks a stored plan against the work tree, which may have changed since the plan was made.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rocsift_change::{ChangeKind, ChangedFile};
use rocsift_inventory::absolute;
use rocsift_selector::{Decision, Explanation, Reason, Widening};

use crate::analysis::diff::Diff;
use crate::analysis::{Analysis, Build};
use crate::lanes::NamedLane;
use crate::project::Project;
use crate::suites::Suites;
use crate::{Error, Plan, PlannedChange, select};

/// Reads a plan that was made for the commit which is checked out.
pub(super) fn read(project: &Project<'_>, path: &Path) -> Result<Plan, Error> {
    let plan = Plan::read(path)?;
    let here = project.repository.as_ref().and_then(|repository| repository.head());
    match plan.commit.as_ref().zip(here) {
        Some((planned, here)) if *planned != here => Err(Error::Usage(format!(
            "{} was made for commit {planned}, but {here} is checked out",
            path.display()
        ))),
        _ => Ok(plan),
    }
}

/// The plan's change.
pub(super) fn diff(project: &Project<'_>, plan: &Plan) -> Diff {
    let file = |(path, _): (PathBuf, _)| {
        let is_there = path.symlink_metadata().is_ok();
        ChangedFile::new(path, if is_there { ChangeKind::Modified } else { ChangeKind::Deleted })
    };
    let mut diff = Diff::of(planned_files(project, plan).into_iter().map(file).collect());
    diff.base.clone_from(&plan.base);
    diff
}

/// Adds to the plan what the edits since it was made call for.
pub(super) fn add_later_edits(
    project: &Project<'_>,
    plan: &mut Plan,
    build: Option<&Build>,
    suites: &mut Suites,
    ignore: &[PathBuf],
) -> Result<(), Error> {
    let mut files =
        if plan.widened.is_empty() { later_edits(project, plan, ignore) } else { Vec::new() };
    let mut plan_for = |files: &[ChangedFile]| {
        let diff = Diff::of(files.to_vec());
        let analysis = Analysis::new(project, build, &diff)?;
        select::plan(project, &analysis, suites, &|_, _| vec![NamedLane::default()], None)
    };
    if files.is_empty() {
        return Ok(());
    }
    let mut later = plan_for(&files)?;
    // A job brings files of its own, such as an archive of the build. They are no edit.
    let is_stray = |file: &ChangedFile| {
        let is_it = |it: &&PlannedChange| it.path == project.show(&file.path);
        let explanation = later.changed.iter().find(is_it).map(|it| &it.explanation);
        file.kind == ChangeKind::Added
            && matches!(explanation, Some(Explanation::Unexplained { .. }))
    };
    if files.iter().any(is_stray) {
        files.retain(|file| !is_stray(file));
        later = plan_for(&files)?;
    }
    // With no graph, a source looks like one that is not compiled.
    let mut sources =
        files.iter().filter(|file| build.is_none() && rocsift_depgraph::is_c_family(&file.path));
    if let Some(source) = sources.next().filter(|_| project.build_dir.is_some()) {
        later.widened.push(Widening::Unexplained { path: project.show(&source.path) });
    }
    let everything = later.widened.first().map(|why| Reason::Everything { why: why.to_string() });
    let causes: BTreeMap<_, _> =
        later.selected().map(|it| ((&*it.suite, it.family()), &it.cause)).collect();
    let mut added = 0;
    for test in
        plan.tests.iter_mut().filter(|test| !matches!(test.cause, Reason::OtherShard { .. }))
    {
        let cause = causes.get(&(&*test.suite, test.family())).copied().or(everything.as_ref());
        if let Some(cause) = cause.filter(|_| test.cause != Reason::FilteredOut) {
            test.lanes.clear();
            if test.decision == Decision::Unaffected {
                test.decide(Decision::Run, cause.clone());
                added += 1;
            }
        }
    }
    if let Some(file) = files.first().filter(|_| added > 0) {
        let path = project.show(&file.path);
        project.warn(&format!(
            "{path} has changed since the plan was made, so {added} more tests run"
        ));
    }
    plan.other_targets.extend(later.other_targets);
    plan.unbuilt_targets.extend(later.unbuilt_targets);
    Ok(())
}

fn later_edits(project: &Project<'_>, plan: &Plan, ignore: &[PathBuf]) -> Vec<ChangedFile> {
    let planned = planned_files(project, plan);
    let mut files = Diff::uncommitted(project, ignore).files;
    files.retain(|file| !planned.contains_key(&file.path));
    // A machine that only runs the tests may have no sources.
    let has_sources = project.repository.is_some();
    for (path, digest) in planned {
        let now = select::digest(&path);
        if digest.is_some() && digest != now.as_deref() && (has_sources || now.is_some())
            || digest.is_none() && now.is_some() && is_deleted(project, plan, &path)
        {
            let kind = if now.is_some() { ChangeKind::Modified } else { ChangeKind::Deleted };
            files.push(ChangedFile::new(path, kind));
        }
    }
    files
}

fn is_deleted(project: &Project<'_>, plan: &Plan, path: &Path) -> bool {
    let (path, deleted) = (project.show(path), ChangeKind::Deleted.to_string());
    plan.changed.iter().any(|file| file.path == path && file.change == deleted)
}

/// Each with the hash that it had.
fn planned_files<'p>(project: &Project<'_>, plan: &'p Plan) -> BTreeMap<PathBuf, Option<&'p str>> {
    let files = plan.changed.iter().filter(|file| file.change != select::CONFIGURED);
    files.map(|file| (absolute(&project.root, &file.path), file.digest.as_deref())).collect()
}
