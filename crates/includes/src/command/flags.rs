//! Sorts a compiler's arguments: sources, preprocessor settings, flags to ask the compiler about,
//! and flags that cannot matter.

use super::{Language, Word, language_of};
use crate::bytes::{digest, split_once, text};

/// A flag that we apply ourselves, so that units which differ only in these share one query.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Setting {
    pub kind: Kind,
    pub value: Vec<u8>,
    /// From `-Xarch_`: `host`, `device` or an architecture.
    pub only: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub(crate) enum Kind {
    Define,
    Undefine,
    Include,
    Macros,
    Precompiled,
    QuoteFolder,
    Folder,
    SystemFolder,
    AfterFolder,
    /// Searched by `#embed` or by the assembler.
    DataFolder,
}

/// Longer spellings come before their prefixes.
const SETTINGS: &[(&str, Kind)] = &[
    ("-D", Kind::Define),
    ("-I", Kind::Folder),
    ("-U", Kind::Undefine),
    ("-isystem", Kind::SystemFolder),
    ("-iquote", Kind::QuoteFolder),
    ("-idirafter", Kind::AfterFolder),
    ("-include-pch", Kind::Precompiled),
    ("-include", Kind::Include),
    ("-imacros", Kind::Macros),
    ("-iwithprefixbefore", Kind::Folder),
    ("-iwithprefix", Kind::AfterFolder),
    ("--define-macro", Kind::Define),
    ("--undefine-macro", Kind::Undefine),
    ("--include-directory-after", Kind::AfterFolder),
    ("--include-directory", Kind::Folder),
    ("--include-path", Kind::Folder),
    ("--include", Kind::Include),
    ("--pre-include", Kind::Include),
    ("--imacros", Kind::Macros),
    ("--embed-dir", Kind::DataFolder),
];

/// Flags whose value is the next word, and which the compiler is asked about.
const ASKED_WITH_VALUE: &str = "-target -arch -isysroot --sysroot -B -F -A --config -specs -imultilib \
    -gcc-toolchain -resource-dir -cxx-isystem -isystem-after -iwithsysroot -stdlib++-isystem \
    -iframework -ivfsoverlay --std -Xopenmp-target -Xcompiler -ccbin --offload-arch";

/// Flags whose value is the next word, and which leave the preprocessor alone.
const IGNORED_WITH_VALUE: &str = "-MF -MT -MQ -MJ -mllvm -Xlinker -Xassembler -Xoffload-linker -L -l \
    -T -u -z -e --param -dumpbase -dumpdir -dumpbase-ext -aux-info --serialize-diagnostics \
    -add-plugin -plugin -dependency-file -Xcuda-ptxas -Xanalyzer -rpath -framework -wrapper";

/// The same, where the value is a file that the compiler reads.
const READING_VALUE: &str = "-load -mlink-builtin-bitcode -mlink-bitcode-file";

/// The programs that the driver looks for behind `-B` when it compiles.
const PASSES: [&str; 3] = ["as", "cc1", "cc1plus"];

/// The starts of flags that leave the preprocessor alone, or that would make a query write files.
const IGNORED: &[&str] = &[
    "-W",
    "-M",
    "-L",
    "-l",
    "-pedantic",
    "-pipe",
    "-save-temps",
    "--save-temps",
    "-dump",
    "-cuid",
    "-fdiagnostics-",
    "-fcolor-",
    "-fno-color-",
    "-fmessage-length",
    "-ffunction-sections",
    "-fdata-sections",
    "-fvisibility",
    "-fno-semantic-interposition",
    "-fno-lifetime-dse",
    "-fcommon",
    "-fno-common",
    "-fstrict-aliasing",
    "-fno-strict-aliasing",
    "-fomit-frame-pointer",
    "-fno-omit-frame-pointer",
    "-fdebug-",
    "-ffile-prefix-map",
    "-fmacro-prefix-map",
    "-frandom-seed",
    "-ftime-",
    "-fplugin",
    "-fpass-plugin",
    "-fprofile-use",
    "-fprofile-instr-use",
    "-fprofile-sample-use",
    "-fprofile-list",
    "-fsanitize-ignorelist",
    "-fsanitize-blacklist",
    "-fmodule-",
    "-fdeps-",
    "-fpch-",
    "-fno-pch-",
    "-emit-",
    "-fdump-",
    "-fopt-info",
    "-fuse-ld",
    "-fsave-optimization-record",
    "-fstack-usage",
    "-ftemplate-",
    "-fconstexpr-",
    "-ferror-limit",
    "-fmax-errors",
    "-fdirectives-only",
    "-parallel-jobs",
    "-Rpass",
    "-mllvm",
    "--hip-link",
];

