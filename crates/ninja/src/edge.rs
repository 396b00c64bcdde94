//! One `build` statement.

use std::ffi::OsString;
use std::fmt;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use crate::evaluate::{Budget, Quoting, evaluate};
use crate::manifest::ListId;
use crate::scope::{Name, RuleId, ScopeId};
use crate::{Error, Manifest, NodeId};

/// A step of the build.
///
/// Edges with equal lists of eight or more inputs return the very same slice, so a caller can
/// recognise a list that it has seen by its address and length.
#[derive(Clone, Copy)]
pub struct Edge<'a> {
    pub(crate) manifest: &'a Manifest,
    pub(crate) data: &'a EdgeData,
    id: EdgeId,
}

/// Names an edge. It has meaning only in the manifest that gave it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EdgeId(u32);

impl EdgeId {
    /// A dense index, below [`Manifest::edge_count`].
    pub fn index(self) -> usize {
        self.0 as usize
    }

    pub(crate) fn new(index: usize) -> Self {
        Self(index as u32)
    }
}

pub(crate) struct EdgeData {
    pub(crate) rule: RuleId,
    pub(crate) scope: ScopeId,
    /// A list in [`Manifest::bindings`].
    pub(crate) bindings: u32,
    pub(crate) outputs: ListId,
    pub(crate) explicit_outputs: u32,
    /// Explicit, implicit and order-only.
    pub(crate) inputs: [ListId; 3],
    pub(crate) validations: ListId,
    pub(crate) pending_dyndep: Option<NodeId>,
}

impl<'a> Edge<'a> {
    pub(crate) fn new(manifest: &'a Manifest, id: EdgeId) -> Self {
        Self { manifest, data: &manifest.edges[id.index()], id }
    }

    /// This edge's id.
    pub fn id(self) -> EdgeId {
        self.id
    }

    /// The name of its rule.
    pub fn rule(self) -> &'a str {
        &self.manifest.scopes.rule(self.data.rule).name
    }

    /// Whether it only gives a name to its inputs.
    pub fn is_phony(self) -> bool {
        self.data.rule == RuleId::PHONY
    }

    /// The explicit outputs, then the implicit ones. Never empty.
    pub fn outputs(self) -> &'a [NodeId] {
        self.manifest.list(self.data.outputs)
    }

    /// The outputs in `$out`.
    pub fn explicit_outputs(self) -> &'a [NodeId] {
        &self.outputs()[..self.data.explicit_outputs as usize]
    }

    /// The inputs in `$in`.
    pub fn explicit_inputs(self) -> &'a [NodeId] {
        self.manifest.list(self.data.inputs[0])
    }

    /// The inputs after `|`, and those from a dyndep file.
    pub fn implicit_inputs(self) -> &'a [NodeId] {
        self.manifest.list(self.data.inputs[1])
    }

    /// The inputs after `||`.
    pub fn order_only_inputs(self) -> &'a [NodeId] {
        self.manifest.list(self.data.inputs[2])
    }

    /// The nodes after `|@`, which are built whenever this edge is wanted.
    pub fn validations(self) -> &'a [NodeId] {
        self.manifest.list(self.data.validations)
    }

    /// Whether its dyndep file is not built yet, so that it may have more inputs and outputs.
    pub fn has_pending_dyndep(self) -> bool {
        self.data.pending_dyndep.is_some()
    }

    /// A variable as the edge sees it, with `$in` and `$out` quoted for the shell. Empty if unset.
    pub fn binding(self, name: &str) -> Result<OsString, Error> {
        match self.manifest.scopes.find_name(name.as_bytes()) {
            Some(name) => self.evaluate(name, Quoting::Shell),
            None => Ok(OsString::new()),
        }
    }

    /// The line that Ninja gives to `sh -c`. Empty for a phony edge.
    pub fn command(self) -> Result<OsString, Error> {
        if self.is_phony() {
            return Ok(OsString::new());
        }
        self.evaluate(Name::COMMAND, Quoting::Shell)
    }

    /// Where the command writes its depfile.
    pub fn depfile(self) -> Result<Option<PathBuf>, Error> {
        self.file(Name::DEPFILE)
    }

    /// The path and content of the response file that Ninja writes before the command runs.
    pub fn rspfile(self) -> Result<Option<(PathBuf, OsString)>, Error> {
        let Some(path) = self.file(Name::RSPFILE)? else { return Ok(None) };
        Ok(Some((path, self.evaluate(Name::RSPFILE_CONTENT, Quoting::Shell)?)))
    }

    fn file(self, name: Name) -> Result<Option<PathBuf>, Error> {
        let path = self.evaluate(name, Quoting::None)?;
        Ok((!path.is_empty()).then(|| path.into()))
    }

    fn evaluate(self, name: Name, quoting: Quoting) -> Result<OsString, Error> {
        let output = || self.manifest.path(self.outputs()[0]).to_owned();
        evaluate(self, name, quoting, &mut Budget::default())
            .map(OsString::from_vec)
            .map_err(|message| Error::Evaluate { output: output(), message })
    }
}

impl fmt::Debug for Edge<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "build {:?}: {}", self.manifest.path(self.outputs()[0]), self.rule())
    }
}
