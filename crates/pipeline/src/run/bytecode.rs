//! Keeps Python from running an earlier version of a module.

use std::path::Path;

use rocsift_build::RETIRED;

use crate::Error;
use crate::project::Project;

/// Moves doubtful bytecode aside. Where some cannot be moved, the suites get a cache of their own.
pub(super) fn retire(project: &Project<'_>) -> Result<(), Error> {
    let apart = project.own_build_dir().filter(|dir| !dir.starts_with(project.top()));
    let folders = [project.top()].into_iter().chain(apart.map(|dir| &**dir));
    let doubtful: Vec<_> = folders.flat_map(rocsift_build::doubtful_bytecode).collect();
    if doubtful.is_empty() {
        return Ok(());
    }
    let tracked = project.repository.as_ref().map(|it| it.files()).transpose()?.unwrap_or_default();
    let tracked: Vec<_> =
        tracked.iter().filter(|file| file.extension().is_some_and(|it| it == "pyc")).collect();
    let set_aside = |path: &Path| {
        let place = project.scratch.join(RETIRED).join(path.strip_prefix("/").unwrap_or(path));
        !tracked.iter().any(|file| file.starts_with(path))
            && rocsift_sys::set_aside(path, &place).is_ok()
    };
    if doubtful.iter().filter(|path| !set_aside(path)).count() > 0 {
        let cache = project.bytecode.get_or_init(|| project.scratch.join("bytecode"));
        rocsift_sys::remove(cache).map_err(Error::io(cache))?;
    }
    Ok(())
}
