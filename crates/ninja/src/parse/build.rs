//! The `build` statement.

use super::expand::Environment;
use super::lexer::{Lexer, Parsed};
use super::{Parser, lists};
use crate::EdgeId;
use crate::edge::EdgeData;
use crate::error::quoted;
use crate::evaluate::{Quoting, evaluate};
use crate::file::as_path;
use crate::manifest::ListId;
use crate::scope::{Name, ScopeId};

/// The first line of a `build` statement, with its lists unread: they may use its bindings.
pub(super) struct Header<'a> {
    /// Explicit and implicit.
    pub(super) outputs: [Lexer<'a>; 2],
    pub(super) rule: &'a [u8],
    /// Explicit, implicit, order-only and validations.
    pub(super) inputs: [Lexer<'a>; 4],
}

impl<'a> Header<'a> {
    pub(super) fn read(lexer: &mut Lexer<'a>) -> Parsed<Self> {
        let after = |lexer: &mut Lexer<'a>, symbol| {
            if lexer.eat(symbol) { lexer.list() } else { Lexer::new(b"") }
        };
        let outputs = [lexer.list(), after(lexer, "|")];
        if outputs.iter().all(|list| list.rest().is_empty()) {
            return Err(lexer.expected("an output"));
        }
        lexer.expect(":")?;
        let rule = lexer.name("a rule's name")?;
        let inputs = [lexer.list(), after(lexer, "|"), after(lexer, "||"), after(lexer, "|@")];
        lexer.end_line()?;
        Ok(Self { outputs, rule, inputs })
    }
}

impl Parser {
    pub(super) fn build(&mut self, lexer: &mut Lexer<'_>, scope: ScopeId) -> Parsed<()> {
        let start = *lexer;
        let header = Header::read(lexer)?;
        let unknown = || start.fault(format!("unknown rule {}", quoted(header.rule)));
        let rule = self.manifest.scopes.find_rule(scope, header.rule).ok_or_else(unknown)?;
        self.bindings.clear();
        while lexer.indented() {
            let binding = self.binding(lexer.assignment()?, lexer, scope)?;
            self.bindings.push(binding);
        }

        let Self { manifest, expander, outputs, .. } = self;
        let environment = Environment { bindings: &self.bindings, scope };
        outputs.clear();
        lists::append(header.outputs[0], environment, expander, manifest, outputs)?;
        let explicit_outputs = outputs.len() as u32;
        lists::append(header.outputs[1], environment, expander, manifest, outputs)?;
        let mut lists = [ListId::default(); 4];
        for (place, list) in header.inputs.into_iter().enumerate() {
            lists[place] = self.lists.read(list, place, environment, expander, manifest)?;
        }

        let [inputs @ .., validations] = lists;
        let edge = EdgeData {
            rule,
            scope,
            bindings: manifest.bindings.push(&self.bindings),
            outputs: manifest.add_list(outputs),
            explicit_outputs,
            inputs,
            validations,
            pending_dyndep: None,
        };
        self.add_edge(edge).map_err(|message| start.fault(message))
    }

    fn add_edge(&mut self, edge: EdgeData) -> Result<(), String> {
        let id = EdgeId::new(self.manifest.edges.len());
        self.manifest.edges.push(edge);
        for &output in &self.outputs {
            if self.manifest.producers[output.index()].replace(id).is_some() {
                return Err(format!("{} is built twice", quoted(self.manifest.spelling(output))));
            }
        }
        self.drop_phony_cycle(id);
        self.check_pool(id)?;
        self.note_dyndep(id)
    }

    /// Old CMake wrote `build a: phony a`, which Ninja forgives.
    fn drop_phony_cycle(&mut self, id: EdgeId) {
        let edge = self.manifest.edge(id);
        let ([output], [_]) = (edge.outputs(), edge.explicit_outputs()) else { return };
        if !edge.is_phony() || !edge.implicit_inputs().is_empty() {
            return;
        }
        let output = *output;
        for (place, list) in edge.data.inputs.into_iter().enumerate() {
            if self.manifest.list(list).contains(&output) {
                let mut others = self.manifest.list(list).to_vec();
                others.retain(|&input| input != output);
                self.manifest.edges[id.index()].inputs[place] = self.manifest.add_list(&others);
            }
        }
    }

    fn check_pool(&mut self, id: EdgeId) -> Result<(), String> {
        let edge = self.manifest.edge(id);
        let pool = evaluate(edge, Name::POOL, Quoting::Shell, &mut self.expander.budget)?;
        if pool.is_empty() || self.pools.contains(&pool) {
            return Ok(());
        }
        Err(format!("unknown pool {}", quoted(&pool)))
    }

    fn note_dyndep(&mut self, id: EdgeId) -> Result<(), String> {
        let edge = self.manifest.edge(id);
        let path = evaluate(edge, Name::DYNDEP, Quoting::None, &mut self.expander.budget)?;
        if path.is_empty() {
            return Ok(());
        }
        let lists = edge.data.inputs.map(|list| self.manifest.list(list));
        let node = self.manifest.node(as_path(&path));
        let input = node.filter(|node| lists.iter().any(|list| list.contains(node)));
        let input = input.ok_or_else(|| format!("dyndep {} is not an input", quoted(&path)))?;
        self.manifest.edges[id.index()].pending_dyndep = Some(input);
        Ok(())
    }
}
