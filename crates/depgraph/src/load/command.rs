//! Reads a step's shell line for the files that it names, declared or not.

use std::ffi::OsStr;
use std::mem;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rocsift_inventory::absolute;
use rocsift_syntax::shell::{self, Item};

/// How deep `sh -c "sh -c ..."` is followed.
const MOST_NESTED_SHELLS: usize = 4;

/// What a command names. Paths are absolute, and many are not files at all.
#[derive(Debug, Default)]
pub(crate) struct Named {
    /// Words that may be files or folders that it reads.
    pub(crate) read: Vec<PathBuf>,
    /// Files and folders that it copies, each with its destination.
    pub(crate) copied: Vec<(PathBuf, PathBuf)>,
    /// Files and folders that it writes.
    pub(crate) written: Vec<PathBuf>,
    /// The files that each `-lfoo` may mean.
    pub(crate) libraries: Vec<String>,
    /// The folders of `-L`.
    pub(crate) library_path: Vec<PathBuf>,
}

/// Finds what `line` names when it starts in `directory`, leaving out the words that are `known`.
pub(crate) fn named(line: &[u8], directory: &Path, known: &dyn Fn(&[u8]) -> bool) -> Named {
    let mut reader = Reader { named: Named::default(), directory: directory.into(), known };
    reader.line(line, 0);
    reader.named
}

struct Reader<'a> {
    named: Named,
    directory: PathBuf,
    known: &'a dyn Fn(&[u8]) -> bool,
}

impl Reader<'_> {
    fn line(&mut self, line: &[u8], depth: usize) {
        for item in shell::line(line) {
            let Item::Command(command) = item else { continue };
            let words: Vec<&[u8]> = command.words.iter().map(|word| &*word.text).collect();
            self.simple_command(&words, depth);
            command.inputs.iter().for_each(|word| self.argument(&word.text));
            let outputs = command.outputs.iter().map(|word| self.path(&word.text));
            self.named.written.extend(outputs.collect::<Vec<_>>());
        }
    }

    fn simple_command(&mut self, words: &[&[u8]], depth: usize) {
        match words {
            [b"cd", folder] => {
                self.directory = self.path(folder);
                self.named.read.push(self.directory.clone());
            }
            [_, b"-E", b"chdir", folder, rest @ ..] => {
                let inner = self.path(folder);
                let outer = mem::replace(&mut self.directory, inner);
                self.arguments(rest, depth);
                self.directory = outer;
            }
            [
                _,
                b"-E",
                b"echo" | b"make_directory" | b"rm" | b"remove" | b"remove_directory",
                ..,
            ]
            | [b"mkdir" | b"rm", ..] => {}
            [_, b"-E", tool, operands @ ..] if tool.starts_with(b"copy_directory") => {
                self.copy(operands, true);
            }
            [_, b"-E", tool, operands @ ..] if is_copier(tool) => self.copy(operands, false),
            [program, operands @ ..] if is_copier(program) => self.copy(operands, false),
            _ => self.arguments(words, depth),
        }
    }

    /// `SOURCE... DESTINATION`. With `contents`, what is in the sources lands in the destination.
    fn copy(&mut self, operands: &[&[u8]], contents: bool) {
        let into_first = operands.contains(&b"-t".as_slice());
        let mut operands: Vec<_> = operands.iter().filter(|word| !word.starts_with(b"-")).collect();
        if into_first && !operands.is_empty() {
            operands.rotate_left(1);
        }
        let Some((last, sources)) = operands.split_last() else { return };
        let destination = self.path(last);
        let is_folder = sources.len() > 1 || last.ends_with(b"/") || destination.is_dir();
        for word in sources {
            let source = self.path(word);
            let contents = contents || word.ends_with(b"/.") || word.ends_with(b"/");
            let wildcard = word.contains(&b'*');
            let copy = match source.file_name() {
                Some(name) if is_folder && !contents && !wildcard => destination.join(name),
                _ => destination.clone(),
            };
            self.named.written.push(copy.clone());
            self.named.copied.push((before_wildcard(source), copy));
        }
    }

    fn arguments(&mut self, words: &[&[u8]], depth: usize) {
        let mut previous: &[u8] = b"";
        for &word in words {
            match previous {
                b"-o" => self.named.written.push(self.path(word)),
                // A search path is not read as a whole.
                b"-L" => self.named.library_path.push(self.path(word)),
                b"-I" | b"-isystem" | b"-MF" | b"-MT" => {}
                flag @ [b'-', .., b'c']
                    if !flag.starts_with(b"--")
                        && word.contains(&b' ')
                        && depth < MOST_NESTED_SHELLS =>
                {
                    self.line(word, depth + 1);
                }
                _ => self.argument(word),
            }
            previous = word;
        }
    }

    fn argument(&mut self, word: &[u8]) {
        if let [b'-', b'L', folder @ ..] = word {
            self.named.library_path.push(self.path(folder));
        }
        let is_search_path =
            [b"-I".as_slice(), b"-L", b"-Wl,-rpath", b"PATH=", b"LD_LIBRARY_PATH="]
                .iter()
                .any(|flag| word.starts_with(flag));
        if is_search_path || (self.known)(word) {
            return;
        }
        let flags = word.split(|&byte| byte == b',');
        for library in flags.filter_map(|flag| flag.strip_prefix(b"-l")) {
            let library = String::from_utf8_lossy(library);
            self.named.libraries.extend(match library.strip_prefix(':') {
                Some(file) => vec![file.to_owned()],
                None => vec![format!("lib{library}.a"), format!("lib{library}.so")],
            });
        }
        let is_separator = |byte: &u8| b"=,;:".contains(byte);
        let whole = word.iter().any(is_separator).then_some(word);
        for part in word.split(is_separator).chain(whole) {
            let part = match part {
                [b'@', file @ ..] | [b'-', b'T', file @ ..] => file,
                [b'-', _, path @ ..] if path.starts_with(b"/") => path,
                [b'-', ..] => continue,
                _ => part,
            };
            if !part.is_empty() && !(self.known)(part) {
                self.named.read.push(before_wildcard(self.path(part)));
            }
        }
    }

    fn path(&self, word: &[u8]) -> PathBuf {
        absolute(&self.directory, OsStr::from_bytes(word))
    }
}

