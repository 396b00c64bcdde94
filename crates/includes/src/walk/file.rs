//! Runs the directives of one file.

use super::choices::Value;
use super::decide::{Goal, Outcome};
use super::lookup::Hit;
use super::replay::Recall;
use super::{Position, Walker};
use crate::lex::{Directive, Header, Outline, Test, Verb};
use crate::record::{Gap, Taken};
use crate::table::{NONE, slot};

/// Compilers stop at 200.
const MAX_DEPTH: usize = 256;

/// The cells that hold a file's state.
#[derive(Clone, Copy)]
pub(super) struct FileCells {
    /// Where it has been included.
    entered: u32,
    /// Where it is not to be read again.
    once: u32,
    tosses: u32,
}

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
        let FileCells { entered, once, .. } = self.file_cells(file);
        let state = &mut self.files[file as usize];
        if state.dialect != Some(self.dialect) {
            (state.dialect, state.outline) =
                (Some(self.dialect), self.tree.outline(file, self.dialect));
            state.guard = state.outline.and_then(|outline| outline.guard);
            state.has_once =
                state.outline.is_some_and(|it| it.directives.contains(&Directive::Once));
        }
        self.macros.imported |= import;
        let may_be_done = state.has_once || self.macros.imported || self.trace.is_some();
        let (cells, choices) = (&mut self.macros.cells, &mut self.choices);
        let done = if may_be_done { cells.get(once).value } else { Value::NEVER };
        if import {
            cells.set_plain(once, choices.or(live, done));
            live = choices.without(live, cells.get(entered).value);
        }
        live = choices.without(live, done);
        if live == Value::NEVER {
            return;
        }
        let before = cells.get(entered).value;
        if before != Value::ALWAYS {
            cells.set_plain(entered, choices.or(live, before));
        }
        let mut outline = state.outline;
        if let Some(trace) = self.trace.as_ref().filter(|trace| trace.file == file) {
            outline = trace.replacement.or(outline);
            self.summaries.spoilers += 1;
        } else if let Some(guard) = state.guard.filter(|_| before != Value::NEVER) {
            let guard = self.macros.get(guard, false);
            let open =
                [Value::UNDEFINED, Value::UNKNOWN].map(|leaf| self.choices.equals(guard, leaf));
            if open.iter().all(|&open| self.choices.and(live, open) == Value::NEVER) {
                return;
            }
        }
        self.visit(hit, outline, live);
    }

    #[inline]
    fn file_cells(&mut self, file: u32) -> FileCells {
        let cell = |role: u8| {
            self.tree.symbols.macro_name(&[&[0, role], &file.to_le_bytes()[..]].concat())
        };
        let new = || FileCells { entered: cell(0), once: cell(1), tosses: cell(2) };
        *slot(&mut self.files, file).cells.get_or_insert_with(new)
    }

    fn visit(&mut self, hit: Hit, outline: Option<&'t Outline>, live: Value) {
        let key = self.key(hit, live);
        if self.depth >= MAX_DEPTH {
            self.exhaust();
        }
        if self.is_exhausted() {
            return;
        }
        let recall = key.map_or(Recall::Run, |key| self.replay(&key));
        if recall == Recall::Replayed {
            return;
        }
        let (file, marks, opening) = (hit.found.file, self.marks(), self.open(recall));
        if let Some(outline) = outline {
            let wary = hit.found.in_project || self.blind || self.depth == 0;
            let tosses = self.file_cells(file).tosses;
            let outer = std::mem::replace(&mut self.macros.tosses, tosses);
            self.depth += 1;
            self.run(outline, live, Position { hit, wary });
            self.depth -= 1;
            self.macros.tosses = outer;
            self.spend(outline.directives.len() + 10);
            self.summaries.work += outline.directives.len() + 10;
        } else {
            self.note(Gap::Unread { file });
            self.macros.doubt();
        }
        self.finish_visit(
            file,
            Some(self.dialect).filter(|_| outline.is_some() && !self.verbatim),
            marks,
        );
        self.close(key, &opening);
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
                let once = self.file_cells(here.hit.found.file).once;
                let before = self.macros.cells.get(once).value;
                self.macros.cells.set_plain(once, self.choices.or(live, before));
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
        // Under an undecided condition, a name in angles is most likely another platform's header.
        let likely = !header.angled && here.hit.found.in_project && !self.macros.is_doubtful();
        let needed = here.wary && (live == Value::ALWAYS || likely);
        if self.blind && header.angled {
            self.note(Gap::SystemHeaders);
        } else if needed {
            let is_local = !header.angled && here.hit.found.file != NONE;
            let beside = if is_local { here.hit.found.folder } else { NONE };
            self.note(Gap::Missing { name: header.name, beside });
        }
        if needed || here.wary && self.macros.is_doubtful() {
            self.macros.doubt();
        }
    }
}
