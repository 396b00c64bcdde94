//! Digests of the files that an order-only input stands for, seen through phony targets.

use std::path::Path;

use rocsift_ninja::{Manifest, NodeId};
use rocsift_syntax::kinds::is_c_family;

use super::place::Place;
use super::steps::is_in_git_dir;

pub(super) struct Reach<'a> {
    manifest: &'a Manifest,
    place: &'a Place,
    /// For each node that has been entered, its digest if it stands for anything.
    digests: Vec<Option<Option<u64>>>,
}

impl<'a> Reach<'a> {
    pub(super) fn new(manifest: &'a Manifest, place: &'a Place) -> Self {
        Self { manifest, place, digests: vec![None; manifest.node_count()] }
    }

    /// `None` if the node stands for nothing that a program could use at run time.
    pub(super) fn of(&mut self, root: NodeId) -> Option<u64> {
        if let Some(digest) = self.digests[root.index()] {
            return digest;
        }
        let mut stack = vec![(root, false)];
        while let Some((node, is_leaving)) = stack.pop() {
            if is_leaving {
                let members = self.members(node).unwrap_or_default();
                self.digests[node.index()] = Some(self.of_all(&members));
            } else if self.digests[node.index()].is_none() {
                // Marking it now ends a cycle.
                self.digests[node.index()] = Some(None);
                match self.members(node) {
                    Some(members) => {
                        stack.push((node, true));
                        stack.extend(members.into_iter().map(|member| (member, false)));
                    }
                    None => {
                        self.digests[node.index()] = Some(self.of_file(self.manifest.path(node)))
                    }
                }
            }
        }
        self.digests[root.index()].flatten()
    }

    pub(super) fn of_all(&mut self, nodes: &[NodeId]) -> Option<u64> {
        let mut digests: Vec<u64> = nodes.iter().filter_map(|&node| self.of(node)).collect();
        digests.sort_unstable();
        digests.dedup();
        match digests[..] {
            [] => None,
            [only] => Some(only),
            _ => Some(hash(
                &digests.iter().flat_map(|digest| digest.to_le_bytes()).collect::<Vec<_>>(),
            )),
        }
    }

    fn members(&self, node: NodeId) -> Option<Vec<NodeId>> {
        let edge = self.manifest.producer(node).filter(|edge| edge.is_phony())?;
        Some([edge.explicit_inputs(), edge.implicit_inputs(), edge.order_only_inputs()].concat())
    }

    fn of_file(&self, path: &Path) -> Option<u64> {
        let matters = !is_c_family(path) && !is_in_git_dir(path);
        matters.then(|| hash(self.place.mask(&self.place.name(path)).as_bytes()))
    }
}

fn hash(bytes: &[u8]) -> u64 {
    let mut start = [0; 8];
    blake3::Hasher::new().update(bytes).finalize_xof().fill(&mut start);
    u64::from_le_bytes(start)
}
