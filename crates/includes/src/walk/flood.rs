//! Reading that ignores conditions: data files, assembler includes, and units too tangled to walk.

use rustc_hash::FxHashSet;

use super::choices::Value;
use super::lookup::Hit;
use super::{Position, Walker};
use crate::lex::{Directive, Header, Test, Verb};
use crate::record::Gap;

impl Walker<'_> {
    /// Notes the files that `#embed` or `.incbin` may read.
    pub(super) fn embed(&mut self, name: u32, from: Position) {
        for hit in self.find_data(name, from) {
            self.finish_visit(hit.found.file, None, self.marks());
        }
    }

    /// Follows every include from these files, or with `assembler` only the assembler's own.
    pub(super) fn flood(&mut self, mut queue: Vec<Hit>, assembler: bool) {
        let mut seen = FxHashSet::default();
        while let Some(hit) = queue.pop() {
            if !seen.insert(hit) {
                continue;
            }
            let (file, marks) = (hit.found.file, self.marks());
            let outline = self.tree.outline(file, self.dialect);
            if outline.is_none() {
                self.note(Gap::Unread { file });
            }
            for &directive in outline.iter().flat_map(|outline| &outline.directives) {
                self.follow(directive, Position { hit, wary: true }, assembler, &mut queue);
            }
            self.finish_visit(file, None, marks);
        }
    }

    fn follow(
        &mut self,
        directive: Directive,
        from: Position,
        assembler: bool,
        queue: &mut Vec<Hit>,
    ) {
        let applies =
            |verb| !assembler || matches!(verb, Verb::AssemblerInclude | Verb::AssemblerEmbed);
        let mentions =
            |text: &[u8]| !assembler && memchr::memmem::find(text, b"__has_include").is_some();
        let symbols = &self.tree.symbols;
        match directive {
            Directive::Read(verb, header) if applies(verb) => {
                self.follow_header(verb, header, from, queue)
            }
            Directive::ReadComputed(verb, _) if applies(verb) => {
                self.note(Gap::Computed { file: from.hit.found.file })
            }
            // Any name may be asked about, since macros are not followed.
            Directive::Branch { test: Test::Expression, operand, .. }
                if from.hit.found.in_project && mentions(symbols.expressions.key(operand)) =>
            {
                self.exists(Verb::Include, None, from);
            }
            Directive::Define { body, .. }
                if from.hit.found.in_project && mentions(symbols.bodies.key(body)) =>
            {
                self.exists(Verb::Include, None, from);
            }
            _ => {}
        }
    }

    fn follow_header(&mut self, verb: Verb, header: Header, from: Position, queue: &mut Vec<Hit>) {
        match verb {
            Verb::Embed | Verb::AssemblerEmbed => self.embed(header.name, from),
            Verb::AssemblerInclude => queue.extend(self.find_data(header.name, from)),
            Verb::Include | Verb::IncludeNext | Verb::Import => match self.find(verb, header, from)
            {
                Some(hit) => queue.push(hit),
                None => self.missing(
                    header,
                    Value::ALWAYS,
                    Position { wary: from.hit.found.in_project, ..from },
                ),
            },
        }
    }
}
