//! Finds where a change starts, and notices when a shallow clone cannot tell.

use std::collections::{BTreeMap, BTreeSet, btree_map};

use gix::ObjectId;

use crate::Error;
use crate::error::chain;
use crate::store::Store;

pub(crate) const DEEPEN: &str = "fetch more history with `git fetch --unshallow` (on GitHub, \
    `fetch-depth: 0`; on GitLab, `GIT_DEPTH: 0`)";

/// The commits to compare with.
pub(crate) struct MergeBases {
    /// Several after criss-cross merges. `None` is the empty tree.
    pub(crate) starts: Vec<Option<ObjectId>>,
    /// If set, `starts` is only the best that there is.
    pub(crate) doubt: Option<String>,
}

impl MergeBases {
    pub(crate) fn doubtful(start: Option<ObjectId>, doubt: String) -> Self {
        Self { starts: vec![start], doubt: Some(doubt) }
    }
}

pub(crate) fn find(store: &Store, name: &str, base: ObjectId, head: ObjectId) -> MergeBases {
    let doubt = match search(store, base, head) {
        Ok(Some(found)) if !found.is_empty() => {
            return MergeBases { starts: found.into_iter().map(Some).collect(), doubt: None };
        }
        Ok(Some(_)) => format!("the change shares no history with {name}: choose another base"),
        Ok(None) => format!("this shallow clone hides the merge base with {name}: {DEEPEN}"),
        Err(error) => format!("{error}; check it with `git fsck`"),
    };
    MergeBases::doubtful(Some(base), doubt)
}

/// The best common ancestors, or `None` if better ones may be hidden.
fn search(store: &Store, base: ObjectId, head: ObjectId) -> Result<Option<Vec<ObjectId>>, Error> {
    if base == head {
        return Ok(Some(vec![base]));
    }
    let boundary = BTreeSet::from_iter(store.shallow_boundary()?);
    if !boundary.is_empty() {
        return search_shallow(store, &boundary, base, head);
    }
    let local = store.local();
    let found = local.merge_bases_many(head, &[base]);
    let found = found.map_err(|error| store.unreadable("the history", chain(&error)))?;
    Ok(Some(found.into_iter().map(gix::Id::detach).collect()))
}

/// git would name the best ancestor that it can see, even with a better one behind the boundary.
fn search_shallow(
    store: &Store,
    boundary: &BTreeSet<ObjectId>,
    base: ObjectId,
    head: ObjectId,
) -> Result<Option<Vec<ObjectId>>, Error> {
    let ours = ancestors(store, boundary, head)?;
    if ours.contains_key(&base) {
        return Ok(Some(vec![base]));
    }
    let theirs = ancestors(store, boundary, base)?;
    if theirs.contains_key(&head) {
        return Ok(Some(vec![head]));
    }
    // What lies behind a commit that both sides reach is older than a known common ancestor.
    if boundary.iter().any(|id| ours.contains_key(id) != theirs.contains_key(id)) {
        return Ok(None);
    }
    let common = || ours.iter().filter(|(id, _)| theirs.contains_key(*id));
    let superseded: BTreeSet<_> = common().flat_map(|(_, parents)| parents).collect();
    Ok(Some(common().map(|(id, _)| *id).filter(|id| !superseded.contains(id)).collect()))
}

/// The visible commits that `tip` reaches, each with its visible parents.
fn ancestors(
    store: &Store,
    boundary: &BTreeSet<ObjectId>,
    tip: ObjectId,
) -> Result<BTreeMap<ObjectId, Vec<ObjectId>>, Error> {
    let mut seen = BTreeMap::new();
    let mut pending = vec![tip];
    while let Some(id) = pending.pop() {
        if let btree_map::Entry::Vacant(slot) = seen.entry(id) {
            let parents =
                if boundary.contains(&id) { Vec::new() } else { store.commit(id)?.parents };
            pending.extend(&parents);
            slot.insert(parents);
        }
    }
    Ok(seen)
}
