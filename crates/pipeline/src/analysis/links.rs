//! The other names that checked-in symbolic links give to changed files. A test that is given a
//! folder, a glob or the end of a path knows a file only by such a name.

use std::path::{Path, PathBuf};

use rocsift_depgraph::is_c_family;
use rocsift_inventory::absolute;
use rocsift_syntax::text;
use walkdir::WalkDir;

use super::diff::Diff;
use crate::Error;
use crate::project::Project;

/// Each name, with the changed file that it leads to or through. The include scan follows links by
/// itself, and can tell more of an edit.
pub(super) fn aliases<'d>(
    project: &Project<'_>,
    diff: &'d Diff,
) -> Result<Vec<(PathBuf, &'d Path)>, Error> {
    let Some(repository) = project.repository.as_ref().filter(|_| !diff.files.is_empty()) else {
        return Ok(Vec::new());
    };
    let mut aliases = Vec::new();
    for link in repository.links()? {
        let beside = |target: PathBuf| absolute(link.parent().unwrap_or(&link), target);
        // The first hop is known even if its file was deleted.
        let targets = [link.read_link().map(beside), link.canonicalize()];
        let targets = Vec::from_iter(targets.into_iter().flatten());
        for file in &diff.files {
            let rests: Vec<PathBuf> = if file.path == link {
                let old =
                    diff.old_contents(file).map(|it| beside(text::to_path(&text::decode(&it))));
                let folders = targets.iter().chain(&old).filter(|it| it.starts_with(project.top()));
                folders.flat_map(|folder| files_below(folder)).collect()
            } else {
                let rest = targets.iter().find_map(|target| file.path.strip_prefix(target).ok());
                rest.into_iter().map(Into::into).collect()
            };
            aliases.extend(rests.into_iter().map(|rest| (absolute(&link, rest), &*file.path)));
        }
    }
    aliases.retain(|(alias, file)| alias != file && !is_c_family(alias));
    aliases.sort();
    aliases.dedup();
    Ok(aliases)
}

/// Their paths within the folder.
fn files_below(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = WalkDir::new(folder).min_depth(1).into_iter().flatten();
    let files = entries.filter(|entry| !entry.file_type().is_dir());
    files.filter_map(move |entry| Some(entry.path().strip_prefix(folder).ok()?.into()))
}
