//! Input that would make a naive preprocessor hang, overflow or run out of memory.

use rocsift_includes::fuzz;
use rocsift_testkit::require;

use crate::project::Project;

#[test]
fn tangles_end_and_lose_no_header() {
    require!("gcc");
    let doubling: String = (1..60).map(|n| format!("#define M{n} M{0}+M{0}\n", n - 1)).collect();
    let coins: String = (0..2000)
        .map(|n| format!("#if __has_attribute(a)\n#undef V\n#define V {n}\n#endif\n"))
        .collect();
    let conditions = [
        format!("{doubling}#if M59"),
        format!("#if {}1{}", "(".repeat(20_000), ")".repeat(20_000)),
        format!("#define F(x) x\n#if {}1{}", "F(".repeat(1000), ")".repeat(1000)),
        format!("{coins}#if V == 7"),
        "#include \"loop.h\"\n#include \"loop.h\"\n#if 1".into(),
        "#endif\n#else\n#include \"fifo\"\n#include \"/dev/zero\"\n#include \"cycle/x.h\"\n#if 1"
            .into(),
    ];
    let project =
        Project::with(&[("a.h", ""), ("loop.h", "#include \"loop.h\"\n#include \"loop.h\"")]);
    project.dir.sh("mkfifo fifo && ln -s cycle cycle && echo @self.rsp @self.rsp >self.rsp");
    let mut line = String::from("gcc @self.rsp -c 0.c; gcc -c");
    for (index, condition) in conditions.iter().enumerate() {
        project.dir.write(format!("{index}.c"), format!("{condition}\n#include \"a.h\"\n"));
        line += &format!(" {index}.c");
    }
    assert_eq!(project.readers(&project.scan(&line), "a.h"), Vec::from_iter(0..=conditions.len()));
}

#[test]
fn noise_never_panics() {
    let pieces: Vec<&str> = "\n|\n#if |\n#define A|\n#define F(x,...)|\n#include |\n#endif|\n#elif |\n#|A|F|x|(|)|,|##|#|\
        \"|'|R\"|1|/*|*/|//|\\|??/|%:|<|>|?|:| |\r|defined|__VA_OPT__|__has_include|_Pragma(\"p|.incbin |\
        cc | -c | a.c | -x|@rsp|&&|$(|`| -Xarch_a | -Wp,| sh -c | env "
        .split('|')
        .collect();
    let mut random = fastrand::Rng::with_seed(1);
    let (mut certain, mut units) = (0, 0);
    for _ in 0..4000 {
        let noise: String =
            (0..random.usize(..40)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        certain += fuzz::preprocess(noise.as_bytes());
        units += fuzz::command(format!("cc {noise}").as_bytes());
    }
    assert!(certain > 0 && units > 0);
}
