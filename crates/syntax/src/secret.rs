//! Hides what may be a secret in a command, a setting or a generated file.
//!
//! A token can have any name and any form. So the test is the other way round: a value is shown
//! only if it is too short to be one, a path, or a compiler's option. Any other is replaced by its
//! hash, so that two versions can still be compared.

use std::borrow::Cow;

const MARK: &str = "<hidden:";
const HASH_DIGITS: usize = 16;
const LONGEST_HARMLESS: usize = 4;
const LONGEST_COMPILER_WORD: usize = 7;

const WORDS: &[&str] = &[
    "false",
    "notfound",
    "debug",
    "release",
    "relwithdebinfo",
    "minsizerel",
    "{commit}",
    "{hash}",
];
const PATH_STARTS: &[&str] = &[
    "{source}",
    "{build}",
    "CMakeFiles/",
    "./",
    "../",
    "/usr/",
    "/opt/",
    "/bin/",
    "/lib/",
    "/nix/",
];
const FILE_ENDINGS: &[&str] = &[
    "a", "c", "cc", "cmake", "cpp", "cu", "cuh", "cxx", "d", "f90", "h", "hip", "hpp", "in", "inc",
    "json", "o", "py", "sh", "so", "td", "txt", "yaml",
];
/// Options whose values are the compiler's own words.
const COMPILER_OPTIONS: &[&str] = &[
    "-O",
    "-W",
    "-f",
    "-g",
    "-l",
    "-m",
    "-std",
    "-x",
    "-arch",
    "--offload-",
    "--cuda-gpu-",
    "--generate-code",
];

/// One word, with a hash in place of the part that may be a secret. A second call changes nothing.
pub fn conceal(word: &str) -> Cow<'_, str> {
    if word.contains(MARK) || is_harmless(word) {
        return word.into();
    }
    let (name, value) = match word.split_once('=') {
        Some((name, value)) if is_name(name, value) => (&word[..=name.len()], value),
        _ => ("", word),
    };
    if !name.is_empty() && is_harmless(value) {
        return word.into();
    }
    let hash = blake3::hash(&crate::text::encode(value)).to_hex();
    format!("{name}{MARK}{}>", &hash[..HASH_DIGITS]).into()
}

/// A line with each word concealed, but for a directive and the macro that it names.
pub fn conceal_line(line: &str) -> String {
    let shown = if line.starts_with("#define ") || line.starts_with("#undef ") { 2 } else { 0 };
    let is_identifier = |word: &str| word.chars().all(|c| c.is_alphanumeric() || "#_".contains(c));
    let words = line.split(' ').enumerate();
    let words =
        words.map(
            |(at, word)| {
                if at < shown && is_identifier(word) { word.into() } else { conceal(word) }
            },
        );
    words.collect::<Vec<_>>().join(" ")
}

/// A command for people to read. Its program is no secret.
pub fn shown(command: &[String]) -> String {
    let words = command.iter().enumerate();
    let words = words.map(|(at, word)| if at == 0 { word.clone() } else { conceal_line(word) });
    without_hashes(&words.collect::<Vec<_>>().join(" "))
}

/// Concealed text without its hashes, for people.
pub fn without_hashes(text: &str) -> String {
    let mut parts = text.split(MARK);
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |shown, part| shown + "<hidden" + part.get(HASH_DIGITS..).unwrap_or(">"))
}

fn is_harmless(word: &str) -> bool {
    let word = word.trim_matches(['"', '\'', '\\']);
    let has_only = |extra: &str| word.chars().all(|c| c.is_alphanumeric() || extra.contains(c));
    if word.chars().count() <= LONGEST_HARMLESS
        || WORDS.iter().any(|it| it.eq_ignore_ascii_case(word))
    {
        return true;
    }
    if let Some(option) = word.strip_prefix('-') {
        return match option.split_at_checked(1) {
            Some(("I" | "L", path)) => is_harmless(path),
            Some(("D" | "U", _)) => has_only("-_"),
            _ if COMPILER_OPTIONS.iter().any(|start| word.starts_with(start)) => {
                // The compiler's own words are short, or in small letters and without a digit.
                let is_word = |part: &str| {
                    part.len() <= LONGEST_COMPILER_WORD
                        || part.bytes().all(|it| it.is_ascii_lowercase())
                };
                let mut parts = word.split(['=', ',']).skip(1).filter(|it| !is_harmless(it));
                has_only("-_+.,:=/{}[]")
                    && parts.all(|it| it.split(|c: char| !c.is_alphanumeric()).all(is_word))
            }
            _ => option.chars().all(|c| c.is_ascii_lowercase() || c == '-'),
        };
    }
    let is_target = ["gfx", "sm_", "compute_"].iter().any(|start| word.starts_with(start));
    let is_path = PATH_STARTS.iter().any(|start| word.starts_with(start))
        || word.rsplit_once('.').is_some_and(|(_, ending)| FILE_ENDINGS.contains(&ending));
    is_path && has_only("/._-+{}") || is_target && has_only("_:;+-")
}

/// Base64 ends in equals signs too.
fn is_name(name: &str, value: &str) -> bool {
    let name = name.trim_start_matches(['"', '\'']);
    name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c))
        && (name.starts_with('-') || value.contains(char::is_alphanumeric))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_cannot_be_a_secret_is_shown() {
        for (line, shown) in [
            ("-DV=1 -O2 -std=c++17 -I{source}/x a.cpp", "-DV=1 -O2 -std=c++17 -I{source}/x a.cpp"),
            ("--offload-arch=gfx90a:xnack+ T=Release", "--offload-arch=gfx90a:xnack+ T=Release"),
            ("-DKEY=\\\"hunter2\\\" MODE=swordfish", "-DKEY=<hidden> MODE=<hidden>"),
            ("-Wl,--defsym=madeUp0123456789=0 -march=x86-64", "<hidden> -march=x86-64"),
            ("--token hf_abcDEF123 -phunter2", "--token <hidden> <hidden>"),
            ("https://me:pw@host/a.txt c2VjcmV0cw==", "<hidden> <hidden>"),
            ("#define TOKEN \"hf_abcDEF123\"", "#define TOKEN <hidden>"),
        ] {
            let concealed = conceal_line(line);
            assert_eq!(without_hashes(&concealed), shown);
            assert_eq!(conceal_line(&concealed), concealed);
        }
        assert_ne!(conceal("A=first"), conceal("A=second"));
    }
}
