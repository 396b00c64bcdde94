//! Host code. The seeded test of the `observe` crate looks for misses; these look at the rest.

use rocsift_symbols::{Error, Linkage, Options, Program};
use rocsift_testkit::require;

use crate::{Build, changed};

const SOURCE: &str = r#"
static const int tiles[] = {16, 32, 64, 128}, sizes[] = {1, 2, 3, 4};
static int counter = 5;
extern "C" int puts(const char *);
/* room */
int tile(int i) { return tiles[i]; }
int size(int i) { return sizes[i]; }
int count() { return counter++; }
int greet() { return puts("hello"); }
double scale(double x) { return x * 2.75; }
int pick(int i) {
  switch (i) { case 0: return puts("a0"); case 1: return greet() + 1; case 2: return size(1) * 3;
    case 3: return tile(i) - 1; case 4: return count() + 7; }
  return 0;
}
"#;

const ROOM: &str =
    r#"int more[99] = {1}; int added(int i) { return puts("other") + more[i] * 1.5; }"#;

#[test]
fn an_edit_changes_only_the_functions_that_hold_or_read_it() {
    require!("g++", "clang++-19");
    for compiler in ["g++ -O0", "g++ -O2", "clang++-19 -O0", "clang++-19 -O1 -fno-inline"] {
        let build = Build::new(&format!("{compiler} -g -shared -fPIC -x c++ source -o out"));
        let before = build.of(SOURCE);
        let usage = build.usage(&before, None, &|_| true);
        for (old, new, expected) in [
            ("/* room */", ROOM, None),
            ("64", "48", Some("tile(int)")),
            ("1, 2, 3", "1, 2, 9", Some("size(int)")),
            ("= 5", "= 6", Some("count()")),
            ("hello", "hello, all", Some("greet()")),
            ("2.75", "2.5", Some("scale(double)")),
        ] {
            let found = changed(&usage, &before, &build.of(&SOURCE.replace(old, new)));
            let expected = Vec::from_iter(expected.map(|name| format!("the function {name}")));
            assert_eq!(found, expected, "{compiler}: {new}");
        }
    }
}

#[test]
fn what_belongs_to_no_function_counts_for_all() {
    require!("gcc");
    let build = Build::new("gcc -shared -fPIC -fvisibility=hidden -x c source -o out $(cat flags)");
    build.scratch.write("flags", "");
    let source = "int unread[4] = {1, 2, 3, 4}; __thread int mine = 7; void f(void) {} /**/";
    let before = build.of(source);
    let usage = build.usage(&before, None, &|name| name == "f");
    let rest = ["code or data that belongs to no function"];
    assert_eq!(
        changed(&usage, &before, &build.of(&source.replace('3', "9"))),
        ["unread, to which no function is seen to refer,"]
    );
    assert_eq!(
        changed(&usage, &before, &build.of(&source.replace("/**/", "int more[4] = {5};"))),
        [""; 0]
    );
    assert_eq!(changed(&usage, &before, &build.of(&source.replace('7', "9"))), rest);
    let started = source.replace("/**/", "__attribute__((constructor)) void start(void) {}");
    assert_eq!(changed(&usage, &before, &build.of(&started)), ["the list of static initializers"]);
    build.scratch.write("flags", "-Wl,--no-as-needed -lm");
    assert_eq!(changed(&usage, &before, &build.of(source)), rest);
}

#[test]
fn data_among_code_counts_where_it_reads_as_an_address() {
    require!("gcc");
    let build = Build::new("gcc -shared -x assembler source -o out -Wl,-z,noexecstack");
    // These bytes spell an instruction that refers to a place far outside the file.
    let source = ".type f, @function\nf: ret\n.byte 8, 5, 5, 2, 1, 5\n.size f, . - f\n";
    let before = build.of(source);
    let usage = build.usage(&before, None, &|name| name == "f");
    assert_eq!(
        changed(&usage, &before, &build.of(&source.replace("2, 1", "3, 1"))),
        ["the function f"]
    );
}

