//! Seeded random manifests, valid and damaged, judged by the real Ninja.

use std::fmt::Write;

use fastrand::Rng;
use rocsift_ninja::Manifest;
use rocsift_testkit::{Scratch, require};

use crate::oracle::{assert_agrees, names, tool};

#[test]
fn random_manifests_mean_what_they_do_to_ninja() {
    require!("ninja");
    for seed in 0..40 {
        println!("seed {seed}");
        let tree = generate(seed, 30);
        let manifest = Manifest::load(tree.root(), "build.ninja").unwrap();
        assert_agrees(&manifest);
        let roots = tool(&manifest, ["targets", "depth", "1"]);
        let roots: Vec<_> = roots.lines().map(|line| line.rsplit_once(": ").unwrap().0).collect();
        assert_eq!(names(&manifest, &manifest.defaults()), roots);
    }
}

#[test]
fn a_manifest_of_many_buffers_is_read_like_a_small_one() {
    require!("ninja");
    let tree = generate(99, 2500);
    assert!(tree.read("build.ninja").len() > 1 << 20);
    assert_agrees(&Manifest::load(tree.root(), "build.ninja").unwrap());
}

#[test]
fn damaged_manifests_are_refused_just_when_ninja_refuses_them() {
    require!("ninja");
    let (mut rng, mut refused) = (Rng::with_seed(1), 0);
    let rounds = 300;
    for seed in 0..rounds {
        let tree = generate(seed, 3);
        let mut text = tree.read("build.ninja").into_bytes();
        let at = rng.usize(..text.len());
        match rng.u8(..8) {
            0 => text.truncate(at),
            1 | 2 => drop(text.remove(at)),
            _ => text.insert(at, *rng.choice(b"$$ :|\n\n#=\t\r{").unwrap()),
        }
        tree.write("build.ninja", &text);
        let ours = Manifest::load(tree.root(), "build.ninja");
        let theirs = tree.command("ninja").args(["-t", "rules"]).output().unwrap();
        let text = String::from_utf8_lossy(&text);
        assert_eq!(ours.is_ok(), theirs.status.success(), "{ours:?}\n{theirs:?}\n{text}");
        refused += u64::from(ours.is_err());
    }
    assert!((rounds / 10..rounds * 9 / 10).contains(&refused), "{refused} were refused");
}

fn generate(seed: u64, statements: usize) -> Scratch {
    let mut generator = Generator {
        rng: Rng::with_seed(seed),
        tree: Scratch::with(&[]),
        serial: 0,
        outputs: Vec::new(),
        long_list: Vec::new(),
    };
    let body = generator.file(statements, &mut vec!["phony".into()]);
    let text = format!("pool two\n  depth = 2\nbuild first: phony\n{body}");
    let line_end = if seed % 5 == 4 { "\r\n" } else { "\n" };
    generator.tree.write("build.ninja", text.replace('\n', line_end));
    generator.tree
}

struct Generator {
    rng: Rng,
    tree: Scratch,
    serial: usize,
    outputs: Vec<String>,
    /// Drifts from edge to edge, as CMake's lists do.
    long_list: Vec<String>,
}

impl Generator {
    fn file(&mut self, statements: usize, rules: &mut Vec<String>) -> String {
        let mut text = self.rule(rules);
        for _ in 0..statements {
            text += &match self.rng.u8(..20) {
                0..3 => self.binding(""),
                3 => self.rule(rules),
                4 => self.pick(&["\n", "   \n", "# note $\n", "  # build x: y\n"]).into(),
                5 if statements > 2 => self.inclusion(rules),
                _ => self.edge(rules),
            };
        }
        text
    }

    fn inclusion(&mut self, rules: &mut Vec<String>) -> String {
        let name = self.fresh("sub/part");
        let (keyword, rules) =
            if self.rng.bool() { ("include", rules) } else { ("subninja", &mut rules.clone()) };
        let text = self.file(2, rules);
        self.tree.write(&name, text);
        format!("{keyword} {name}\n")
    }

