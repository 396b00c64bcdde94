//! Expands a variable for one edge, in Ninja's order: the edge, its rule, then its file.

use crate::error::quoted;
use crate::scope::{Name, Part};
use crate::{Edge, NodeId};

pub(crate) fn evaluate(
    edge: Edge<'_>,
    name: Name,
    quoting: Quoting,
    budget: &mut Budget,
) -> Result<Vec<u8>, String> {
    let mut evaluation = Evaluation { edge, quoting, budget, open: Vec::new(), text: Vec::new() };
    evaluation.variable(name)?;
    Ok(evaluation.text)
}

/// How `$in` and `$out` are written.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Quoting {
    Shell,
    None,
}

/// How many more bytes expansion may produce, since a few lines can ask for terabytes.
pub(crate) struct Budget(usize);

impl Default for Budget {
    fn default() -> Self {
        Self(256 << 20)
    }
}

impl Budget {
    /// Large manifests may expand in proportion.
    pub(crate) fn earn(&mut self, bytes_read: usize) {
        self.0 = self.0.saturating_add(bytes_read.saturating_mul(16));
    }

    /// Even an empty expansion costs something, because it takes time.
    pub(crate) fn spend(&mut self, bytes: usize) -> Result<(), String> {
        let left = self.0.checked_sub(bytes + 16);
        self.0 = left.ok_or("variables or includes expand beyond the limit of 256 MiB")?;
        Ok(())
    }
}

struct Evaluation<'a> {
    edge: Edge<'a>,
    quoting: Quoting,
    budget: &'a mut Budget,
    /// The rule's variables that are being expanded.
    open: Vec<Name>,
    text: Vec<u8>,
}

impl Evaluation<'_> {
    fn variable(&mut self, name: Name) -> Result<(), String> {
        match name {
            Name::IN => self.paths(self.edge.explicit_inputs(), b" "),
            Name::IN_NEWLINE => self.paths(self.edge.explicit_inputs(), b"\n"),
            Name::OUT => self.paths(self.edge.explicit_outputs(), b" "),
            _ => self.look_up(name),
        }
    }

    fn look_up(&mut self, name: Name) -> Result<(), String> {
        let Edge { manifest, data, .. } = self.edge;
        let scopes = &manifest.scopes;
        // Ninja gives an edge without bindings no scope of its own. Its file then outranks its rule.
        let own = match manifest.bindings.get(data.bindings) {
            [] => scopes.own(data.scope, name),
            bindings => {
                self.budget.spend(bindings.len())?;
                scopes.bound(bindings, name)
            }
        };
        match (own, scopes.rule(data.rule).variable(name)) {
            (Some(value), _) => self.push(value),
            (None, Some(parts)) => self.expand(name, parts),
            (None, None) => self.push(scopes.inherited(data.scope, name).unwrap_or_default()),
        }
    }

    fn expand(&mut self, name: Name, parts: &[Part]) -> Result<(), String> {
        if self.open.contains(&name) {
            let name = quoted(self.edge.manifest.scopes.spelling(name));
            return Err(format!("{name} of rule '{}' refers to itself", self.edge.rule()));
        }
        self.open.push(name);
        for part in parts {
            match part {
                Part::Text(text) => self.push(text)?,
                Part::Variable(name) => self.variable(*name)?,
            }
        }
        self.open.pop();
        Ok(())
    }

    fn paths(&mut self, nodes: &[NodeId], separator: &[u8]) -> Result<(), String> {
        self.budget.spend(0)?;
        for (index, &node) in nodes.iter().enumerate() {
            if index > 0 {
                self.text.extend_from_slice(separator);
            }
            let path = self.edge.manifest.spelling(node);
            if self.quoting == Quoting::None || is_shell_safe(path) {
                self.push(path)?;
            } else {
                let pieces: Vec<_> = path.split(|&byte| byte == b'\'').collect();
                self.push(&[b"'", &pieces.join(&b"'\\''"[..])[..], b"'"].concat())?;
            }
        }
        Ok(())
    }

    fn push(&mut self, text: &[u8]) -> Result<(), String> {
        self.budget.spend(text.len())?;
        self.text.extend_from_slice(text);
        Ok(())
    }
}

fn is_shell_safe(path: &[u8]) -> bool {
    path.iter().fold(true, |safe, byte| {
        safe & (byte.is_ascii_alphanumeric() | matches!(byte, b'_' | b'+' | b'-' | b'.' | b'/'))
    })
}
