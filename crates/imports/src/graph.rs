//! The graph of all files that have been asked about, and its copy in an [`Inventory`].

use std::path::{Path, PathBuf};

use rocsift_inventory::{GroupId, Inventory, Use};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::link::{Edges, Linker, Node, Target};

/// A position in [`Graph::vertices`].
pub(crate) type Id = usize;

pub(crate) struct Vertex {
    pub node: Node,
    /// Each with whether it is more than a guess.
    pub leaves: Vec<(Use, bool)>,
    successors: Vec<(Id, bool)>,
    group: Option<GroupId>,
}

#[derive(Default)]
pub(crate) struct Graph {
    pub vertices: Vec<Vertex>,
    /// What running each script uses.
    pub scripts: FxHashMap<PathBuf, Use>,
    ids: FxHashMap<Node, Id>,
    /// How many of the vertices have their edges.
    linked: usize,
}

impl Graph {
    /// Adds nodes and all that they lead to, reading each level's files in parallel.
    pub(crate) fn add(&mut self, linker: &mut Linker, nodes: Vec<Node>) -> Vec<Id> {
        let ids = nodes.into_iter().map(|node| self.intern(node)).collect();
        while self.linked < self.vertices.len() {
            let level = self.linked..self.vertices.len();
            self.linked = level.end;
            linker.preload(self.vertices[level.clone()].iter().map(|vertex| &vertex.node));
            for id in level {
                for (target, certain) in linker.edges(&self.vertices[id].node).0 {
                    match target {
                        Target::Leaf(used) => self.vertices[id].leaves.push((used, certain)),
                        Target::Node(node) => {
                            let successor = self.intern(node);
                            self.vertices[id].successors.push((successor, certain));
                        }
                    }
                }
            }
        }
        ids
    }

    fn intern(&mut self, node: Node) -> Id {
        *self.ids.entry(node).or_insert_with_key(|node| {
            let (leaves, successors) = Default::default();
            self.vertices.push(Vertex { node: node.clone(), leaves, successors, group: None });
            self.vertices.len() - 1
        })
    }

    /// All that these vertices lead to, themselves included.
    pub(crate) fn closure(&self, starts: &[Id], with_guesses: bool) -> Vec<Id> {
        let mut seen: FxHashSet<Id> = starts.iter().copied().collect();
        let mut order = starts.to_vec();
        let mut next = 0;
        while let Some(&id) = order.get(next) {
            let successors = self.vertices[id].successors.iter();
            let followed = successors.filter(|&&(_, certain)| certain || with_guesses);
            order.extend(followed.map(|&(id, _)| id).filter(|&id| seen.insert(id)));
            next += 1;
        }
        order
    }

    /// One use for all of these edges: a group, unless they are a single node.
    pub(crate) fn export(
        &mut self,
        linker: &mut Linker,
        inventory: &mut Inventory,
        label: &str,
        edges: Edges,
    ) -> Use {
        let mut uses = Vec::new();
        for (target, certain) in edges.0 {
            let used = match target {
                Target::Leaf(used) => used,
                Target::Node(node) => {
                    let id = self.add(linker, vec![node])[0];
                    Use::Group(self.group(linker, inventory, id))
                }
            };
            uses.push(hedge(used, certain));
        }
        match uses.as_slice() {
            [only] => only.clone(),
            _ => Use::Group(inventory.add_group(label, uses)),
        }
    }

    fn group(&mut self, linker: &mut Linker, inventory: &mut Inventory, start: Id) -> GroupId {
        let mut empty = Vec::new();
        let first = self.open_group(inventory, start, &mut empty);
        while let Some((id, group)) = empty.pop() {
            let mut uses = Vec::new();
            for (successor, certain) in self.vertices[id].successors.clone() {
                let used = Use::Group(self.open_group(inventory, successor, &mut empty));
                uses.push(hedge(used, certain));
            }
            let Vertex { node, leaves, .. } = &self.vertices[id];
            // A lookup that succeeded is explained better by the module's own group.
            let is_found = |path: &Path| self.leads_to_file(id, path);
            let leaves =
                leaves.iter().filter(|(used, _)| !matches!(used, Use::Path(p) if is_found(p)));
            uses.splice(0..0, leaves.map(|(used, certain)| hedge(used.clone(), *certain)));
            inventory.group_mut(group).uses = uses;
            if let Node::File(path, language) = node
                && let Some(problem) = &linker.facts(path, *language).problem
            {
                let path = path.display();
                inventory.warnings.push(format!("{path} may import any module, since {problem}"));
            }
        }
        first
    }

    fn leads_to_file(&self, from: Id, path: &Path) -> bool {
        let file = self.ids.get(&Node::File(path.to_owned(), crate::scan::Language::Python));
        file.is_some_and(|&id| id != from && self.vertices[from].successors.contains(&(id, true)))
    }

    fn open_group(
        &mut self,
        inventory: &mut Inventory,
        id: Id,
        empty: &mut Vec<(Id, GroupId)>,
    ) -> GroupId {
        let vertex = &mut self.vertices[id];
        *vertex.group.get_or_insert_with(|| {
            let group = inventory.add_group(label(&vertex.node), Vec::new());
            empty.push((id, group));
            group
        })
    }
}

fn hedge(used: Use, certain: bool) -> Use {
    if certain { used } else { Use::Maybe(Box::new(used)) }
}

fn label(node: &Node) -> String {
    match node {
        Node::File(path, _) => path.display().to_string(),
        Node::Matches(matches) => matches.folder.join(&matches.glob).display().to_string(),
        Node::Lookup(name) => format!("import {name}"),
        Node::AnyModule => "an import of an unknown name".to_owned(),
    }
}
