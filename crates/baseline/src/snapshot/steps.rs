//! The manifest's steps, with each word and each list of words stored once.

use std::collections::BTreeSet;
use std::hash::Hash;
use std::path::Path;

use indexmap::IndexSet;
use rocsift_depgraph::copies_in;
use rocsift_ninja::{Edge, Manifest, NodeId};
use rocsift_syntax::{secret, text};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::compare::{DifferenceKind, StepChange};
use super::detail::{describe, needs_folder};
use super::place::{HASH, Place};
use super::reach::Reach;
use crate::disk;
use crate::error::Error;

type WordId = u32;
type ListId = u32;
/// Numbers its items in the order in which they come.
type Table<T> = IndexSet<T, FxBuildHasher>;

/// Steps share lists and lists share words, so a small file could name terabytes of outputs.
const MOST_OUTPUT_BYTES: usize = 1 << 30;
/// About what an output costs in a difference, besides its name.
const BYTES_PER_OUTPUT: usize = 256;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Steps {
    words: Vec<String>,
    lists: Vec<Vec<WordId>>,
    steps: Vec<Step>,
    /// The source and the destination of what commands copy or link into the build tree.
    #[serde(default)]
    copies: BTreeSet<(String, String)>,
    /// What some compile waits for, which no step lists.
    #[serde(default)]
    awaited: BTreeSet<String>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Step {
    /// The first output's portable name, by which the other build's step is found.
    key: WordId,
    /// The outputs, with any commit id left in their names.
    outputs: ListId,
    /// With the response file's content. A phony step has none.
    command: Option<ListId>,
    inputs: ListId,
    /// The order-only inputs that may be used at run time.
    after: ListId,
    /// A digest of all that those stand for.
    reach: u64,
}

impl Step {
    fn needs(&self) -> [ListId; 2] {
        [self.inputs, self.after]
    }
}

impl Steps {
    pub(super) fn capture(manifest: &Manifest, place: &Place) -> Result<Self, Error> {
        let mut recorder = Recorder {
            manifest,
            place,
            reach: Reach::new(manifest, place),
            words: Table::default(),
            lists: Table::default(),
            nodes: vec![None; manifest.node_count()],
            copies: BTreeSet::new(),
        };
        let edges = manifest.edges().filter(|&edge| !is_bookkeeping(manifest, edge));
        let steps = edges.map(|edge| recorder.step(edge)).collect::<Result<_, _>>()?;
        let orders = manifest.edges().filter(|edge| orders_compiles(manifest, edge.outputs()[0]));
        let awaited = orders.flat_map(|edge| edge.order_only_inputs()).copied();
        let awaited = FxHashSet::from_iter(awaited.filter(|&it| !orders_compiles(manifest, it)));
        Ok(Self {
            awaited: awaited.into_iter().map(|node| place.name(manifest.path(node))).collect(),
            words: Vec::from_iter(recorder.words),
            lists: Vec::from_iter(recorder.lists),
            steps,
            copies: recorder.copies,
        })
    }

    /// Whether every id leads somewhere and the outputs fit in memory, which a file from outside
    /// must show before it is used.
    pub(super) fn is_sound(&self) -> bool {
        let mut words = self.lists.iter().flatten().chain(self.steps.iter().map(|step| &step.key));
        let mut lists = self.steps.iter().flat_map(|step| {
            [step.outputs, step.inputs, step.after].into_iter().chain(step.command)
        });
        words.all(|&id| (id as usize) < self.words.len())
            && lists.all(|id| (id as usize) < self.lists.len())
            && self.has_few_outputs()
    }

    fn has_few_outputs(&self) -> bool {
        let mut outputs = self.steps.iter().flat_map(|step| &self.lists[step.outputs as usize]);
        let spend = |left: usize, &id| left.checked_sub(self.word(id).len() + BYTES_PER_OUTPUT);
        outputs.try_fold(MOST_OUTPUT_BYTES, spend).is_some()
    }

    /// Conceals the words of commands. The same word may be an output's name, which must stay.
    pub(super) fn conceal(&mut self) {
        let (words, lists) = (std::mem::take(&mut self.words), std::mem::take(&mut self.lists));
        let (mut new_words, mut new_lists) = (Table::default(), Table::default());
        let (mut word_ids, mut list_ids) = (FxHashMap::default(), FxHashMap::default());
        let mut word = |id: WordId, is_command: bool| {
            *word_ids.entry((id, is_command)).or_insert_with(|| {
                let word = words[id as usize].as_str();
                let word = if is_command { secret::conceal(word) } else { word.into() };
                intern(&mut new_words, word.into_owned())
            })
        };
        for step in &mut self.steps {
            step.key = word(step.key, false);
            let plain =
                [&mut step.outputs, &mut step.inputs, &mut step.after].map(|id| (id, false));
            for (id, is_command) in
                plain.into_iter().chain(step.command.as_mut().map(|id| (id, true)))
            {
                *id = *list_ids.entry((*id, is_command)).or_insert_with(|| {
                    let list = lists[*id as usize].iter().map(|&id| word(id, is_command));
                    intern(&mut new_lists, list.collect::<Vec<_>>())
                });
            }
        }
        (self.words, self.lists) = (Vec::from_iter(new_words), Vec::from_iter(new_lists));
    }

    /// The GPU targets that the commands name.
    pub(super) fn gpu_targets(&self) -> BTreeSet<&str> {
        let options = self.words.iter().filter(|word| word.starts_with('-') && word.contains('='));
        let options =
            options.filter(|word| ["arch", "target", "code"].iter().any(|it| word.contains(it)));
        let values = options.flat_map(|word| word.split(['=', ',', '[', ']', '"']).skip(1));
        values
            .filter(|it| ["gfx", "sm_", "compute_"].iter().any(|start| it.starts_with(start)))
            .collect()
    }

    /// `gone` are the folders that only the base's configure step makes.
    pub(super) fn compare(&self, today: &Self, place: &Place, gone: &[String]) -> Vec<StepChange> {
        let mut old = self.by_key();
        let mut comparison = Comparison { base: self, today, gone, known: FxHashMap::default() };
        let mut changes = Vec::new();
        let mut note = |steps: &Self, step: &Step, change, detail: &str| {
            changes.extend(steps.list(step.outputs).into_iter().map(|name| StepChange {
                output: place.path(name),
                change,
                phony: step.command.is_none(),
                detail: detail.to_owned(),
            }));
        };
        for step in &today.steps {
            match old.remove(today.word(step.key)).map(|before| comparison.steps(before, step)) {
                None => note(today, step, DifferenceKind::New, "the step is new"),
                Some(Some(detail)) => note(today, step, DifferenceKind::Changed, &detail),
                Some(None) => {}
            }
        }
        for step in old.into_values() {
            note(self, step, DifferenceKind::Removed, "the step was removed");
        }
        changes
    }

    /// The names that a step needed or waited for, and that it no longer does `today`.
    pub(super) fn dropped_needs<'s>(&'s self, today: &Self) -> BTreeSet<&'s str> {
        let now = today.by_key();
        let awaited = self.awaited.iter().filter(|it| !today.awaited.contains(*it));
        let (mut dropped, mut seen) =
            (BTreeSet::from_iter(awaited.map(String::as_str)), FxHashSet::default());
        for step in &self.steps {
            let (old, new) = (step.needs(), now.get(self.word(step.key)).map(|it| it.needs()));
            if seen.insert((old, new)) {
                let kept = new.iter().flatten().flat_map(|&list| today.list(list));
                let kept: FxHashSet<_> = kept.collect();
                let needed = old.into_iter().flat_map(|list| self.list(list));
                dropped.extend(needed.filter(|name| !kept.contains(name)));
            }
        }
        dropped
    }

    /// The outputs of the steps whose command has lost a word `today`.
    pub(super) fn dropped_commands<'s>(&'s self, today: &'s Self) -> impl Iterator<Item = &'s str> {
        let now = today.by_key();
        let changed = self.steps.iter().filter(move |step| {
            let new = now.get(self.word(step.key)).and_then(|it| it.command);
            step.command.zip(new).is_some_and(|(old, new)| {
                let (old, new) = (self.list(old), today.list(new));
                old != new && !FxHashSet::from_iter(old).is_subset(&FxHashSet::from_iter(new))
            })
        });
        changed.flat_map(|step| self.list(step.outputs))
    }

    /// The source and the destination of each copy or link that is not made `today`.
    pub(super) fn dropped_copies(&self, today: &Self) -> impl Iterator<Item = &(String, String)> {
        self.copies.iter().filter(|copy| !today.copies.contains(copy))
    }

    fn by_key(&self) -> FxHashMap<&str, &Step> {
        self.steps.iter().map(|step| (self.word(step.key), step)).collect()
    }

    fn word(&self, id: WordId) -> &str {
        &self.words[id as usize]
    }

    fn list(&self, id: ListId) -> Vec<&str> {
        self.lists[id as usize].iter().map(|&word| self.word(word)).collect()
    }
}

