//! Finds the preset that configured a tree. CMake does not record it, so the cache is the evidence.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rocsift_syntax::text;
use rustc_hash::FxHashSet;
use serde_json::Value;

use super::Job;
use crate::disk;

const MOST_FILES: usize = 1000;

/// The preset to configure the base with.
#[derive(Clone)]
pub(super) struct Choice {
    pub(super) name: String,
    /// Whether the base defines it otherwise.
    pub(super) is_changed: bool,
    today: Preset,
    old: Preset,
}

impl Choice {
    /// Whether this value of a cache entry came from the preset, as it is or as it was.
    pub(super) fn sets(&self, name: &str, value: &str) -> bool {
        // A compiler or toolchain file is stored with its full path, and other macros are unknown.
        let fits =
            |own: &String| own == value || own.contains('$') || value.ends_with(&format!("/{own}"));
        [&self.today, &self.old].iter().filter_map(|it| it.variables.get(name)?.as_ref()).any(fits)
    }
}

/// A configure preset with all that it inherits. `None` unsets an inherited value.
#[derive(Clone, Default, PartialEq)]
struct Preset {
    binary_dir: Option<String>,
    variables: BTreeMap<String, Option<String>>,
    environment: BTreeMap<String, Option<String>>,
}

/// The preset files that a project has or could have.
pub(crate) fn files(source: &Path) -> Vec<PathBuf> {
    load(source, &|path| disk::text(path)).into_iter().map(|(path, _)| path).collect()
}

/// The preset that fits the cache best, if the cache alone cannot stand in for it.
pub(super) fn choose(source: &Path, job: &Job<'_>) -> Option<Choice> {
    let Job { repository, revision, place, cache, .. } = job;
    let at_base = |path: &Path| {
        let is_local = !path.starts_with(repository.root())
            || path.ends_with("CMakeUserPresets.json")
            || repository.ignores(path);
        match is_local {
            true => disk::text(path),
            false => text::decode(&revision.text(repository, path).unwrap_or_default()),
        }
    };
    let today = presets(source, &|path| disk::text(path));
    let base = if today.is_empty() { BTreeMap::new() } else { presets(source, &at_base) };
    let rank = |(name, today): (String, Preset)| {
        let old = base.get(&name)?;
        let choice = Choice { name, is_changed: *old != today, today, old: old.clone() };
        let names = || {
            choice.today.variables.iter().filter(|(_, value)| value.is_some()).map(|(name, _)| name)
        };
        if names().any(|name| cache.entry(name).is_none() && old.variables.contains_key(name)) {
            return None;
        }
        let fitting =
            names().filter(|name| choice.sets(name, cache.get(name).unwrap_or_default())).count();
        let all_fit = fitting == names().count();
        let binary_dir = choice.today.binary_dir.as_ref().map(|dir| source.join(dir));
        let is_here =
            binary_dir.is_some_and(|dir| dir.canonicalize().is_ok_and(|dir| dir == place.build()));
        let is_likely =
            is_here || all_fit && fitting > 0 || choice.is_changed && (all_fit || fitting > 0);
        // A preset that has lost a variable fits no worse for that than its unchanged sibling.
        let lost = old.variables.keys().filter(|name| !choice.today.variables.contains_key(*name));
        let weight = fitting + lost.count();
        is_likely.then_some(((is_here, all_fit, weight, choice.is_changed), choice))
    };
    let (_, best) = today.into_iter().filter_map(rank).max_by_key(|(rank, _)| *rank)?;
    (best.is_changed || !best.today.environment.is_empty()).then_some(best)
}

/// Each preset file with its content, following includes.
fn load(source: &Path, read: &dyn Fn(&Path) -> String) -> Vec<(PathBuf, Value)> {
    let mut paths = vec![source.join("CMakePresets.json"), source.join("CMakeUserPresets.json")];
    let mut files = Vec::new();
    while let Some(path) = paths.get(files.len()).filter(|_| files.len() < MOST_FILES).cloned() {
        let json: Value = serde_json::from_str(&read(&path)).unwrap_or_default();
        let dir = path.parent().unwrap_or(source);
        for include in strings(&json["include"]) {
            let include =
                include.replace("${sourceDir}", &text::of(source)).replace("${fileDir}", ".");
            let include = rocsift_inventory::absolute(dir, text::to_path(&include));
            if !paths.contains(&include) {
                paths.push(include);
            }
        }
        files.push((path, json));
    }
    files
}

/// The presets that a user can ask for, by name.
fn presets(source: &Path, read: &dyn Fn(&Path) -> String) -> BTreeMap<String, Preset> {
    let files = load(source, read);
    let listed = files.iter().filter_map(|(_, json)| json["configurePresets"].as_array()).flatten();
    let all: BTreeMap<&str, &Value> =
        listed.filter_map(|json| Some((json["name"].as_str()?, json))).collect();
    let visible = all.iter().filter(|(_, json)| json["hidden"] != true);
    visible.map(|(name, _)| ((*name).to_owned(), resolve(name, &all, source))).collect()
}

fn resolve(name: &str, all: &BTreeMap<&str, &Value>, source: &Path) -> Preset {
    let text = |value: &Value| {
        let text = match value.get("value").unwrap_or(value) {
            Value::Bool(truth) => truth.to_string().to_uppercase(),
            other => other.as_str()?.to_owned(),
        };
        let macros = [
            ("${sourceDir}", text::of(source)),
            ("${sourceParentDir}", text::of(source.parent().unwrap_or(source))),
            ("${sourceDirName}", disk::name_of(source)),
            ("${presetName}", name.to_owned()),
        ];
        Some(macros.iter().fold(text, |text, (name, value)| text.replace(name, value)))
    };
    let mut preset = Preset::default();
    let (mut pending, mut seen) = (vec![name], FxHashSet::default());
    // The preset itself wins, then its parents from first to last.
    while let Some(next) = pending.pop() {
        let Some(json) = all.get(next).filter(|_| seen.insert(next)) else { continue };
        preset.binary_dir = preset.binary_dir.or_else(|| text(&json["binaryDir"]));
        for (field, variable) in
            [("toolchainFile", "CMAKE_TOOLCHAIN_FILE"), ("installDir", "CMAKE_INSTALL_PREFIX")]
        {
            if let Some(value) = text(&json[field]) {
                preset.variables.entry(variable.into()).or_insert(Some(value));
            }
        }
        for (field, map) in
            [("cacheVariables", &mut preset.variables), ("environment", &mut preset.environment)]
        {
            for (name, value) in json[field].as_object().into_iter().flatten() {
                map.entry(name.clone()).or_insert_with(|| text(value));
            }
        }
        pending.extend(strings(&json["inherits"]).into_iter().rev());
    }
    preset
}

/// A string, or the strings of a list.
fn strings(json: &Value) -> Vec<&str> {
    json.as_array()
        .map_or(std::slice::from_ref(json), Vec::as_slice)
        .iter()
        .filter_map(Value::as_str)
        .collect()
}
