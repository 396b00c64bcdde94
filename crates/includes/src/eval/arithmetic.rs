//! The arithmetic of `#if`, over values that may be unknown.

use super::token::{Kind, Token};

const MAX_DEPTH: usize = 256;

#[derive(Clone, Copy)]
struct Number {
    bits: i64,
    unsigned: bool,
}

/// `None` is a value that is not known.
type Value = Option<Number>;

struct SyntaxError;

/// Whether the fully expanded condition holds, if that is certain.
pub(super) fn evaluate(tokens: &[Token]) -> Option<bool> {
    let mut parser = Parser { tokens, depth: 0 };
    let value = parser.expression(0).ok()?;
    truth(value).filter(|_| parser.tokens.is_empty())
}

struct Parser<'a> {
    tokens: &'a [Token],
    depth: usize,
}

const UNARY: u8 = 13;

impl Parser<'_> {
    /// Parses operators that bind at least as tightly as `minimum`.
    fn expression(&mut self, minimum: u8) -> Result<Value, SyntaxError> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(SyntaxError);
        }
        let mut left = self.operand()?;
        while let Some(operator) = self.tokens.first().map(spelling)
            && let Some(level) = precedence(operator).filter(|&level| level >= minimum)
        {
            self.tokens = &self.tokens[1..];
            left = if operator == b"?" {
                let then = self.expression(0)?;
                self.expect(":")?;
                choose(left, then, self.expression(level)?)
            } else {
                binary(operator, left, self.expression(level + 1)?)
            };
        }
        self.depth -= 1;
        Ok(left)
    }

    fn operand(&mut self) -> Result<Value, SyntaxError> {
        let token = self.tokens.split_off_first().ok_or(SyntaxError)?;
        let with = |value: Value, change: fn(i64) -> i64| {
            value.map(|number| Number { bits: change(number.bits), ..number })
        };
        Ok(match (token.kind, spelling(token)) {
            (_, b"(") => {
                let inner = self.expression(0)?;
                self.expect(")")?;
                inner
            }
            (_, b"!") => boolean(truth(self.expression(UNARY)?).map(|value| !value)),
            (_, b"-") => with(self.expression(UNARY)?, i64::wrapping_neg),
            (_, b"~") => with(self.expression(UNARY)?, |bits| !bits),
            (_, b"+") => self.expression(UNARY)?,
            (Kind::Number, text) => number(text),
            (Kind::Literal, &[b'\'', byte @ ..0x80, b'\'']) => signed(byte.into()),
            (Kind::Literal | Kind::Unknown, _) => None,
            (Kind::Identifier, name) if name.starts_with(b"__has_") => None,
            (Kind::Identifier | Kind::Painted, _) => signed(0),
            (Kind::Punctuator | Kind::Placemarker, _) => return Err(SyntaxError),
        })
    }

    fn expect(&mut self, text: &str) -> Result<(), SyntaxError> {
        self.tokens.split_off_first().filter(|token| token.is(text)).map(drop).ok_or(SyntaxError)
    }
}

/// The token's text, with C++'s operator words as symbols.
fn spelling(token: &Token) -> &[u8] {
    match &*token.text {
        b"and" => b"&&",
        b"or" => b"||",
        b"not" => b"!",
        b"not_eq" => b"!=",
        b"bitand" => b"&",
        b"bitor" => b"|",
        b"xor" => b"^",
        b"compl" => b"~",
        text => text,
    }
}

fn precedence(operator: &[u8]) -> Option<u8> {
    Some(match operator {
        b"," => 1,
        b"?" => 2,
        b"||" => 3,
        b"&&" => 4,
        b"|" => 5,
        b"^" => 6,
        b"&" => 7,
        b"==" | b"!=" => 8,
        b"<" | b">" | b"<=" | b">=" => 9,
        b"<<" | b">>" => 10,
        b"+" | b"-" => 11,
        b"*" | b"/" | b"%" => 12,
        _ => return None,
    })
}

fn binary(operator: &[u8], left: Value, right: Value) -> Value {
    match (operator, truth(left), truth(right)) {
        (b",", ..) => return right,
        (b"&&", Some(false), _) | (b"&&", _, Some(false)) => return signed(0),
        (b"||", Some(true), _) | (b"||", _, Some(true)) => return signed(1),
        (b"&&" | b"||", Some(_), right) => return boolean(right),
        _ => {}
    }
    let (left, right) = (left?, right?);
    let shifts = matches!(operator, b"<<" | b">>");
    let unsigned = left.unsigned || right.unsigned && !shifts;
    let widen =
        |number: Number| if unsigned { i128::from(number.bits as u64) } else { number.bits.into() };
    let (a, b) = (widen(left), widen(right));
    let result = match operator {
        b"==" => return boolean(Some(a == b)),
        b"!=" => return boolean(Some(a != b)),
        b"<" => return boolean(Some(a < b)),
        b">" => return boolean(Some(a > b)),
        b"<=" => return boolean(Some(a <= b)),
        b">=" => return boolean(Some(a >= b)),
        b"|" => a | b,
        b"^" => a ^ b,
        b"&" => a & b,
        b"+" => a + b,
        b"-" => a - b,
        b"*" => a.wrapping_mul(b),
        b"/" => a.checked_div(b)?,
        b"%" => a.checked_rem(b)?,
        b"<<" if (0..64).contains(&b) => a << b,
        b">>" if (0..64).contains(&b) => a >> b,
        _ => return None,
    };
    Some(Number { bits: result as i64, unsigned })
}

/// Both arms must be known, since either can make the result unsigned.
fn choose(condition: Value, then: Value, otherwise: Value) -> Value {
    let (then, otherwise) = (then?, otherwise?);
    let bits =
        if then.bits == otherwise.bits || truth(condition)? { then.bits } else { otherwise.bits };
    Some(Number { bits, unsigned: then.unsigned || otherwise.unsigned })
}

fn number(text: &[u8]) -> Value {
    let text = std::str::from_utf8(text).ok()?.replace('\'', "").to_ascii_lowercase();
    let digits = text.trim_end_matches(['u', 'l', 'z']);
    let (radix, start) = match digits.as_bytes() {
        [b'0', b'x', ..] => (16, 2),
        [b'0', b'b', ..] => (2, 2),
        [b'0', ..] => (8, 0),
        _ => (10, 0),
    };
    let bits = u64::from_str_radix(&digits[start..], radix).ok()? as i64;
    Some(Number { bits, unsigned: bits < 0 || text.contains('u') })
}

fn signed(bits: i64) -> Value {
    Some(Number { bits, unsigned: false })
}

fn boolean(value: Option<bool>) -> Value {
    signed(value?.into())
}

fn truth(value: Value) -> Option<bool> {
    value.map(|number| number.bits != 0)
}