fn file_name(program: &[u8]) -> &[u8] {
    program.rsplit(|&byte| byte == b'/').next().unwrap_or_default()
}

fn is_copier(program: &[u8]) -> bool {
    matches!(
        file_name(program),
        b"cp"
            | b"rsync"
            | b"ln"
            | b"copy"
            | b"copy_if_different"
            | b"copy_if_newer"
            | b"create_symlink"
    )
}

/// `data/*.bin` stands for the folder `data`.
fn before_wildcard(path: PathBuf) -> PathBuf {
    if !path.as_os_str().as_bytes().contains(&b'*') {
        return path;
    }
    path.iter().take_while(|part| !part.as_bytes().contains(&b'*')).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> Named {
        named(line.as_bytes(), Path::new("/nowhere/build"), &|word| word == b"known.o")
    }

    fn paths(names: &[&str]) -> Vec<PathBuf> {
        names.iter().map(|name| Path::new("/nowhere").join(name)).collect()
    }

    #[test]
    fn follows_folders_quotes_and_redirections() {
        let named = read("cd ../src&&./gen 'a b' --spec=x.json known.o -I inc <in >>../build/out");
        let expected = ["src", "src/gen", "src/a b", "src/x.json", "src/in"];
        assert_eq!(named.read, paths(&expected));
        assert_eq!(named.written, paths(&["build/out"]));
    }

    #[test]
    fn finds_linker_scripts_and_libraries() {
        let named = read("/nowhere/cc -Wl,--version-script=../v.map -T../t.ld -Wl,-rpath,/x -lfoo");
        assert_eq!(named.read, paths(&["cc", "v.map", "t.ld"]));
        assert_eq!(named.libraries, ["libfoo.a", "libfoo.so"]);
    }

    #[test]
    fn a_copy_has_sources_and_destinations() {
        let named = read("cmake -E copy_directory ../data d && sh -c 'cp -r ../a ../b/*.bin out/'");
        let (sources, copies): (Vec<_>, Vec<_>) = named.copied.into_iter().unzip();
        assert_eq!((sources, &copies), (paths(&["data", "a", "b"]), &named.written));
        assert_eq!(named.written, paths(&["build/d", "build/out/a", "build/out"]));
    }
}
