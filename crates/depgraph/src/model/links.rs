//! Follows symbolic links, so that one file has one name and a changed link is noticed.

use std::ffi::OsString;
use std::fs;
use std::path::{Component, Path, PathBuf};

use rustc_hash::FxHashMap;

/// Linux gives up on a path after as many links.
const MOST_LINKS: usize = 40;

/// Resolves absolute paths, remembering each folder. The paths need not exist.
#[derive(Debug, Default)]
pub struct Links {
    folders: FxHashMap<OsString, Route>,
}

#[derive(Clone, Debug, Default)]
struct Route {
    links: Vec<PathBuf>,
    end: PathBuf,
}

impl Links {
    /// Every name that opening `path` depends on: the links on the way, then the real path.
    pub fn names(&mut self, path: &Path) -> Vec<PathBuf> {
        let mut route = self.up_to_name(path);
        route.follow();
        route.links.push(route.end);
        route.links
    }

    /// The path with its folder resolved. The last component stays, even if it is a link.
    pub fn in_real_folder(&mut self, path: &Path) -> PathBuf {
        self.up_to_name(path).end
    }

    fn up_to_name(&mut self, path: &Path) -> Route {
        let Some((folder, name)) = rocsift_inventory::split(path) else { return Route::to(path) };
        let mut route = self.folders.get(folder.as_os_str()).cloned().unwrap_or_else(|| {
            // From the nearest folder that is known, so that each link is asked for once.
            let mut above =
                folder.ancestors().filter_map(|it| Some((it, self.folders.get(it.as_os_str())?)));
            let (mut known, mut route) =
                above.next().map(|(it, route)| (it.to_owned(), route.clone())).unwrap_or_default();
            for component in folder.components().skip(known.components().count()) {
                known.push(component);
                route.walk(component.as_ref());
                self.folders.insert(known.clone().into(), route.clone());
            }
            route
        });
        route.end.push(name);
        route
    }
}

impl Route {
    fn to(path: &Path) -> Self {
        let mut route = Self::default();
        route.walk(path);
        route
    }

    fn walk(&mut self, path: &Path) {
        for component in path.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => _ = self.end.pop(),
                other => {
                    self.end.push(other);
                    self.follow();
                }
            }
        }
    }

    fn follow(&mut self) {
        if self.links.len() < MOST_LINKS
            && let Ok(target) = fs::read_link(&self.end)
        {
            self.links.push(self.end.clone());
            self.end.pop();
            self.walk(&target);
        }
    }
}