    fn rule(&mut self, rules: &mut Vec<String>) -> String {
        let name = self.fresh("r.");
        let uses = self.pick(&["$in $out", "$in_newline", "${out}.d $description", "$depfile"]);
        let (command, description) = (self.value(), self.value());
        let more = self.pick(&["", "  pool = two\n", "  depfile = $out.d\n", "  # no more\n"]);
        rules.push(name.clone());
        format!(
            "rule {name}\n  command = run {command} {uses}\n  description = {description}\n{more}"
        )
    }

    fn edge(&mut self, rules: &[String]) -> String {
        let outputs: Vec<_> = (0..self.rng.usize(1..4)).map(|_| self.output()).collect();
        let mut text = String::from("build");
        let explicit = self.rng.usize(..=outputs.len());
        for (index, output) in outputs.iter().enumerate() {
            write!(text, "{} {output}", if index == explicit { " |" } else { "" }).unwrap();
        }
        let rule = &rules[self.rng.usize(..rules.len())];
        write!(text, "{}{rule} ", self.pick(&[": ", ":", " : $\n  "])).unwrap();
        for mark in ["", "|", " || ", " |@ "] {
            if self.rng.bool() {
                write!(text, "{mark}{}", self.inputs()).unwrap();
                text += if text.ends_with('|') { " " } else { "" };
            }
        }
        text.push('\n');
        for _ in 0..self.rng.usize(..3) {
            text += &self.binding("  ");
        }
        self.outputs.extend(outputs);
        text
    }

    fn output(&mut self) -> String {
        let stem = self.pick(&["o", "./d/../o", "d//it's$ ", "/abs/../../o", "../o$:", "é$$", "#"]);
        self.fresh(stem)
    }

    fn inputs(&mut self) -> String {
        if self.rng.bool() {
            return (0..self.rng.usize(..4)).map(|_| self.input(true)).collect();
        }
        while self.long_list.len() < 40 {
            let input = self.input(false);
            self.long_list.push(input);
        }
        let (at, input) = (self.rng.usize(..self.long_list.len()), self.input(false));
        match self.rng.u8(..8) {
            0 => self.long_list.insert(at, input),
            1 => drop(self.long_list.remove(at)),
            2 => self.long_list[at] = input,
            // Joins two paths into one.
            3 => self.long_list[at] = "joined".into(),
            4 => return format!("s${{a}} {}", self.long_list.concat()),
            _ => {}
        }
        self.long_list.concat()
    }

    /// A path and the space after it.
    fn input(&mut self, variables: bool) -> String {
        let path = match self.rng.u8(..4) {
            0 if !self.outputs.is_empty() => self.rng.choice(&self.outputs).unwrap().clone(),
            1 if variables => format!("s{}/x", self.pick(&["$a", "${b.c}", "$unset"])),
            _ => {
                let stem = self.pick(&["src/file", "src/./a$ b", "x/.hid$\n   den", "a/b/../c$:"]);
                format!("{stem}{}", self.rng.u8(..20))
            }
        };
        path + self.pick(&[" ", " ", "  ", " $\n    "])
    }

    fn binding(&mut self, indent: &str) -> String {
        let name = self.pick(&["a", "b", "b.c", "x-y", "description", "depfile"]);
        format!("{indent}{name}{}{}\n", self.pick(&["=", " = "]), self.value())
    }

    fn value(&mut self) -> String {
        let pieces =
            ["w", " ", "$$", "$ ", "$:", ":|#", "${a}", "$b.c", "${b.c}", "$x-y ", "$\n  "];
        (0..self.rng.usize(..4)).map(|_| self.pick(&pieces)).collect()
    }

    fn fresh(&mut self, stem: &str) -> String {
        self.serial += 1;
        format!("{stem}{}", self.serial)
    }

    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.rng.usize(..choices.len())]
    }
}
