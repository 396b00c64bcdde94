//! What each compiled output does when it runs, gathered from its sources and its libraries.

use std::path::Path;

use indexmap::IndexSet;
use petgraph::graph::NodeIndex;
use rocsift_inventory::Use;
use rocsift_references::{Reader, Source, is_fortran, is_translation_unit};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::graph::{BuildGraph, Code, Feed, StepKind};
use crate::model::role::Role;

impl BuildGraph {
    /// What the compiled code of each file does when it runs.
    pub(crate) fn read_sources(&self, reader: &mut Reader, files: &[&Path]) -> Vec<Source> {
        reader.sources(files, self.cache_dir.as_deref(), |file| self.scan.dead_lines(file))
    }
}

/// Gives each step that makes code a group in the reader's inventory.
pub(crate) fn read(graph: &BuildGraph, reader: &mut Reader) -> Code {
    let wiring = &graph.wiring;
    let with_units: FxHashSet<_> = graph.unit_steps.iter().copied().collect();
    let steps: Vec<_> =
        wiring.steps().filter(|it| with_units.contains(it) || makes_code(graph, *it)).collect();
    let unscanned = steps.iter().filter(|step| !with_units.contains(step));
    let unscanned =
        unscanned.flat_map(|&step| unscanned_sources(graph, step).map(move |it| (step, it)));
    let unscanned: Vec<_> = unscanned.collect();

    let mut files: Vec<_> = graph.scan.all_files().chain(unscanned.iter().map(|it| it.1)).collect();
    files.sort_unstable_by_key(|file| file.as_os_str());
    files.dedup_by_key(|file| file.as_os_str());
    let mut sources = graph.read_sources(reader, &files);
    add_templates(graph, reader, &files, &mut sources);
    let is_telling = |(_, it): &(_, Source)| it.group.is_some() || it.includes_framework;
    let sources: FxHashMap<_, _> =
        files.iter().map(|it| it.as_os_str()).zip(sources).filter(is_telling).collect();

    let mut code = Code::default();
    for &step in &steps {
        let label = wiring.path(step).display().to_string();
        code.by_step.insert(step, reader.inventory.add_group(label, Vec::new()));
    }
    let source = |file: &Path| sources.get(file.as_os_str()).copied();
    let scanned = graph.unit_steps.iter().zip(graph.scan.pick_files(source));
    let scanned = scanned.flat_map(|(&step, own)| own.into_iter().map(move |it| (step, it)));
    let others = unscanned.iter().filter_map(|&(step, file)| Some((step, source(file)?)));
    for (step, source) in scanned.chain(others) {
        reader.inventory.group_mut(code.by_step[&step]).uses.extend(source.group.map(Use::Group));
        code.with_framework.extend(source.includes_framework.then_some(step));
    }
    for &step in &steps {
        let parts = graph.linked_steps(step).filter_map(|part| code.by_step.get(&part));
        reader.inventory.group_mut(code.by_step[&step]).uses.extend(parts.copied().map(Use::Group));
    }
    code
}

/// Whether it compiles or links, or is a custom command that does so or that copies the result.
fn makes_code(graph: &BuildGraph, step: NodeIndex) -> bool {
    let wiring = &graph.wiring;
    let is_code = |file| {
        matches!(
            wiring.role(file),
            Some(Role::Object | Role::Archive | Role::SharedLibrary | Role::Executable)
        )
    };
    let is_made_of = |(input, feed): (NodeIndex, Feed)| {
        let is_copied = || {
            wiring.fed(step).any(|it| wiring.path(it).file_name() == wiring.path(input).file_name())
        };
        feed != Feed::RunTime
            && (wiring.role(input) == Some(Role::Object) || is_code(input) && is_copied())
    };
    wiring.kind(step) != Some(StepKind::Generate)
        || wiring.fed(step).any(is_code)
        || wiring.feeders(step).any(is_made_of)
}

/// The sources of a step whose compiler the include scan does not know, as Fortran's.
fn unscanned_sources(graph: &BuildGraph, step: NodeIndex) -> impl Iterator<Item = &Path> {
    let wiring = &graph.wiring;
    let inputs = wiring.feeders(step).filter(|&(file, feed)| {
        feed == Feed::Recorded || feed != Feed::RunTime && is_translation_unit(wiring.path(file))
    });
    inputs.map(|(file, _)| {
        // CMake preprocesses Fortran in a step of its own.
        let mut before = wiring.feeders(file).flat_map(|(writer, _)| wiring.feeders(writer));
        wiring.path(before.find(|it| is_fortran(wiring.path(it.0))).map_or(file, |it| it.0))
    })
}

/// A source that is not generated yet is judged by the texts that it will be made from.
fn add_templates(graph: &BuildGraph, reader: &mut Reader, files: &[&Path], sources: &mut [Source]) {
    let wiring = &graph.wiring;
    let position =
        |file| files.binary_search_by_key(&wiring.path(file).as_os_str(), |it| it.as_os_str()).ok();
    let made_from = |file| {
        let inputs = wiring.feeders(file).flat_map(|(writer, _)| wiring.feeders(writer));
        inputs
            .filter(|&(it, feed)| feed != Feed::RunTime && wiring.role(it).is_none())
            .map(|it| it.0)
    };
    let pending = Vec::from_iter(graph.pending.iter().filter_map(|&it| Some((it, position(it)?))));
    let texts: IndexSet<_> = pending.iter().flat_map(|it| made_from(it.0)).collect();
    let paths: Vec<_> = texts.iter().map(|&text| wiring.path(text)).collect();
    let groups = reader.templates(&paths, graph.cache_dir.as_deref());
    for (file, at) in pending {
        let groups = made_from(file).filter_map(|text| groups[texts.get_index_of(&text)?]);
        let uses: Vec<_> = groups.chain(sources[at].group).map(Use::Group).collect();
        let label = files[at].display().to_string();
        sources[at].group = (!uses.is_empty()).then(|| reader.inventory.add_group(label, uses));
    }
}