/// Compares each pair of lists once, however many steps share it.
struct Comparison<'a> {
    base: &'a Steps,
    today: &'a Steps,
    gone: &'a [String],
    known: FxHashMap<(ListId, ListId), Option<String>>,
}

impl Comparison<'_> {
    fn steps(&mut self, old: &Step, new: &Step) -> Option<String> {
        let command = match (old.command, new.command) {
            (Some(old), Some(new)) => {
                let (old, new) = (self.base.list(old), self.today.list(new));
                let changed = (old != new).then(|| describe(&old, &new));
                changed.or_else(|| needs_folder(new.into_iter(), self.gone))
            }
            (None, None) => None,
            (None, Some(_)) => Some("the step gained a command".into()),
            (Some(_), None) => Some("the step lost its command".into()),
        };
        command
            .or_else(|| Some(format!("among its inputs, {}", self.sets(old.inputs, new.inputs)?)))
            .or_else(|| {
                Some(format!("among its dependencies, {}", self.sets(old.after, new.after)?))
            })
            .or_else(|| {
                (old.reach != new.reach)
                    .then(|| "a target that it depends on has other members".into())
            })
    }

    fn sets(&mut self, old: ListId, new: ListId) -> Option<&String> {
        let difference = || {
            let mut lists = [self.base.list(old), self.today.list(new)];
            if lists[0] != lists[1] {
                lists.iter_mut().for_each(|list| list.sort_unstable());
            }
            (lists[0] != lists[1]).then(|| describe(&lists[0], &lists[1]))
        };
        self.known.entry((old, new)).or_insert_with(difference).as_ref()
    }
}