#[derive(Default)]
pub(super) struct Flags {
    /// Each with the `-x` in force.
    pub sources: Vec<(Vec<u8>, Option<String>)>,
    pub settings: Vec<Setting>,
    pub asked: Vec<Vec<u8>>,
    /// Values that may be paths.
    pub named: Vec<Vec<u8>>,
    pub output: Vec<u8>,
    pub compiles: bool,
    pub writes_depfile: bool,
    /// The output keeps comments or layout.
    pub verbatim: bool,
    /// A warning about layout may fail the build.
    pub strict_layout: bool,
    /// A flag changes the search in a way that we do not follow.
    pub unclear: bool,
    language: Option<String>,
    prefix: Vec<u8>,
    /// What `-Wp,`, `-Xpreprocessor` and `-Xclang` carry, with the flag that would carry it again.
    forwarded: Vec<(&'static str, Vec<u8>)>,
}

type Words<'a, 'b> = &'a mut dyn Iterator<Item = &'b [u8]>;

impl Flags {
    pub(super) fn parse(words: &[Word<'_>]) -> Self {
        let mut flags = Self::default();
        let mut words = words.iter().map(|word| &**word);
        while let Some(word) = words.next() {
            flags.argument(word, &mut words);
        }
        flags.take_forwarded();
        flags
    }

    fn argument(&mut self, word: &[u8], rest: Words<'_, '_>) {
        let mut value = |joined: &[u8]| match joined {
            [] => rest.next().unwrap_or_default().to_vec(),
            _ => joined.to_vec(),
        };
        match word {
            b"-c" | b"-S" | b"-fsyntax-only" | b"--precompile" => self.compiles = true,
            b"-E" | b"-M" | b"-MM" | b"-C" | b"-CC" | b"-P" | b"-dM" | b"-dD" => {
                self.verbatim = true
            }
            b"-Werror"
            | b"-Werror=all"
            | b"-Werror=most"
            | b"-Werror=comment"
            | b"-Werror=comments"
            | b"-Werror=undef"
            | b"-Werror=misleading-indentation" => self.strict_layout = true,
            b"-MD" | b"-MMD" => self.writes_depfile = true,
            b"-I-" | b"--include-barrier" | b"-traditional-cpp" | b"-traditional" => {
                self.unclear = true;
            }
            b"-Xclang" => self.forwarded.push(("-Xclang", value(b""))),
            b"-Xpreprocessor" => self.forwarded.push(("-Xpreprocessor", value(b""))),
            b"-iprefix" => self.prefix = value(b""),
            b"--output" => self.output = value(b""),
            [b'-', b'o', joined @ ..] => self.output = value(joined),
            [b'-', b'x', joined @ ..] => {
                self.language = Some(text(&value(joined))).filter(|name| name != "none");
            }
            [b'-', b'W', b'p', b',', list @ ..] => {
                let parts = list.split(|&byte| byte == b',');
                self.forwarded.extend(parts.map(|part| ("-Xpreprocessor", part.to_vec())));
            }
            [b'-', b'W', b'a', b',', list @ ..] => self.assembler_options(list),
            [b'-', _, ..] => match word.strip_prefix(b"-Xarch_") {
                Some(scope) => self.scoped(word, scope, rest),
                None if self.setting(word, rest) => {}
                None => self.other(word, rest),
            },
            _ => self.input(word),
        }
    }

    fn input(&mut self, word: &[u8]) {
        let built: [&[u8]; 4] = [b".o", b".a", b".so", b".obj"];
        let is_source = match &self.language {
            Some(name) => {
                Language::named(name).is_some() && !built.iter().any(|end| word.ends_with(end))
            }
            None => language_of(word).is_some(),
        };
        if is_source && word != b"-" {
            self.sources.push((word.to_vec(), self.language.clone()));
        }
    }

    /// Takes `word` if it is a [`Setting`].
    fn setting(&mut self, word: &[u8], rest: Words<'_, '_>) -> bool {
        if !matches!(word, [_, b'D' | b'I' | b'U' | b'i' | b'-', ..])
            || word.starts_with(b"-isystem-")
        {
            return false;
        }
        let found = SETTINGS.iter().find(|(flag, _)| word.starts_with(flag.as_bytes()));
        let Some(&(flag, kind)) = found else { return false };
        let value = match &word[flag.len()..] {
            [] => rest.next().unwrap_or_default(),
            [b'=', value @ ..] if flag.starts_with("--") => value,
            _ if flag.starts_with("--") => return false,
            joined => joined,
        };
        let prefix = if flag.starts_with("-iwithprefix") { &self.prefix[..] } else { &[] };
        self.settings.push(Setting { kind, value: [prefix, value].concat(), only: None });
        true
    }

    fn scoped(&mut self, flag: &[u8], scope: &[u8], rest: Words<'_, '_>) {
        let word = rest.next().unwrap_or_default();
        // A separate value comes behind a second `-Xarch_`.
        if !self.setting(word, &mut rest.skip(1)) {
            self.asked.extend([flag.to_vec(), word.to_vec()]);
        } else if let Some(setting) = self.settings.last_mut() {
            let scope = setting.only.insert(text(scope));
            let marker = scope_marker(scope).map(|name| [b"-D", name.as_bytes()].concat());
            if let Some(marker) = marker.filter(|marker| !self.asked.contains(marker)) {
                self.asked.extend([flag.to_vec(), marker]);
            }
        }
    }

    fn other(&mut self, word: &[u8], rest: Words<'_, '_>) {
        if let Some((_, value)) = split_once(word, b'=')
            && names_a_file(word)
        {
            self.named.push(value.to_vec());
        }
        // A module map makes one header bring in the others of its module.
        self.unclear |= matches!(word, b"-fmodules" | b"-ivfsoverlay");
        if is_listed(IGNORED_WITH_VALUE, word) {
            rest.next();
        } else if is_listed(READING_VALUE, word) {
            self.named.extend(rest.next().map(<[u8]>::to_vec));
        } else if is_listed(ASKED_WITH_VALUE, word) {
            let value = rest.next().unwrap_or_default();
            self.named.extend(names_a_file(word).then(|| value.to_vec()));
            self.name_passes(&[word, value].concat());
            self.asked.extend([word.to_vec(), value.to_vec()]);
        } else if !is_ignored(word) {
            self.name_passes(word);
            self.asked.push(word.to_vec());
        }
    }

    /// What follows `-B` is a folder, or the start of each program's name.
    fn name_passes(&mut self, flag: &[u8]) {
        let Some(prefix) = flag.strip_prefix(b"-B") else { return };
        for pass in PASSES.map(str::as_bytes) {
            self.named.extend([[prefix, pass].concat(), [prefix, b"/", pass].concat()]);
        }
    }

    fn assembler_options(&mut self, list: &[u8]) {
        let mut parts = list.split(|&byte| byte == b',');
        while let Some(part) = parts.next() {
            if let Some(joined) = part.strip_prefix(b"-I") {
                let value =
                    if joined.is_empty() { parts.next().unwrap_or_default() } else { joined };
                self.settings.push(Setting {
                    kind: Kind::DataFolder,
                    value: value.into(),
                    only: None,
                });
            }
        }
    }

    /// Drivers put forwarded flags after their own, wherever they stood.
    fn take_forwarded(&mut self) {
        let forwarded = std::mem::take(&mut self.forwarded);
        let mut rest = forwarded.iter();
        while let Some((carrier, word)) = rest.next() {
            let mut values = rest.by_ref().map(|(_, word)| &word[..]);
            if matches!(&word[..], b"-MD" | b"-MMD") {
                values.next();
            } else if !self.setting(word, &mut values) {
                let before = self.asked.len();
                self.other(word, &mut values);
                for asked in self.asked.split_off(before) {
                    self.asked.extend([carrier.as_bytes().to_vec(), asked]);
                }
            }
        }
    }
}

/// The macro by which a query learns in which passes a flag for an architecture holds. That varies:
/// `-Xarch_gfx90a` does not hold for `gfx90a:xnack-`. `None` for the scopes that are clear.
pub(crate) fn scope_marker(scope: &str) -> Option<String> {
    let is_clear = matches!(scope, "host" | "device");
    (!is_clear).then(|| format!("ROCSIFT_SCOPE_{:x}", digest(&scope)))
}

fn is_listed(list: &str, word: &[u8]) -> bool {
    // Most flags are warnings and features, which never take a separate value.
    !matches!(word, [_, b'W' | b'O', ..])
        && (!word.starts_with(b"-f") || word == b"-framework")
        && list.as_bytes().split(|&byte| byte == b' ').any(|flag| flag == word)
}

fn is_ignored(word: &[u8]) -> bool {
    matches!(word, b"-w" | b"-v" | b"-H" | b"-s" | b"-shared" | b"-rdynamic" | b"-###")
        || word.starts_with(b"-g") && !word.starts_with(b"-gcc")
        // Comparing byte by byte in place beats a call for each of so many short words.
        || IGNORED.iter().any(|start| start.bytes().eq(word.iter().copied().take(start.len())))
}

/// Whether the flag's value is a file that the compiler reads.
fn names_a_file(flag: &[u8]) -> bool {
    let name = split_once(flag, b'=').map_or(flag, |(name, _)| name);
    let ends = [
        "list", "plugin", "config", "specs", "-use", "-file", "overlay", "-profile", "-script",
        "-lib",
    ];
    ends.iter().any(|end| name.ends_with(end.as_bytes())) && name != b"-fdeps-file"
}
