//! Evaluates conditions and computed includes, remembering each result by what it depended on.
//!
//! For each expression there is a tree of the questions that its evaluation asked. Most
//! evaluations only follow that tree, and never touch a token.

use super::choices::Value;
use super::{Position, Walker};
use crate::eval::{self, Context, Meaning};
use crate::lex::{Header, Verb};
use crate::table::slot;

/// How many combinations of uncertain macros one expression is tried with.
const MAX_CASES: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Outcome {
    Unknown,
    Truth(bool),
    Header(Header),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Goal {
    Condition,
    HeaderName,
}

#[derive(Clone, Copy, PartialEq)]
enum Question {
    Macro(u32),
    Exists(Verb, Option<Header>),
}

/// A node of a tree. The nodes for the answers to one question are chained through `sibling`.
#[derive(Clone, Copy)]
struct Node {
    answer: Value,
    sibling: u32,
    step: Step,
}

#[derive(Clone, Copy)]
enum Step {
    Ask { question: Question, first: u32 },
    Done(Outcome),
}

/// Nodes are numbered from 1, and 0 is none.
#[derive(Default)]
pub(super) struct Memo {
    roots: Vec<[u32; 2]>,
    nodes: Vec<Node>,
}

/// One evaluation, for a part of the live condition in which each macro it reads has one value.
struct Case<'w, 't> {
    walker: &'w mut Walker<'t>,
    position: Position,
    care: Value,
    /// The parts that are left to evaluate.
    others: Vec<Value>,
    forks: usize,
    asked: Vec<(Question, Value)>,
}

impl<'t> Walker<'t> {
    /// The part of `live` in which the condition holds.
    pub(super) fn condition(&mut self, expression: u32, live: Value, position: Position) -> Value {
        let (mut holds, mut unknown) = (Value::NEVER, false);
        self.for_each_outcome(
            expression,
            Goal::Condition,
            live,
            position,
            |walker, outcome, care| {
                let part = match outcome {
                    Outcome::Truth(truth) => Value::truth(truth),
                    _ => walker.macros.toss(&mut walker.choices),
                };
                holds = walker.choices.select(care, part, holds);
                unknown |= outcome == Outcome::Unknown;
            },
        );
        // A doubted macro may still stand for `__has_include`, whose lookup must be noted.
        if unknown && position.wary && self.macros.is_doubtful() {
            let position = Position { wary: false, ..position };
            self.for_each_outcome(expression, Goal::Condition, live, position, |_, _, _| {});
        }
        holds
    }

    /// Calls `take` with each outcome that the expression can have, and the part of `live` for it.
    pub(super) fn for_each_outcome(
        &mut self,
        expression: u32,
        goal: Goal,
        live: Value,
        position: Position,
        mut take: impl FnMut(&mut Self, Outcome, Value),
    ) {
        let mut case = Case {
            walker: self,
            position,
            care: live,
            others: Vec::new(),
            forks: 0,
            asked: Vec::new(),
        };
        loop {
            let lookups = case.walker.lookups.len();
            let outcome = case.recall(expression, goal).unwrap_or_else(|| {
                case.walker.lookups.truncate(lookups);
                case.evaluate(expression, goal)
            });
            take(case.walker, outcome, case.care);
            let Some(care) = case.others.pop() else { return };
            case.care = care;
        }
    }
}

impl<'t> Case<'_, 't> {
    #[inline]
    fn recall(&mut self, expression: u32, goal: Goal) -> Option<Outcome> {
        let mut node = self
            .walker
            .memo
            .node(self.walker.memo.roots.get(expression as usize)?[goal as usize])?;
        loop {
            match node.step {
                Step::Done(outcome) => return Some(outcome),
                Step::Ask { question, first } => {
                    let answer = self.answer(question);
                    node = self.walker.memo.node(self.walker.memo.find(first, answer))?;
                }
            }
        }
    }

    #[cold]
    fn evaluate(&mut self, expression: u32, goal: Goal) -> Outcome {
        let symbols = &self.walker.tree.symbols;
        let text = symbols.expressions.key(expression);
        self.walker.spend(text.len() + 100);
        let outcome = match goal {
            Goal::Condition => eval::condition(text, self).map(Outcome::Truth),
            Goal::HeaderName => eval::header_name(text, self)
                .and_then(|it| symbols.header(&it))
                .map(Outcome::Header),
        };
        let outcome = outcome.unwrap_or(Outcome::Unknown);
        self.walker.memo.insert(expression, goal, &std::mem::take(&mut self.asked), outcome);
        outcome
    }

    #[inline]
    fn answer(&mut self, question: Question) -> Value {
        let value = match question {
            Question::Macro(name) => self.walker.macros.get(name, self.position.wary),
            Question::Exists(verb, header) => {
                return self.walker.exists(verb, header, self.position);
            }
        };
        if value.is_leaf() { value } else { self.fork(value) }
    }

    fn fork(&mut self, value: Value) -> Value {
        let (leaf, part) = self.walker.choices.pick(value, self.care);
        if part != self.care {
            self.forks += 1;
            if self.forks > MAX_CASES {
                return Value::UNKNOWN;
            }
            self.others.push(self.walker.choices.without(self.care, part));
            self.care = part;
        }
        leaf
    }

    fn ask(&mut self, question: Question) -> Value {
        self.walker.spend(20 + self.asked.len() / 4);
        if let Some(&(_, answer)) = self.asked.iter().find(|(asked, _)| *asked == question) {
            return answer;
        }
        // Past the limit the walk is abandoned, so all that matters is to end soon.
        let answer =
            if self.walker.is_exhausted() { Value::UNKNOWN } else { self.answer(question) };
        self.asked.push((question, answer));
        answer
    }
}

