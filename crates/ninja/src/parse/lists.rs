//! Turns lists of paths into nodes, mostly without reading them.
//!
//! CMake repeats a long list on edge after edge, whole or with a few paths changed, and such lists
//! are most of a large manifest. So each is compared with the last list of its kind and size, and
//! only the paths between their common start and their common end are looked up.

use rustc_hash::FxHashMap;

use super::expand::{Environment, Expander};
use super::lexer::{Lexer, Parsed};
use crate::manifest::ListId;
use crate::{Manifest, NodeId};

/// Shorter lists are quicker to read than to compare.
const LONG: usize = 256;

#[derive(Default)]
pub(super) struct Lists {
    /// By the list's place in its statement and the logarithm of its length.
    recent: FxHashMap<(usize, u32), Recent>,
    nodes: Vec<NodeId>,
    starts: Vec<u32>,
}

/// A list without variables, so that its text means the same everywhere.
#[derive(Default)]
struct Recent {
    text: Vec<u8>,
    /// Where each path starts in `text`.
    starts: Vec<u32>,
    list: ListId,
}

impl Lists {
    pub(super) fn read(
        &mut self,
        mut lexer: Lexer<'_>,
        place: usize,
        environment: Environment<'_>,
        expander: &mut Expander,
        manifest: &mut Manifest,
    ) -> Parsed<ListId> {
        let (text, origin) = (lexer.rest(), lexer.at);
        let Self { recent, nodes, starts } = self;
        nodes.clear();
        if text.len() < LONG {
            append(lexer, environment, expander, manifest, nodes)?;
            return Ok(manifest.add_list(nodes));
        }

        let old = recent.entry((place, text.len().ilog2())).or_default();
        let prefix = common_prefix(text, &old.text);
        if prefix == text.len() && prefix == old.text.len() {
            return Ok(old.list);
        }
        // A path is unchanged only if the start of the next one is in the common part too.
        let kept = old.starts.partition_point(|&start| start as usize <= prefix).saturating_sub(1);
        nodes.extend_from_slice(&manifest.list(old.list)[..kept]);
        starts.clear();
        starts.extend_from_slice(&old.starts[..kept]);
        lexer.at += old.starts.get(kept).map_or(0, |&start| start as usize);
        lexer.skip_spaces();

        let suffix = common_suffix(lexer.rest(), &old.text);
        expander.saw_variable = false;
        while let left @ 1.. = lexer.rest().len() {
            let start = (lexer.at - origin) as u32;
            if left <= suffix
                && let Ok(index) = old.starts.binary_search(&((old.text.len() - left) as u32))
            {
                nodes.extend_from_slice(&manifest.list(old.list)[index..]);
                let old_start = old.starts[index];
                starts.extend(old.starts[index..].iter().map(|later| later - old_start + start));
                break;
            }
            starts.push(start);
            let path = expander.path(&mut lexer, &manifest.scopes, environment)?;
            nodes.push(manifest.add_node(path));
        }

        let list = manifest.add_list(nodes);
        if !expander.saw_variable {
            text.clone_into(&mut old.text);
            std::mem::swap(&mut old.starts, starts);
            old.list = list;
        }
        Ok(list)
    }
}

/// Reads every path of a list.
pub(super) fn append(
    mut lexer: Lexer<'_>,
    environment: Environment<'_>,
    expander: &mut Expander,
    manifest: &mut Manifest,
    nodes: &mut Vec<NodeId>,
) -> Parsed<()> {
    while !lexer.rest().is_empty() {
        let path = expander.path(&mut lexer, &manifest.scopes, environment)?;
        nodes.push(manifest.add_node(path));
    }
    Ok(())
}

/// Bytes are compared this many at a time, until a block differs.
const BLOCK: usize = 512;

fn common_prefix(a: &[u8], b: &[u8]) -> usize {
    let blocks = a.chunks_exact(BLOCK).zip(b.chunks_exact(BLOCK));
    let same = BLOCK * blocks.take_while(|(a, b)| a == b).count();
    same + a[same..].iter().zip(&b[same..]).take_while(|(a, b)| a == b).count()
}

fn common_suffix(a: &[u8], b: &[u8]) -> usize {
    let blocks = a.rchunks_exact(BLOCK).zip(b.rchunks_exact(BLOCK));
    let same = BLOCK * blocks.take_while(|(a, b)| a == b).count();
    let bytes = a[..a.len() - same].iter().rev().zip(b[..b.len() - same].iter().rev());
    same + bytes.take_while(|(a, b)| a == b).count()
}
