//! Evaluates conditions and computed includes, given what is known about each macro.

mod arithmetic;
mod definition;
mod expand;
mod token;

use expand::Expander;

/// What is known about a macro.
pub(crate) enum Meaning<'a> {
    Undefined,
    /// What follows its name in its definition.
    Defined(&'a [u8]),
    /// Defined, but as what is not known: `__LINE__`, `__has_builtin`.
    Opaque,
    Unknown,
}

/// Answers the questions that come up in an evaluation. The result depends on nothing else.
pub(crate) trait Context<'a> {
    fn meaning(&mut self, name: &[u8]) -> Meaning<'a>;
    /// Whether the `"name"` or `<name>` that `operator` asks about exists. `operand` is `None` if
    /// the name cannot be known.
    fn exists(&mut self, operator: &[u8], operand: Option<&[u8]>) -> Option<bool>;
}

/// The value of the condition of an `#if`, if it is certain.
pub(crate) fn condition(text: &[u8], context: &mut dyn Context<'_>) -> Option<bool> {
    arithmetic::evaluate(&Expander::new(context, true).run(token::tokenize(text))?)
}

/// What the operand of an `#include` expands to, if it is certain.
pub(crate) fn header_name(text: &[u8], context: &mut dyn Context<'_>) -> Option<Vec<u8>> {
    token::spell(&Expander::new(context, false).run(token::tokenize(text))?)
}
