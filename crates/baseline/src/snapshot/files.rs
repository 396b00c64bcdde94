//! The contents of the files that the configure step wrote.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rocsift_syntax::{secret, text};
use serde::{Deserialize, Serialize};

use super::compare::{DifferenceKind, FileChange};
use super::detail::describe;
use super::place::Place;
use super::written::Found;
use crate::disk;

/// Texts are kept only to word a difference, so the large ones are left out.
const MOST_TEXT_EACH: usize = 64 << 10;
const MOST_TEXT_IN_ALL: usize = 4 << 20;

/// By portable name.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Files(BTreeMap<String, Content>);

#[derive(Debug, Serialize, Deserialize)]
struct Content {
    /// With any commit id left in it.
    name: String,
    digest: String,
    executable: bool,
    packaging: bool,
    text: Option<String>,
    /// Whether the CMake code holds its name.
    #[serde(default)]
    is_named: bool,
    /// Whether nothing shows that today's CMake code wants it.
    #[serde(skip)]
    may_be_left: bool,
}

impl Files {
    pub(super) fn capture(found: &Found, place: &Place) -> Self {
        let mut budget = MOST_TEXT_IN_ALL;
        let entry = |path: &PathBuf| {
            let mut content = Content::read(path, place).ok()?;
            content.text.take_if(|text| text.len() > budget.min(MOST_TEXT_EACH));
            content.is_named = found.named.contains(path);
            content.may_be_left = !content.is_named && found.untouched.contains(path);
            budget -= content.text.as_ref().map_or(0, String::len);
            Some((place.mask(&content.name), content))
        };
        Self(found.files.iter().filter_map(entry).collect())
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &String> {
        self.0.values().map(|content| &content.name)
    }

    pub(super) fn conceal(&mut self) {
        for text in self.0.values_mut().filter_map(|content| content.text.as_mut()) {
            *text = text.lines().map(secret::conceal_line).collect::<Vec<_>>().join("\n");
        }
    }

    /// Those of the `written` files that the tree at `place` holds as this build wrote them, and
    /// `today`'s does not, each with whether that writes something else there.
    pub(crate) fn leftovers(
        &self,
        written: &BTreeSet<String>,
        today: Option<&Self>,
        place: &Place,
    ) -> Vec<(PathBuf, bool)> {
        let leftover = |(key, old): (&String, &Content)| {
            let (new, path) = (today.and_then(|it| it.0.get(key)), place.path(&old.name));
            let is_left = new.is_none_or(|new| new.digest != old.digest)
                && Content::read(&path, place).is_ok_and(|now| now.digest == old.digest);
            is_left.then_some((path, new.is_some()))
        };
        self.0.iter().filter(|(_, old)| written.contains(&old.name)).filter_map(leftover).collect()
    }

    pub(super) fn compare(&self, today: &Self, place: &Place) -> Vec<FileChange> {
        let new = today.0.iter().filter(|(key, _)| !self.0.contains_key(*key));
        let new = new.map(|(_, content)| {
            content.change(DifferenceKind::New, "the file is new".into(), place)
        });
        let others = self.0.iter().filter_map(|(key, old)| {
            // Today's list leaves out what was touched after the configure step.
            let on_disk = (!today.0.contains_key(key)).then(|| Content::unlisted(&old.name, place));
            let now = today.0.get(key).or(on_disk.as_ref().and_then(Option::as_ref));
            match now.filter(|now| !(old.is_named && now.may_be_left)) {
                Some(now) => Some(now.change(DifferenceKind::Changed, old.difference(now)?, place)),
                None => Some(old.change(
                    DifferenceKind::Removed,
                    "the file is no longer written".into(),
                    place,
                )),
            }
        });
        new.chain(others).collect()
    }
}

impl Content {
    fn read(path: &Path, place: &Place) -> io::Result<Self> {
        let metadata = fs::symlink_metadata(path)?;
        let text = if metadata.is_symlink() {
            Some(format!("-> {}", text::of(fs::read_link(path)?)))
        } else if !metadata.is_file() {
            return Err(io::ErrorKind::NotFound.into());
        } else {
            (metadata.len() <= disk::LIMIT)
                .then(|| rocsift_sys::read(path))
                .transpose()?
                .map(|bytes| text::decode(&bytes))
        };
        let text = text.map(|text| place.portable(&text));
        let digest = match &text {
            Some(text) => disk::digest(text),
            None => blake3::Hasher::new().update_reader(File::open(path)?)?.finalize().to_string(),
        };
        Ok(Self {
            name: place.name(path),
            digest,
            executable: metadata.permissions().mode() & 0o100 != 0,
            packaging: is_packaging(&disk::name_of(path), text.as_deref().unwrap_or_default()),
            text: text.filter(|text| !text.contains('\0')),
            is_named: false,
            may_be_left: false,
        })
    }

    /// A file that a tree holds, and that its snapshot does not list.
    fn unlisted(name: &str, place: &Place) -> Option<Self> {
        let (path, manifest) = (place.path(name), place.build().join("build.ninja"));
        let may_be_left = rocsift_sys::last_change(&path) < rocsift_sys::modified(&manifest);
        Some(Self { text: None, may_be_left, ..Self::read(&path, place).ok()? })
    }

    fn difference(&self, now: &Self) -> Option<String> {
        if self.digest == now.digest {
            return (self.executable != now.executable).then(|| "its permissions changed".into());
        }
        let lines =
            [&self.text, &now.text].map(|text| Some(text.as_ref()?.lines().collect::<Vec<_>>()));
        Some(match lines {
            [Some(old), Some(new)] if old != new => describe(&old, &new),
            _ => "its content changed".into(),
        })
    }

    fn change(&self, change: DifferenceKind, detail: String, place: &Place) -> FileChange {
        FileChange { path: place.path(&self.name), change, packaging: self.packaging, detail }
    }
}

fn is_packaging(name: &str, text: &str) -> bool {
    const ENDINGS: [&str; 5] =
        [".pc", "Config.cmake", "-config.cmake", "ConfigVersion.cmake", "-config-version.cmake"];
    let is_export = text.starts_with("# Generated by CMake")
        || text.contains("# Generated CMake target import file");
    ENDINGS.iter().any(|ending| name.ends_with(ending)) || name.ends_with(".cmake") && is_export
}
