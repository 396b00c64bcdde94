//! `rocsift snapshot`: stores a build, for a later change to be compared with.

use std::path::Path;

use rocsift_baseline::{BuildTree, Snapshot};

use crate::project::Project;
use crate::{Error, Observer, Request};

/// Writes the build as it is configured now to `file`, for [`Request::base_snapshot`].
pub fn snapshot(request: &Request, file: &Path, observer: Observer<'_>) -> Result<(), Error> {
    let project = Project::open(request, observer)?.into_twin()?;
    let no_tree = || Error::Usage("a snapshot needs a configured build tree: pass -B DIR".into());
    let tree = project.build_tree()?.ok_or_else(no_tree)?;
    let snapshot =
        Snapshot::capture(&tree, &project.manifest(&tree)?, &describe(&project, Some(&tree)))?;
    Ok(snapshot.write(file)?)
}

pub(crate) fn describe(
    project: &Project<'_>,
    tree: Option<&BuildTree>,
) -> rocsift_baseline::Project {
    let configure = project.config.keys.configure.clone();
    let mut description = rocsift_baseline::Project::default();
    description.repository = project.top().into();
    description.source = tree
        .and_then(BuildTree::source_dir)
        .filter(|_| configure.is_none())
        .unwrap_or(&project.root)
        .into();
    description.commit = project.repository.as_ref().and_then(|repository| repository.head());
    description.config.clone_from(&project.request.configuration);
    description.configure = configure;
    description.signal = project.request.cancel.flag();
    description
}
