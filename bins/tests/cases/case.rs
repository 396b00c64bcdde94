//! The syntax of the `.txt` files beside this one.
//!
//! ```text
//! === name          starts a case; free text and `key: value` lines follow
//! run: a b|c        must be selected (globs; `|` separates alternatives)
//! skip: d           must not be selected; `bystander` is implied unless `run` names it
//! like: other       starts from the base files and `cmake` of an earlier case
//! args: ...         more arguments for rocsift
//! root: dir         where the project lies in the repository
//! cmake: ...        more arguments for CMake
//! setup: shell      runs before the base commit
//! change: shell     runs after the changed files are written, in place of the commit
//! breaks: no        the `run` tests are affected but still pass
//! wide: yes         selecting `bystander` is allowed
//! stale: no         the case does not apply to a tree that was built at the base
//! --- path          a file at the base
//! +++ path          the file after the change, or `+++ path (deleted)`
//! ```

use std::collections::BTreeMap;

const KEYS: &[&str] =
    &["like", "run", "skip", "args", "root", "cmake", "setup", "change", "breaks", "wide", "stale"];

#[derive(Default)]
pub(crate) struct Case {
    pub(crate) name: String,
    keys: BTreeMap<String, String>,
    pub(crate) base: Vec<(String, String)>,
    pub(crate) head: Vec<(String, String)>,
}

impl Case {
    pub(crate) fn parse_all(text: &str) -> Vec<Self> {
        let mut cases: Vec<Self> = Vec::new();
        for mut case in text.split("\n=== ").skip(1).map(Self::parse) {
            if let Some(name) = case.get("like") {
                let model = cases.iter().find(|earlier| earlier.name == name).unwrap();
                case.base.splice(..0, model.base.clone());
                case.keys.extend(model.get("cmake").map(|args| ("cmake".into(), args.into())));
            }
            cases.push(case);
        }
        cases
    }

    fn parse(text: &str) -> Self {
        let mut lines = text.lines();
        let mut case = Self { name: lines.next().unwrap().into(), ..Self::default() };
        let mut file = None;
        for line in lines {
            if let Some((marker @ ("---" | "+++"), name)) = line.split_once(' ') {
                let files = if marker == "---" { &mut case.base } else { &mut case.head };
                files.push((name.into(), String::new()));
                file = files.last_mut();
            } else if let Some((_, text)) = &mut file {
                text.extend([line, "\n"]);
            } else if let Some((key, value)) =
                line.split_once(": ").filter(|(key, _)| KEYS.contains(key))
            {
                case.keys.insert(key.into(), value.into());
            }
        }
        case
    }

    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        self.keys.get(key).map(String::as_str)
    }

    pub(crate) fn words(&self, key: &str) -> Vec<String> {
        shlex::split(self.get(key).unwrap_or_default()).unwrap()
    }

    pub(crate) fn spared(&self) -> Vec<String> {
        let is_wide =
            self.get("wide").is_some() || self.words("run").iter().any(|name| name == "bystander");
        self.words("skip").into_iter().chain((!is_wide).then(|| "bystander".into())).collect()
    }

    pub(crate) fn breaks(&self) -> bool {
        self.get("run").is_some() && self.get("breaks").is_none()
    }
}