struct Recorder<'a> {
    manifest: &'a Manifest,
    place: &'a Place,
    reach: Reach<'a>,
    words: Table<String>,
    lists: Table<Vec<WordId>>,
    /// Each node's word once it is known; `Some(None)` for a node that is never an input.
    nodes: Vec<Option<Option<WordId>>>,
    copies: BTreeSet<(String, String)>,
}

impl Recorder<'_> {
    fn step(&mut self, edge: Edge<'_>) -> Result<Step, Error> {
        let names: Vec<String> =
            edge.outputs().iter().map(|&node| self.place.name(self.manifest.path(node))).collect();
        let key = self.word(&self.place.mask(names.first().map_or("", String::as_str)));
        let place = self.place;
        let outputs = names
            .iter()
            .filter(|name| !place.mask(name).contains(HASH))
            .map(|name| self.word(name))
            .collect();
        let mut inputs = [edge.explicit_inputs(), edge.implicit_inputs()].concat();
        let mut after = Vec::new();
        if edge.is_phony() {
            inputs.extend(edge.order_only_inputs());
        } else if !is_compile(edge) {
            after.extend(
                edge.order_only_inputs().iter().filter(|&&node| self.reach.of(node).is_some()),
            );
        }
        Ok(Step {
            key,
            outputs: self.list(outputs),
            command: if edge.is_phony() { None } else { Some(self.command(edge)?) },
            inputs: self.node_list(&inputs),
            after: self.node_list(&after),
            reach: self.reach.of_all(&after).unwrap_or_default(),
        })
    }

    fn command(&mut self, edge: Edge<'_>) -> Result<ListId, Error> {
        let mut text = text::of(edge.command()?);
        if let Some((_, content)) = edge.rspfile()? {
            text = format!("{text} {}", text::of(content));
        }
        let (place, build_dir) = (self.place, self.manifest.build_dir());
        let text = inline_script(text, build_dir);
        if !is_compile(edge) {
            let copies = copies_in(&text::encode(&text), build_dir).into_iter();
            let inside = copies.filter(|(_, copy)| copy.starts_with(build_dir));
            self.copies
                .extend(inside.map(|(source, copy)| (place.name(&source), place.name(&copy))));
        }
        let text = place.portable(&text);
        let words =
            split(&text).into_iter().map(|word| self.word(&unquote_location(word))).collect();
        Ok(self.list(words))
    }

    fn node_list(&mut self, nodes: &[NodeId]) -> ListId {
        let words = nodes.iter().filter_map(|&node| self.node(node)).collect();
        self.list(words)
    }

    fn node(&mut self, node: NodeId) -> Option<WordId> {
        if self.nodes[node.index()].is_none() {
            let path = self.manifest.path(node);
            let word =
                (!is_in_git_dir(path)).then(|| self.word(&self.place.mask(&self.place.name(path))));
            self.nodes[node.index()] = Some(word);
        }
        self.nodes[node.index()].flatten()
    }

    fn word(&mut self, word: &str) -> WordId {
        let known = self.words.get_index_of(word);
        known.map_or_else(|| intern(&mut self.words, word.to_owned()), |id| id as WordId)
    }

    fn list(&mut self, list: Vec<WordId>) -> ListId {
        intern(&mut self.lists, list)
    }
}

