//! What a change to each of the project's files would select.

use std::path::PathBuf;

use rocsift_depgraph::{is_c_family, is_translation_unit};
use rocsift_selector::{Explanation, Extent, Selection};
use serde::Serialize;

use super::{Subject, modified};
use crate::analysis::diff::Diff;
use crate::analysis::{Analysis, project_files};
use crate::config::FILE_NAME;
use crate::project::Project;
use crate::{Error, Observer, Request};

/// How many of the most included headers are followed to their tests.
const COSTLY_HEADERS: usize = 10;

/// Where selection cannot help a project, and what its tests leave out.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Survey {
    /// How many files the project has.
    pub files: usize,
    /// How many tests it has.
    pub tests: usize,
    /// The files that no test reaches, other than documentation and housekeeping.
    pub unreached: Vec<SurveyedFile>,
    /// The files whose change selects every test.
    pub select_everything: Vec<SurveyedFile>,
    /// The headers that most units include, the costliest first.
    pub costly_headers: Vec<CostlyHeader>,
    /// The tests that name no program, and so run whenever any output is affected.
    pub unbounded_tests: Vec<TestName>,
}

/// A file that a [`Survey`] lists.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SurveyedFile {
    /// Its path from the project's root.
    pub path: String,
    /// Why it is listed.
    pub reason: String,
}

/// What a change to a header costs.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CostlyHeader {
    /// Its path from the project's root.
    pub path: String,
    /// The translation units that include it.
    pub units: usize,
    /// The tests that it selects.
    pub tests: usize,
}

/// A test.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub struct TestName {
    /// Its suite.
    pub suite: String,
    /// The runner's name for it.
    pub name: String,
}

/// Looks at every file and test of a project. Nothing is built.
pub fn survey(request: &Request, observer: Observer<'_>) -> Result<Survey, Error> {
    let project = Project::open(request, observer)?;
    let mut subject = Subject::load(&project)?;
    let files = subject.files()?;
    let listed = |extent, reason: fn(&Explanation) -> String| {
        let files = files.iter().filter(|file| file.extent == extent && !file.is_prose);
        let files = files.map(|file| (project.show(&file.path), reason(&file.explanation)));
        files.map(|(path, reason)| SurveyedFile { path, reason }).collect()
    };
    let catalog = subject.suites.catalog(subject.build.as_ref().map(|build| &build.graph));
    let tests = catalog.tests().iter().zip(catalog.unbounded());
    let tests: Vec<_> = tests.filter(|(id, _)| subject.suites.offers(**id)).collect();
    let unbounded_tests = tests.iter().filter(|(_, unbounded)| *unbounded).map(|&(&id, _)| {
        TestName { suite: subject.suites.name(id).into(), name: catalog.test(id).name.clone() }
    });
    let (tests, unbounded_tests) = (tests.len(), unbounded_tests.collect());
    Ok(Survey {
        files: files.len(),
        tests,
        unreached: listed(Extent::Nothing, |explanation| match explanation {
            Explanation::Build => "built, but into nothing that a test uses".into(),
            other => other.to_string(),
        }),
        select_everything: listed(Extent::Everything, |explanation| match explanation {
            Explanation::Unexplained { .. } => explanation.to_string(),
            _ => "goes into a library or data file with no known user".into(),
        }),
        costly_headers: subject.costly_headers(&files)?,
        unbounded_tests,
    })
}

/// One of the project's files, and what a change to it selects.
pub(super) struct Judged {
    pub(super) path: PathBuf,
    pub(super) extent: Extent,
    /// Whether only people read it.
    pub(super) is_prose: bool,
    explanation: Explanation,
}

impl Subject<'_> {
    /// The files of the project, and those of the rest of its repository that it uses.
    pub(super) fn files(&self) -> Result<Vec<Judged>, Error> {
        let project = self.project;
        let mut paths = project_files(project, &Diff::default())?;
        paths.retain(|path| {
            path.symlink_metadata().is_ok() && *path != project.root.join(FILE_NAME)
        });
        paths.sort();
        let diff = modified(paths.iter().cloned());
        let analysis = Analysis::new(project, self.build.as_ref(), &diff)?;
        let (change, catalog) = (analysis.change(project), self.suites.catalog(analysis.graph));
        let selection = Selection::new(&catalog, &change, &project.config.rules);
        let judged = paths.into_iter().zip(selection.extents()).zip(selection.explanations());
        let judged = judged.filter_map(|((path, extent), explanation)| {
            let is_ignored = matches!(explanation, Explanation::Ignored { .. });
            let is_prose = is_ignored && !is_c_family(&path);
            let is_foreign =
                is_ignored && extent == Extent::Nothing && !path.starts_with(&project.root);
            (!is_foreign).then(|| Judged {
                path,
                extent,
                is_prose,
                explanation: explanation.clone(),
            })
        });
        Ok(judged.collect())
    }

    fn costly_headers(&mut self, files: &[Judged]) -> Result<Vec<CostlyHeader>, Error> {
        let Some(build) = &self.build else { return Ok(Vec::new()) };
        let headers = files.iter().map(|file| &file.path).filter(|path| !is_translation_unit(path));
        let mut headers: Vec<_> =
            headers.map(|path| (build.graph.reader_count(path), path)).collect();
        headers.retain(|&(units, _)| units > 0);
        headers.sort_by_key(|&(units, _)| std::cmp::Reverse(units));
        let costly = headers.into_iter().take(COSTLY_HEADERS).map(|(units, path)| {
            let tests = self.plan([path.clone()])?.selected().count();
            Ok(CostlyHeader { path: self.project.show(path), units, tests })
        });
        costly.collect()
    }
}
