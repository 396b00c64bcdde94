//! A macro's definition, and the substitution of arguments into it.

use super::token::{Kind, Token, spell, tokenize};

pub(super) struct Definition {
    /// `None` for an object-like macro.
    pub parameters: Option<Vec<Token>>,
    pub variadic: bool,
    body: Vec<Token>,
}

/// Expands the argument with this index.
pub(super) type Expand<'a> = &'a mut dyn FnMut(usize) -> Option<Vec<Token>>;

/// The longest token that `#` and `##` may make.
const MAX_TOKEN: usize = 8192;

impl Definition {
    pub(super) fn parse(text: &[u8]) -> Option<Self> {
        let mut tokens = tokenize(text);
        if !text.starts_with(b"(") {
            return Some(Self { parameters: None, variadic: false, body: tokens });
        }
        let body = tokens.split_off(tokens.iter().position(|token| token.is(")"))? + 1);
        let dots = tokens.iter().position(|token| token.is("..."));
        if dots.is_some_and(|dots| tokens[dots - 1].kind != Kind::Identifier) {
            tokens.push(Token::new(Kind::Identifier, b"__VA_ARGS__"));
        }
        tokens.retain(|token| token.kind == Kind::Identifier);
        Some(Self { parameters: Some(tokens), variadic: dots.is_some(), body })
    }

    /// The body with `arguments`, one for each parameter, put in. Gives up beyond `limit` tokens.
    pub(super) fn substitute(
        &self,
        arguments: &[Vec<Token>],
        expand: Expand<'_>,
        limit: usize,
    ) -> Option<Vec<Token>> {
        let body = self.without_options(arguments, expand)?;
        let mut output: Vec<Token> = Vec::new();
        let mut rest = &body[..];
        let mut pasting = false;
        while let [token, tail @ ..] = rest {
            rest = tail;
            if is_paste(token) {
                pasting = true;
                continue;
            }
            let mut operand = match self.parameter(token) {
                None if self.parameters.is_some() && (token.is("#") || token.is("%:")) => {
                    let index = self.parameter(rest.split_off_first()?)?;
                    vec![stringify(&arguments[index])?]
                }
                None => vec![token.clone()],
                Some(index) if pasting || rest.first().is_some_and(is_paste) => {
                    // GNU: `, ## __VA_ARGS__` drops the comma before nothing, and else pastes nothing.
                    let last = self.variadic && index + 1 == arguments.len();
                    if pasting && last && output.last()?.is(",") {
                        pasting = false;
                        output.pop_if(|_| arguments[index].is_empty());
                    }
                    let nothing = arguments[index].is_empty().then(placemarker);
                    arguments[index].iter().cloned().chain(nothing).collect()
                }
                Some(index) => expand(index)?,
            };
            if let Some(first) = operand.first_mut() {
                first.spaced = token.spaced;
                if std::mem::take(&mut pasting) {
                    *first = paste(&output.pop()?, first)?;
                }
            }
            output.append(&mut operand);
            if output.len() > limit {
                return None;
            }
        }
        output.retain(|token| token.kind != Kind::Placemarker);
        Some(output)
    }

    /// The body with each `__VA_OPT__(...)` opened or dropped.
    fn without_options(&self, arguments: &[Vec<Token>], expand: Expand<'_>) -> Option<Vec<Token>> {
        let (mut body, mut tokens) = (Vec::new(), self.body.iter());
        while let Some(token) = tokens.next() {
            if !self.variadic || !token.is("__VA_OPT__") {
                body.push(token.clone());
                continue;
            }
            if body.last().is_some_and(|last| last.is("#")) {
                return None;
            }
            tokens.next().filter(|token| token.is("("))?;
            let mut depth = 1;
            let inside = tokens.by_ref().take_while(|token| {
                depth += i32::from(token.is("(")) - i32::from(token.is(")"));
                depth > 0
            });
            let inside: Vec<_> = inside.cloned().collect();
            match &expand(arguments.len().checked_sub(1)?)?[..] {
                [Token { kind: Kind::Unknown, .. }] => return None,
                [_, ..] if !inside.is_empty() => body.extend(inside),
                _ => body.push(placemarker()),
            }
        }
        Some(body)
    }

    fn parameter(&self, token: &Token) -> Option<usize> {
        self.parameters.as_ref()?.iter().position(|parameter| parameter.text == token.text)
    }
}

fn placemarker() -> Token {
    Token::new(Kind::Placemarker, b"")
}

fn is_paste(token: &Token) -> bool {
    token.is("##") || token.is("%:%:")
}

fn paste(left: &Token, right: &Token) -> Option<Token> {
    let pasted = match (left.kind, right.kind) {
        (Kind::Unknown, _) | (_, Kind::Unknown) => Token::truth(None),
        (Kind::Placemarker, _) => right.clone(),
        (_, Kind::Placemarker) => left.clone(),
        _ if left.text.len() + right.text.len() > MAX_TOKEN => return None,
        _ => {
            let [token] = tokenize(&[&*left.text, &right.text].concat()).try_into().ok()?;
            token
        }
    };
    Some(Token { spaced: left.spaced, ..pasted })
}

fn stringify(argument: &[Token]) -> Option<Token> {
    let Some(text) = spell(argument) else { return Some(Token::truth(None)) };
    let mut literal = vec![b'"'];
    for byte in text {
        literal.extend(matches!(byte, b'"' | b'\\').then_some(b'\\'));
        literal.push(byte);
    }
    literal.push(b'"');
    (literal.len() <= MAX_TOKEN).then(|| Token::new(Kind::Literal, &literal))
}