#[test]
fn the_path_of_the_checkout_does_not_count() {
    require!("gcc");
    let built = || {
        let mut build = Build::new("gcc -shared -fPIC -x c $PWD/source -Wl,-rpath,$PWD/lib -o out");
        build.options.roots.push(build.scratch.root().to_owned());
        (build.of("const char *f(void) { return __FILE__; }"), build)
    };
    let ((here, build), (there, _)) = (built(), built());
    assert_eq!(changed(&build.usage(&here, None, &|_| true), &here, &there), [""; 0]);
}

#[test]
fn linkage_changes_with_a_name_that_is_taken_over_or_missing() {
    require!("gcc");
    let build = Build::new("gcc -w -shared -fPIC -x c source -o out -x none $(cat flags)");
    build.scratch.write("flags", "-Wl,-soname,libsystem.so");
    let linkage = |source: &str| {
        build.of(source);
        Linkage::read(&build.scratch.path("out")).unwrap()
    };
    let system = linkage("int wanted(void); int given(void) { return wanted(); }");
    build.scratch.sh("cp out libsystem.so; echo -Wl,--no-as-needed ./libsystem.so > flags");
    let digest = |source: &str| {
        let file = linkage(source);
        file.digest(&[&file], &[&system])
    };
    let before = digest("int f(void) { return 1; }");
    assert_eq!(before, digest("int given(void); int f(void) { return given(); } int g(void) {}"));
    assert_ne!(before, digest("int f(void) { return 1; } int wanted(void) {}"));
    assert_ne!(before, digest("int f(void) { return 1; } int given(void) {}"));
    assert_ne!(before, digest("int nowhere(void); int f(void) { return nowhere(); }"));
}

#[test]
fn a_stripped_or_damaged_file_is_an_error_and_no_panic() {
    require!("g++", "strip");
    let build = Build::new("g++ -O1 -shared -fPIC -x c++ source -o out");
    build.of(&format!(
        "{SOURCE} int safe() {{ try {{ return greet(); }} catch (int) {{ return 1; }} }}"
    ));
    let bytes = std::fs::read(build.scratch.path("out")).unwrap();
    let used: Vec<_> = (0..bytes.len()).filter(|&at| bytes[at] != 0).collect();
    let mut random = fastrand::Rng::with_seed(1);
    let is_refused = |_: &usize| {
        let mut damaged = bytes.clone();
        for _ in 0..4 {
            let at = (used[random.usize(..used.len())] + random.usize(..8)) % bytes.len();
            damaged[at] = random.choice([0, 0xff, random.clone().u8(..)]).unwrap();
        }
        Program::parse(&damaged, &Options::default()).is_err()
    };
    assert!((50..950).contains(&(0..1000).filter(is_refused).count()));

    build.scratch.sh("strip out");
    let read = |name| Program::read(&build.scratch.path(name), &Options::default());
    assert!(matches!(read("out"), Err(Error::Stripped)));
    assert!(matches!(read("source"), Err(Error::Unsupported)));
}

#[test]
fn all_of_an_embedded_table_counts_and_so_does_alignment() {
    require!("gcc");
    let build = Build::new("gcc -O2 -shared -fPIC -fvisibility=hidden -x c source -o out");
    let source = r#"asm(".section .rodata\n.balign 16\ntune: .ascii \"TUNE\"\n.long 3, 1, 2, 77\n.text");
        extern __attribute__((visibility("hidden"))) const struct { char magic[4]; int count, tiles[]; } tune;
        int tile(int i) { return i < tune.count ? tune.tiles[i] : -1; }
        _Alignas(256) static char pool[4096]; void *workspace(void) { return pool; }"#;
    let before = build.of(source);
    let usage = build.usage(&before, None, &|name| name == "tile");
    let after = |old, new| changed(&usage, &before, &build.of(&source.replace(old, new)));
    assert_eq!(after("77", "78"), ["the function tile"]);
    assert_eq!(after("_Alignas(256)", ""), ["code or data that belongs to no function"]);
}