fn intern<T: Eq + Hash>(table: &mut Table<T>, item: T) -> u32 {
    table.insert_full(item).0 as u32
}

pub(super) fn is_in_git_dir(path: &Path) -> bool {
    path.iter().any(|part| part == ".git")
}

fn is_compile(edge: Edge<'_>) -> bool {
    ["_COMPILER", "_SCAN__", "_DYNDEP__", "_PREPROCESS"]
        .iter()
        .any(|kind| edge.rule().contains(kind))
}

/// Whether this is the phony target for which all compiles of a CMake target wait.
fn orders_compiles(manifest: &Manifest, node: NodeId) -> bool {
    disk::name_of(manifest.path(node)).starts_with("cmake_object_order_depends_target_")
}

/// Whether the step serves the generator itself: regeneration, `edit_cache`, ordering and the like.
fn is_bookkeeping(manifest: &Manifest, edge: Edge<'_>) -> bool {
    let name = |nodes: &[NodeId]| {
        nodes.first().map(|&node| disk::name_of(manifest.path(node))).unwrap_or_default()
    };
    let output = name(edge.outputs());
    if edge.is_phony() {
        let is_empty = [edge.explicit_inputs(), edge.implicit_inputs(), edge.order_only_inputs()]
            .map(<[_]>::is_empty);
        return is_empty == [true; 3]
            || orders_compiles(manifest, edge.outputs()[0])
            || name(edge.explicit_inputs()).ends_with(".util");
    }
    ["RERUN_CMAKE", "VERIFY_GLOBS", "REGENERATE_BUILD", "CLEAN", "CLEAN_ADDITIONAL", "HELP"]
        .contains(&edge.rule())
        || output.ends_with(".util")
        || output.starts_with("meson-internal__")
}

/// CMake moves a very long command to a script, and passes it a hash that depends on the location.
fn inline_script(command: String, build_dir: &Path) -> String {
    let Some((script, hash)) =
        command.strip_prefix("/bin/sh ").and_then(|rest| rest.rsplit_once(' '))
    else {
        return command;
    };
    if script.contains("CMakeFiles/") && hash.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return rocsift_sys::read(&build_dir.join(text::to_path(script)))
            .map_or(command, |text| text::decode(&text));
    }
    command
}

/// Splits a command at the spaces that the shell splits it at, keeping the quotes.
fn split(command: &str) -> Vec<&str> {
    let (mut quote, mut escaped) = (None, false);
    let is_break = |c: char| {
        let was_escaped = escaped;
        escaped = !was_escaped && c == '\\' && quote != Some('\'');
        match c {
            _ if was_escaped => {}
            '"' | '\'' if quote.is_none() => quote = Some(c),
            _ if quote == Some(c) => quote = None,
            _ => return c == ' ' && quote.is_none(),
        }
        false
    };
    command.split(is_break).filter(|word| !word.is_empty()).collect()
}

/// Drops the quotes that only a space in the tree's location called for.
fn unquote_location(word: &str) -> std::borrow::Cow<'_, str> {
    let is_plain = |c: char| c.is_alphanumeric() || "\"'{}/._-+=,:".contains(c);
    let is_quoted_path = word.contains('"') != word.contains('\'')
        && word.contains('{')
        && word.chars().all(is_plain);
    if is_quoted_path { word.replace(['"', '\''], "").into() } else { word.into() }
}
