//! Macro expansion. `None` means that the outcome is unknown: an error, or past a limit.

use std::rc::Rc;

use super::definition::Definition;
use super::token::{Kind, Token, spell, tokenize};
use super::{Context, Meaning};

/// The work that one expression may take, in tokens. Boost.Preprocessor's need a few thousand.
const FUEL: usize = 200_000;
/// How deep macro calls may nest in arguments.
const MAX_DEPTH: usize = 128;

enum Item {
    Token(Token),
    /// The expansion of the innermost active macro ends here.
    End,
}

/// What is left to read, last first.
type Input = Vec<Item>;

pub(super) struct Expander<'c, 'a> {
    context: &'c mut dyn Context<'a>,
    in_condition: bool,
    /// The macros being expanded.
    active: Vec<Rc<[u8]>>,
    fuel: usize,
    depth: usize,
}

impl<'c, 'a> Expander<'c, 'a> {
    pub(super) fn new(context: &'c mut dyn Context<'a>, in_condition: bool) -> Self {
        Self { context, in_condition, active: Vec::new(), fuel: FUEL, depth: 0 }
    }

    pub(super) fn run(&mut self, tokens: Vec<Token>) -> Option<Vec<Token>> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return None;
        }
        let mut input: Input = tokens.into_iter().rev().map(Item::Token).collect();
        let mut output = Vec::new();
        while let Some(token) = self.next(&mut input) {
            self.spend(1 + self.active.len() / 16)?;
            match token.kind {
                Kind::Identifier => output.extend(self.identifier(token, &mut input)?),
                _ => output.push(token),
            }
        }
        self.depth -= 1;
        Some(output)
    }

    fn spend(&mut self, work: usize) -> Option<()> {
        self.fuel = self.fuel.checked_sub(work)?;
        Some(())
    }

    fn next(&mut self, input: &mut Input) -> Option<Token> {
        loop {
            match input.pop()? {
                Item::End => drop(self.active.pop()),
                Item::Token(token)
                    if token.kind == Kind::Identifier && self.active.contains(&token.text) =>
                {
                    return Some(Token { kind: Kind::Painted, ..token });
                }
                Item::Token(token) => return Some(token),
            }
        }
    }

    /// Returns the token to put out, or none if the identifier was replaced in `input`.
    fn identifier(&mut self, name: Token, input: &mut Input) -> Option<Option<Token>> {
        if self.in_condition && name.is("defined") {
            return self.defined(input).map(Some);
        }
        let definition = match self.context.meaning(&name.text) {
            Meaning::Undefined => return Some(Some(self.keyword(name))),
            Meaning::Opaque | Meaning::Unknown => return self.built_in(name, input).map(Some),
            Meaning::Defined(text) => {
                self.spend(text.len() / 4)?;
                Definition::parse(text)?
            }
        };
        let arguments = match &definition.parameters {
            None => Vec::new(),
            Some(_) if !opens_call(input) => return Some(Some(name)),
            Some(parameters) => {
                split_arguments(self.parenthesised(input)?, parameters.len(), definition.variadic)?
            }
        };
        let limit = self.fuel;
        let mut expanded = vec![None; arguments.len()];
        let mut expand = |index: usize| {
            if expanded[index].is_none() {
                expanded[index] = Some(self.run(arguments[index].clone())?);
            }
            expanded[index].clone()
        };
        let mut replacement = definition.substitute(&arguments, &mut expand, limit)?;
        self.spend(replacement.len())?;
        if let Some(first) = replacement.first_mut() {
            first.spaced = name.spaced;
        }
        self.active.push(name.text);
        input.push(Item::End);
        input.extend(replacement.into_iter().rev().map(Item::Token));
        Some(None)
    }

    fn defined(&mut self, input: &mut Input) -> Option<Token> {
        // Compilers disagree about `defined` in a macro's argument.
        if self.depth > 1 {
            return None;
        }
        let operand =
            if opens_call(input) { self.parenthesised(input)? } else { vec![self.next(input)?] };
        let [Token { kind: Kind::Identifier | Kind::Painted, text, .. }] = &operand[..] else {
            return None;
        };
        Some(Token::truth(match self.context.meaning(text) {
            Meaning::Undefined => Some(false),
            Meaning::Defined(_) | Meaning::Opaque => Some(true),
            Meaning::Unknown => None,
        }))
    }

    /// `true` is 1 in C++, and in C only in some compilers and standards.
    fn keyword(&mut self, name: Token) -> Token {
        if !self.in_condition || !name.is("true") || self.depth > 1 {
            return name;
        }
        let cxx =
            matches!(self.context.meaning(b"__cplusplus"), Meaning::Defined(_) | Meaning::Opaque);
        Token::truth(cxx.then_some(true))
    }

    /// A macro without a known text. It is taken to be one operand, with its arguments if any.
    fn built_in(&mut self, name: Token, input: &mut Input) -> Option<Token> {
        if !opens_call(input) {
            return Some(if name.text.starts_with(b"__has_") {
                Token { kind: Kind::Identifier, ..name }
            } else {
                Token::truth(None)
            });
        }
        let operand = self.parenthesised(input)?;
        if name.is("__has_include") || name.is("__has_include_next") || name.is("__has_embed") {
            let literal = operand.first().is_some_and(|it| it.is("<") || it.kind == Kind::Literal);
            let operand = if literal { Some(operand) } else { self.run(operand) };
            let header = operand.as_deref().and_then(spell);
            return Some(Token::truth(self.context.exists(&name.text, header.as_deref())));
        }
        // The compiler's answers to common feature tests are kept as macros named like the call.
        let call = [&*name.text, b"(", &spell(&operand).unwrap_or_default(), b")"].concat();
        Some(match self.context.meaning(&call) {
            Meaning::Defined(answer) => tokenize(answer).pop()?,
            _ => Token::truth(None),
        })
    }

    /// Takes `( ... )` off the input and returns what is between.
    fn parenthesised(&mut self, input: &mut Input) -> Option<Vec<Token>> {
        self.next(input)?;
        let (mut inside, mut depth) = (Vec::new(), 1);
        loop {
            let token = self.next(input)?;
            self.spend(1)?;
            depth += i32::from(token.is("(")) - i32::from(token.is(")"));
            if depth == 0 {
                return Some(inside);
            }
            inside.push(token);
        }
    }
}

fn opens_call(input: &Input) -> bool {
    let next = input.iter().rev().find(|item| matches!(item, Item::Token(_)));
    matches!(next, Some(Item::Token(token)) if token.is("("))
}

fn split_arguments(tokens: Vec<Token>, count: usize, variadic: bool) -> Option<Vec<Vec<Token>>> {
    if count == 0 {
        return tokens.is_empty().then(Vec::new);
    }
    let (mut arguments, mut depth) = (vec![Vec::new()], 0);
    for token in tokens {
        depth += i32::from(token.is("(")) - i32::from(token.is(")"));
        if depth == 0 && token.is(",") && !(variadic && arguments.len() == count) {
            arguments.push(Vec::new());
        } else {
            arguments.last_mut()?.push(token);
        }
    }
    if variadic && arguments.len() + 1 == count {
        arguments.push(Vec::new());
    }
    (arguments.len() == count).then_some(arguments)
}
