//! Runs the directives of one file.

use super::choices::Value;
use super::decide::{Goal, Outcome};
use super::lookup::Hit;
use super::{Position, Walker};
use crate::lex::{Directive, Header, Outline, Test, Verb};
use crate::record::{Gap, Taken};
use crate::table::slot;

/// Compilers stop at 200.
const MAX_DEPTH: usize = 256;

/// An open conditional.
pub(super) struct Conditional {
    /// What is live around it.
    outer: Value,
    /// The part of that which no branch has taken yet.
    rest: Value,
}

impl<'t> Walker<'t> {
    /// Reads a file where `live` holds, unless it is to be read only once and has been.
    #[inline]
    pub(super) fn enter(&mut self, hit: Hit, mut live: Value, import: bool) {
        let file = hit.found.file;
        let state = slot(&mut self.files, file);
        let first_time = state.walk != self.walk;
        if first_time {
            state.walk = self.walk;
            (state.entered, state.once) = (Value::NEVER, Value::NEVER);
        }
        if import {
            state.once = self.choices.or(state.once, live);
        }
        let done = self.choices.and(state.once, state.entered);
        live = self.choices.without(live, done);
        if live == Value::NEVER {
            return;
        }
        state.entered = self.choices.or(live, state.entered);
        if state.dialect != Some(self.dialect) {
            (state.dialect, state.outline) =
                (Some(self.dialect), self.tree.outline(file, self.dialect));
            state.guard = state.outline.and_then(|outline| outline.guard);
        }
        let traced = self.trace.as_ref().filter(|trace| trace.file == file);
        if let Some(guard) = state.guard.filter(|_| !first_time && traced.is_none()) {
            let open = self.macros.is_undefined(guard, false, &mut self.choices);
            if self.choices.and(live, open) == Value::NEVER {
                return;
            }
        }
        let outline = traced.and_then(|trace| trace.replacement).or(state.outline);
        self.visit(hit, outline, live);
    }

    fn visit(&mut self, hit: Hit, outline: Option<&'t Outline>, live: Value) {
        let (file, marks) = (hit.found.file, self.marks());
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            self.exhaust();
        }
        match outline {
            _ if self.is_exhausted() => {}
            Some(outline) => {
                self.spend(outline.directives.len() + 10);
                self.run(
                    outline,
                    live,
                    Position { hit, wary: hit.found.in_project || self.blind || self.depth == 1 },
                );
            }
            None => {
                self.note(Gap::Unread { file });
                self.macros.doubt();
            }
        }
        self.depth -= 1;
        self.finish_visit(
            file,
            Some(self.dialect).filter(|_| outline.is_some() && !self.verbatim),
            marks,
        );
    }

    fn run(&mut self, outline: &'t Outline, mut live: Value, here: Position) {
        let mut index = 0;
        while let Some(&directive) = outline.directives.get(index) {
            index += 1;
            match directive {
                Directive::Define { name, body } => {
                    let wary = here.wary && outline.guard != Some(name);
                    self.macros.set(name, Value::body(body), live, wary, &mut self.choices);
                }
                Directive::Undefine(name) => {
                    self.macros.set(name, Value::UNDEFINED, live, here.wary, &mut self.choices)
                }
                Directive::Branch { first, test, operand, number, next } => {
                    let mut open = match first {
                        true => Conditional { outer: live, rest: live },
                        false => self.conditionals.pop().expect("outlines are balanced"),
                    };
                    let is_guard = index == 1 && outline.guard.is_some();
                    live = self.test(
                        test,
                        operand,
                        open.rest,
                        Position { wary: here.wary && !is_guard, ..here },
                    );
                    if live == Value::NEVER {
                        index = next as usize;
                    } else {
                        self.taken.push(Taken::new(number, live == open.rest));
                        open.rest = self.choices.without(open.rest, live);
                    }
                    self.conditionals.push(open);
                }
                Directive::EndIf => {
                    live = self.conditionals.pop().expect("outlines are balanced").outer
                }
                Directive::Read(verb, header) => self.read(verb, header, live, here),
                rare => self.run_rare(rare, live, here),
            }
        }
    }

    /// The part of `rest` in which the test passes.
    #[inline]
    fn test(&mut self, test: Test, operand: u32, rest: Value, here: Position) -> Value {
        match test {
            _ if rest == Value::NEVER => rest,
            Test::Always => rest,
            Test::Expression => self.condition(operand, rest, here),
            Test::Defined | Test::Undefined => {
                let undefined = self.macros.is_undefined(operand, here.wary, &mut self.choices);
                if test == Test::Defined {
                    self.choices.without(rest, undefined)
                } else {
                    self.choices.and(rest, undefined)
                }
            }
        }
    }

    #[inline(never)]
    fn run_rare(&mut self, directive: Directive, live: Value, here: Position) {
        match directive {
            Directive::ReadComputed(verb, expression) => {
                self.read_computed(verb, expression, live, here)
            }
            Directive::Once => {
                let once = &mut self.files[here.hit.found.file as usize].once;
                *once = self.choices.or(live, *once);
            }
            Directive::PushMacro(name) => {
                self.macros.push(name, live, here.wary, &mut self.choices)
            }
            Directive::PopMacro(name) => self.macros.pop(name, live, here.wary, &mut self.choices),
            Directive::Unsettle(name) => self.macros.unsettle(name),
            // The intrinsics headers restore what they change.
            Directive::Retarget if here.wary => self.macros.retarget(),
            _ => {}
        }
    }

    #[inline]
    pub(super) fn read(&mut self, verb: Verb, header: Header, live: Value, here: Position) {
        match verb {
            Verb::Include | Verb::IncludeNext | Verb::Import => match self.find(verb, header, here)
            {
                Some(hit) => self.enter(hit, live, verb == Verb::Import),
                None => self.missing(header, live, here),
            },
            Verb::Embed | Verb::AssemblerEmbed => self.embed(header.name, here),
            Verb::AssemblerInclude => {
                let candidates = self.find_data(header.name, here);
                self.flood(candidates, true);
            }
        }
    }

    fn read_computed(&mut self, verb: Verb, expression: u32, live: Value, here: Position) {
        let outcomes = |walker: &mut Self, position| {
            let mut outcomes = Vec::new();
            walker.for_each_outcome(
                expression,
                Goal::HeaderName,
                live,
                position,
                |_, outcome, care| {
                    outcomes.push((outcome, care));
                },
            );
            outcomes
        };
        let mut found = outcomes(self, here);
        let unknown = found.iter().any(|(outcome, _)| *outcome == Outcome::Unknown);
        // The macros as last seen still give the likeliest header.
        if unknown && self.macros.is_doubtful() {
            found = outcomes(self, Position { wary: false, ..here });
        }
        for (outcome, care) in found {
            if let Outcome::Header(header) = outcome {
                self.read(verb, header, care, here);
            }
        }
        if unknown {
            self.note(Gap::Computed { file: here.hit.found.file });
            if !matches!(verb, Verb::Embed | Verb::AssemblerEmbed) {
                self.macros.doubt();
            }
        }
    }

    /// A header that is not there. The unit does not compile, or the branch is never taken, or a
    /// step of the build makes the header without saying so.
    #[cold]
    pub(super) fn missing(&mut self, header: Header, live: Value, here: Position) {
        let needed = live == Value::ALWAYS && here.wary;
        if needed && !(self.blind && header.angled) {
            self.note(Gap::Missing { name: header.name });
        }
        if needed || here.wary && self.macros.is_doubtful() {
            self.macros.doubt();
        }
    }
}
