//! Seeded sequences of edits, against git's own diff of everything on disk.

use rocsift_testkit::require;

use crate::Project;

/// Names that sort differently as files and as folders, and that can replace each other.
const PATHS: [&str; 9] =
    ["a", "a.c", "a/b", "a-b", "a/b/c", "dir", "dir/b.c", "dir/sub", "dir/sub/c.c"];

const PRELUDE: &str = r#"clear() {
    above=$(dirname $1)
    while [ $above != . ]; do [ -d $above ] || rm -f $above; above=$(dirname $above); done
    rm -rf $1; mkdir -p $(dirname $1)
}"#;

const ORACLE: &str = r#"export GIT_INDEX_FILE=$PWD/../oracle; rm -f "$GIT_INDEX_FILE"; git add -A
    git diff --cached --no-renames --raw main | awk '{
        print ($5 == "M" && $1 != ":" $2 ? "T" : $5), $6 }'"#;

fn step(random: &mut fastrand::Rng) -> String {
    let path = PATHS[random.usize(..PATHS.len())];
    match random.u8(..10) {
        0..3 => format!("clear {path}; echo {} >{path}", random.char('a'..='c')),
        3 => format!("clear {path}"),
        4 => format!("clear {path}; ln -s nowhere {path}"),
        5 => format!("if [ -f {path} ]; then chmod +x {path}; fi"),
        6 => format!("git add -A {path} || true"),
        7 => format!("git rm -qrf --cached {path} || true"),
        8 => "git commit -q --allow-empty -m step".into(),
        _ => "git reset -q main".into(),
    }
}

#[test]
fn the_change_is_what_git_would_commit() {
    require!("git", "awk");
    let mut random = fastrand::Rng::with_seed(9);
    for _ in 0..4 {
        let project = Project::new();
        for _ in 0..15 {
            let steps = [(); 3].map(|()| step(&mut random)).join("\n");
            let oracle = project.sh(&format!("{PRELUDE}\n{steps}\n{ORACLE}"));
            let found = project.certain(&project.change("main"));
            let mut lists =
                [Vec::from_iter(found.split_terminator(", ")), oracle.lines().collect()];
            lists.iter_mut().for_each(|list| list.sort_unstable());
            assert_eq!(lists[0], lists[1], "after:\n{steps}");
        }
    }
}
