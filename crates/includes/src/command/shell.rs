//! Splits shell lines and response files into words.

use std::borrow::Cow;

pub(crate) type Word<'a> = Cow<'a, [u8]>;

/// A step of a shell line.
pub(crate) enum Step<'a> {
    /// A program and its arguments, without redirections.
    Run {
        words: Vec<Word<'a>>,
        /// Only the shell knows some word: it holds a variable or a command's output.
        expands: bool,
    },
    EnterSubshell,
    LeaveSubshell,
}

/// The steps of a line, whatever operators join them.
pub(crate) fn steps(line: &[u8]) -> Vec<Step<'_>> {
    let mut reader = Reader { text: line, at: 0, expands: false };
    let (mut steps, mut words) = (Vec::new(), Vec::new());
    loop {
        match line.get(reader.at) {
            Some(b' ' | b'\t' | b'\r') => reader.at += 1,
            Some(b'<' | b'>') => reader.skip_redirection(),
            Some(b'0'..=b'9') if line.get(reader.at + 1) == Some(&b'>') => reader.at += 1,
            end @ (None | Some(b'&' | b'|' | b';' | b'\n' | b'(' | b')')) => {
                let expands = std::mem::take(&mut reader.expands);
                if !words.is_empty() {
                    steps.push(Step::Run { words: std::mem::take(&mut words), expands });
                }
                match end {
                    None => return steps,
                    Some(b'(') => steps.push(Step::EnterSubshell),
                    Some(b')') => steps.push(Step::LeaveSubshell),
                    Some(_) => {}
                }
                reader.at += 1;
            }
            Some(_) => words.push(reader.word()),
        }
    }
}

/// The words of a response file, which has quotes and backslashes but no operators.
pub(crate) fn response_words(text: &[u8]) -> Vec<Word<'static>> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<Vec<u8>>, None);
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => word.get_or_insert_default().extend(bytes.next()),
            _ if quote == Some(byte) => quote = None,
            b'"' | b'\'' if quote.is_none() => quote = Some(byte),
            _ if quote.is_none() && byte.is_ascii_whitespace() => {
                words.extend(word.take().map(Cow::Owned));
            }
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words.extend(word.map(Cow::Owned));
    words
}

struct Reader<'a> {
    text: &'a [u8],
    at: usize,
    expands: bool,
}

impl<'a> Reader<'a> {
    fn word(&mut self) -> Word<'a> {
        let rest = &self.text[self.at..];
        let plain = rest.iter().position(|&byte| SPECIAL[usize::from(byte)]).unwrap_or(rest.len());
        self.at += plain;
        let mut word = Cow::Borrowed(&rest[..plain]);
        while let Some(byte) = self.next_if(|byte| !ends_word(byte)) {
            let word = word.to_mut();
            match byte {
                b'\\' => word.extend(self.next_if(|_| true).filter(|&byte| byte != b'\n')),
                b'\'' => self.copy_through(b'\'', word),
                b'"' => self.double_quoted(word),
                b'$' | b'`' => self.expansion(byte, word),
                _ => word.push(byte),
            }
        }
        word
    }

    fn double_quoted(&mut self, word: &mut Vec<u8>) {
        while let Some(byte) = self.next_if(|_| true) {
            match byte {
                b'"' => return,
                b'\\' => word.push(self.next_if(|next| b"\"\\$`".contains(&next)).unwrap_or(byte)),
                b'$' | b'`' => self.expansion(byte, word),
                _ => word.push(byte),
            }
        }
    }

    fn expansion(&mut self, opener: u8, word: &mut Vec<u8>) {
        self.expands = true;
        word.push(b'$');
        if opener == b'`' {
            self.copy_through(b'`', word);
        } else if self.next_if(|byte| byte == b'(').is_some() {
            self.copy_through(b')', word);
        }
    }

    fn copy_through(&mut self, closer: u8, word: &mut Vec<u8>) {
        word.extend(std::iter::from_fn(|| self.next_if(|byte| byte != closer)));
        self.next_if(|_| true);
    }

    fn skip_redirection(&mut self) {
        while self.next_if(|byte| b"<>& \t".contains(&byte)).is_some() {}
        self.word();
    }

    fn next_if(&mut self, wanted: impl Fn(u8) -> bool) -> Option<u8> {
        let byte = self.text.get(self.at).copied().filter(|&byte| wanted(byte))?;
        self.at += 1;
        Some(byte)
    }
}

const fn ends_word(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n' | b'&' | b'|' | b';' | b'(' | b')' | b'<' | b'>')
}

/// The bytes that end the part of a word that needs no unquoting.
const SPECIAL: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0;
    while byte < 128 {
        table[byte as usize] =
            ends_word(byte) || matches!(byte, b'\\' | b'\'' | b'"' | b'$' | b'`');
        byte += 1;
    }
    table
};
