//! What installing the project's own packages would add: entry points and renamed folders.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rocsift_inventory::absolute;

use super::{files, ini};

#[derive(Default)]
pub(super) struct Packaging {
    /// The modules of `pytest11` entry points.
    pub plugins: Vec<String>,
    /// Words by which code reaches a module: an entry point's name and its group.
    pub aliases: Vec<(String, String)>,
    /// Packages and the folders that they are installed from.
    pub packages: Vec<(String, PathBuf)>,
}

impl Packaging {
    /// Reads the packages from the suite's folder up to the project's root, and two levels below it.
    pub(super) fn of(project: &Path, suite: &Path) -> Self {
        let inside = |folder: &PathBuf| files::entries(folder).unwrap_or_default();
        let children = inside(&project.to_owned());
        let above = suite.ancestors().take_while(|folder| folder.starts_with(project));
        let mut folders: BTreeSet<_> = above.chain([project]).map(Path::to_owned).collect();
        folders.extend(children.iter().flat_map(inside).chain(children.clone()));
        let mut packaging = Self::default();
        for folder in folders.iter().filter(|folder| folder.is_dir()) {
            packaging.read_pyproject(folder);
            for name in ["setup.py", "setup.cfg"] {
                packaging.read_setup(folder, &ini::read(&folder.join(name)).unwrap_or_default());
            }
        }
        packaging
    }

    fn read_pyproject(&mut self, folder: &Path) {
        let file = folder.join("pyproject.toml");
        let Some(root) = ini::read(&file).and_then(|text| ini::parse_toml(&file, &text).ok())
        else {
            return;
        };
        let tables = |keys: &'static [&str]| keys.iter().filter_map(|key| ini::table(&root, key));
        for scripts in tables(&["project.scripts", "project.gui-scripts", "tool.poetry.scripts"]) {
            strings(scripts).for_each(|(name, target)| self.add("console_scripts", name, target));
        }
        for (group, entries) in tables(&["project.entry-points", "tool.poetry.plugins"]).flatten() {
            for (name, target) in entries.as_table().into_iter().flat_map(strings) {
                self.add(group, name, target);
            }
        }
        for (name, source) in tables(&["tool.setuptools.package-dir"]).flat_map(strings) {
            self.packages.push((name.to_owned(), absolute(folder, source)));
        }
    }

    /// setuptools writes an entry point as `name = module:function`, after the name of its group.
    fn read_setup(&mut self, folder: &Path, text: &str) {
        let is_name = |word: &str| {
            !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "_-.:".contains(c))
        };
        let mut group = "";
        let entry_points = text.split_once("entry_points").unwrap_or_default().1;
        for piece in entry_points.split(['\n', '"', '\'', '[', ']']).map(str::trim) {
            match piece.split_once('=').map(|(name, target)| (name.trim(), target.trim())) {
                Some((name, target)) if is_name(name) && is_name(target) => {
                    self.add(group, name, target);
                }
                Some((name, "")) if is_name(name) => group = name,
                None if is_name(piece) && piece != ":" => group = piece,
                _ => {}
            }
        }
        let renamed = text.split_once("package_dir").and_then(|(_, rest)| rest.split_once('}'));
        let quoted: Vec<_> =
            renamed.unwrap_or_default().0.split(['"', '\'']).skip(1).step_by(2).collect();
        for pair in quoted.chunks_exact(2) {
            self.packages.push((pair[0].to_owned(), absolute(folder, pair[1])));
        }
    }

    fn add(&mut self, group: &str, name: &str, target: &str) {
        let module = target.split([':', ' ']).next().unwrap_or(target);
        if group == "pytest11" {
            self.plugins.push(module.to_owned());
        }
        self.aliases.extend([name, group].map(|word| (word.to_owned(), module.to_owned())));
    }
}

fn strings(table: &toml::Table) -> impl Iterator<Item = (&str, &str)> {
    table.iter().filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)))
}
