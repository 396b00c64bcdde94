//! A test as ctest's files define it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rocsift_inventory::absolute;

use super::syntax;
use crate::text;

/// With this expression ctest calls a case skipped even if it fails after the banner.
pub const GTEST_SKIP: (&str, &str) = ("SKIP_REGULAR_EXPRESSION", r"\[  SKIPPED \]");

/// A test, or a placeholder for tests.
#[derive(Clone, Debug)]
pub struct Entry {
    /// Its name. Two tests may share one.
    pub name: String,
    /// The folder whose `CTestTestfile.cmake` declares it.
    pub dir: Arc<Path>,
    /// Empty if it is unknown.
    pub command: Vec<String>,
    /// In the order in which they were set. Most of those that repeat add up.
    pub properties: Vec<(String, String)>,
    /// The files that define it, other than a generated `CTestTestfile.cmake`.
    pub sources: Vec<Arc<Path>>,
    /// The discovery that found it, or that it stands for.
    pub discovery: Option<usize>,
    /// Whether it stands for tests that are known only after the build.
    pub placeholder: bool,
}

impl Entry {
    /// A test with no property.
    pub fn new(name: String, dir: Arc<Path>, command: Vec<String>) -> Self {
        let (properties, sources) = (Vec::new(), Vec::new());
        Self { name, dir, command, properties, sources, discovery: None, placeholder: false }
    }

    /// The value that a property was last given.
    pub fn property(&self, key: &str) -> Option<&str> {
        self.properties.iter().rfind(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    /// The items of a list property.
    pub fn items<'e>(&'e self, key: &'e str) -> impl Iterator<Item = String> + 'e {
        let values = self.properties.iter().filter(move |(name, _)| name == key);
        values.flat_map(|(_, value)| syntax::list(value))
    }

    /// Whether a property is set, and true.
    pub fn is_on(&self, key: &str) -> bool {
        self.property(key).is_some_and(syntax::is_on)
    }

    /// Whether it skips on GoogleTest's banner alone, which we then look for ourselves.
    pub fn skips_on_banner(&self) -> bool {
        self.items(GTEST_SKIP.0).eq([GTEST_SKIP.1])
            && !self.is_on("WILL_FAIL")
            && self.property("PASS_REGULAR_EXPRESSION").is_none()
    }

    /// Whether it turns `HSA_XNACK` on or off, by a property or through `env`.
    pub fn xnack(&self) -> Option<bool> {
        let settings = self.items("ENVIRONMENT").chain(self.items("ENVIRONMENT_MODIFICATION"));
        // A shell's command is one word.
        let words = self.command.iter().flat_map(|word| word.split([' ', ';']));
        let settings = settings.chain(words.map(Into::into));
        let value = |setting: String| match setting.strip_prefix("HSA_XNACK=")? {
            "1" | "set:1" => Some(true),
            "0" | "set:0" | "unset:" => Some(false),
            _ => None,
        };
        settings.filter_map(value).last()
    }

    /// Where it runs, when ctest is started in `root`.
    pub fn cwd(&self, root: &Path) -> PathBuf {
        match self.property("WORKING_DIRECTORY") {
            Some(folder) if !folder.is_empty() => absolute(root, text::to_path(folder)),
            _ => self.dir.to_path_buf(),
        }
    }
}

/// Groups `KEY VALUE KEY VALUE ...`, without CMake's own bookkeeping.
pub(crate) fn pairs(words: &[String]) -> impl Iterator<Item = (String, String)> + '_ {
    let pairs = words.chunks_exact(2).filter(|pair| pair[0] != "_BACKTRACE_TRIPLES");
    pairs.map(|pair| (pair[0].clone(), pair[1].clone()))
}
