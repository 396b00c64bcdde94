//! Which CI job this is. Only the variables named here are read, so no secret gets into a bundle.

use serde::{Deserialize, Serialize};

/// The identity of a job on GitHub Actions, GitLab, Jenkins or Slurm.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Ci {
    /// `github`, `gitlab`, `jenkins` or `slurm`.
    pub system: String,
    /// The repository, as `owner/name`. On Jenkins, the job's path.
    pub repository: Option<String>,
    /// The branch or tag.
    pub ref_name: Option<String>,
    /// The same in full, such as `refs/heads/main`.
    pub full_ref: Option<String>,
    /// The commit that the system checked out.
    pub commit: Option<String>,
    /// What started the run.
    pub event: Option<String>,
    /// The workflow's name.
    pub workflow: Option<String>,
    /// The job's name.
    pub job: Option<String>,
    /// The id that all jobs of the run share.
    pub run: Option<String>,
    /// The run's number within its workflow.
    pub number: Option<String>,
    /// Which attempt at the run this is.
    pub attempt: Option<String>,
    /// The machine's name.
    pub runner: Option<String>,
    /// The run's web page.
    pub url: Option<String>,
}

/// Looks a variable up. An empty one counts as unset.
pub(crate) type Vars<'a> = &'a dyn Fn(&str) -> Option<String>;

pub(crate) fn process_var(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

impl Ci {
    /// The job that this process runs in, if any.
    pub fn from_env() -> Option<Self> {
        Self::from_vars(process_var)
    }

    /// The same, from other variables than the process's.
    pub fn from_vars(lookup: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let var = |name: &str| lookup(name).filter(|value| !value.is_empty());
        let mut ci = [github, gitlab, jenkins, slurm].iter().find_map(|system| system(&var))?;
        ci.url = ci.url.as_deref().and_then(without_password);
        Some(ci)
    }
}

fn github(var: Vars) -> Option<Ci> {
    var("GITHUB_ACTIONS").or_else(|| var("GITHUB_RUN_ID"))?;
    let (repository, run) = (var("GITHUB_REPOSITORY"), var("GITHUB_RUN_ID"));
    let server = var("GITHUB_SERVER_URL").unwrap_or_else(|| "https://github.com".to_owned());
    let place = repository.as_ref().zip(run.as_ref());
    Some(Ci {
        system: "github".to_owned(),
        url: place.map(|(repository, run)| format!("{server}/{repository}/actions/runs/{run}")),
        repository,
        ref_name: var("GITHUB_REF_NAME"),
        full_ref: var("GITHUB_REF"),
        commit: var("GITHUB_SHA"),
        event: var("GITHUB_EVENT_NAME"),
        workflow: var("GITHUB_WORKFLOW"),
        job: var("GITHUB_JOB"),
        run,
        number: var("GITHUB_RUN_NUMBER"),
        attempt: var("GITHUB_RUN_ATTEMPT"),
        runner: var("RUNNER_NAME"),
    })
}

fn gitlab(var: Vars) -> Option<Ci> {
    var("GITLAB_CI")?;
    Some(Ci {
        system: "gitlab".to_owned(),
        repository: var("CI_PROJECT_PATH"),
        ref_name: var("CI_COMMIT_REF_NAME"),
        commit: var("CI_COMMIT_SHA"),
        event: var("CI_PIPELINE_SOURCE"),
        job: var("CI_JOB_NAME"),
        run: var("CI_PIPELINE_ID"),
        number: var("CI_PIPELINE_IID"),
        runner: var("CI_RUNNER_DESCRIPTION"),
        url: var("CI_PIPELINE_URL"),
        ..Ci::default()
    })
}

fn jenkins(var: Vars) -> Option<Ci> {
    var("JENKINS_URL").or_else(|| var("JENKINS_HOME"))?;
    Some(Ci {
        system: "jenkins".to_owned(),
        repository: var("JOB_NAME"),
        ref_name: var("BRANCH_NAME").or_else(|| var("GIT_BRANCH")),
        commit: var("GIT_COMMIT"),
        job: var("STAGE_NAME"),
        run: var("BUILD_NUMBER"),
        number: var("BUILD_NUMBER"),
        runner: var("NODE_NAME"),
        url: var("BUILD_URL"),
        ..Ci::default()
    })
}

fn slurm(var: Vars) -> Option<Ci> {
    Some(Ci {
        system: "slurm".to_owned(),
        run: Some(var("SLURM_ARRAY_JOB_ID").or_else(|| var("SLURM_JOB_ID"))?),
        job: var("SLURM_JOB_NAME"),
        runner: var("SLURMD_NODENAME"),
        ..Ci::default()
    })
}

/// A web address without the parts that can hold a secret.
fn without_password(url: &str) -> Option<String> {
    let (scheme, rest) = url.split_once("://")?;
    let rest = rest.rsplit('@').next()?.split(['?', '#']).next()?;
    matches!(scheme, "http" | "https").then(|| format!("{scheme}://{rest}"))
}