impl<'t> Context<'t> for Case<'_, 't> {
    fn meaning(&mut self, name: &[u8]) -> Meaning<'t> {
        let symbols = &self.walker.tree.symbols;
        self.ask(Question::Macro(symbols.macro_name(name))).meaning(symbols)
    }

    fn exists(&mut self, operator: &[u8], operand: Option<&[u8]>) -> Option<bool> {
        let verb = match operator {
            b"__has_include" => Verb::Include,
            b"__has_include_next" => Verb::IncludeNext,
            _ => Verb::Embed,
        };
        let header = operand.and_then(|operand| self.walker.tree.symbols.header(operand));
        let answer = self.ask(Question::Exists(verb, header));
        (answer != Value::UNKNOWN).then_some(answer == Value::ALWAYS)
    }
}

impl Memo {
    #[inline]
    fn node(&self, number: u32) -> Option<Node> {
        self.nodes.get((number as usize).wrapping_sub(1)).copied()
    }

    #[inline]
    fn find(&self, mut number: u32, answer: Value) -> u32 {
        while let Some(node) = self.node(number).filter(|node| node.answer != answer) {
            number = node.sibling;
        }
        number
    }

    fn insert(
        &mut self,
        expression: u32,
        goal: Goal,
        asked: &[(Question, Value)],
        outcome: Outcome,
    ) {
        let step = |depth: usize| match asked.get(depth) {
            Some(&(question, _)) => Step::Ask { question, first: 0 },
            None => Step::Done(outcome),
        };
        let root = &mut slot(&mut self.roots, expression)[goal as usize];
        if *root == 0 {
            self.nodes.push(Node { answer: Value::NEVER, sibling: 0, step: step(0) });
            *root = self.nodes.len() as u32;
        }
        let mut parent = *root as usize - 1;
        for (depth, &(question, answer)) in asked.iter().enumerate() {
            let Step::Ask { first, .. } = self.nodes[parent].step else { return };
            let mut child = self.find(first, answer);
            if child == 0 {
                self.nodes.push(Node { answer, sibling: first, step: step(depth + 1) });
                child = self.nodes.len() as u32;
                self.nodes[parent].step = Step::Ask { question, first: child };
            }
            parent = child as usize - 1;
        }
    }
}
