//! What C, C++, HIP and Fortran do when they run.

use rocsift_inventory::{Inventory, Use};

use crate::{check_with, one_of_each};

#[track_caller]
pub(crate) fn check(name: &str, code: &str, files: &[(&str, &str)]) -> Inventory {
    check_with((name, code), files, |reader, scope, file| {
        scope.uses.extend(reader.sources(&[&file], None, |_| Vec::new())[0].group.map(Use::Group));
    })
}

#[test]
fn each_call_opens_its_own_capability() {
    for (code, can) in [
        ("std::system(line.c_str());", "slco"),
        ("// a\n  system (x);", "slco"),
        ("return ::system(x);", "slco"),
        ("*out = popen (x, y);", "slco"),
        ("execvp(argv[1], argv + 1);", "slco"),
        ("posix_spawn(&pid, path, 0, 0, argv, env);", "slco"),
        ("int (*run)(const char *) = system;", "slco"),
        ("#define RUN system\n", "slco"),
        ("#include <boost/process.hpp>", "slco"),
        (r#"system("c++ jit.cpp -o jit");"#, "c"),
        ("dlopen(name, RTLD_NOW);", "l"),
        ("CHECK(hipModuleLoad(&module, path));", "l"),
        ("hiprtcCompileProgram(program, 0, 0);", "c"),
        (r#"dlsym(library, "nvrtcCompileProgram");"#, "c"),
        (r#"FILE *f = fopen(path, "rb");"#, "o"),
        ("int fd = ::open(path, O_RDONLY);", "o"),
        ("int fd = (open)(path, 0);", "o"),
        ("struct ops ops = {open};", "o"),
        ("open(path, is_out ? O_WRONLY : O_RDONLY);", "o"),
        ("openat64(dir, path, 0);", "o"),
        (r#"std::ifstream a("/dev/null"), b(path);"#, "o"),
        ("std::ifstream in{path};", "o"),
        ("struct A { std::ifstream in; A(S p) : in(p) {} };", "o"),
        ("std::ifstream in; in.open(path);", "o"),
        (r#"system("grep x .");"#, "o"),
        ("using Stream = std::ifstream;", "o"),
        (r#"for (auto &e : fs::directory_iterator(dir)) { is(e, ".bin"); }"#, "o"),
        ("int main(int n, char **v) { strcat(v[1], x); fopen(v[1], mode); }", "o"),
    ] {
        check("a.cpp", code, &one_of_each(can));
    }
}

#[test]
fn other_code_opens_none() {
    for code in [
        "filesystem(); execute(x); exec(x);\n  /// a system (if any)\n /* fopen(x) */",
        r#"puts("call fopen(path) on table.bin, see any/");"#,
        "namespace system { struct A { A(S s) : system(s) {} S &system(); }; } a.system(x);",
        "return traits_detail::system(allocator);",
        "int system(const char *); int open(Door door); FILE *fopen(const char *, const char *);",
        r#"fopen(path, "w"); open(path, O_WRONLY | O_CREAT); std::ofstream out; out.open(path);"#,
        r#"system("git describe"); popen("nvidia-smi -L", "r"); dlopen(NULL, 0); system(0);"#,
        r#"fopen("/proc/self/maps", "r"); void read(std::ifstream &in); std::copy(a, b, c);"#,
        "int main(int n, char **v) { fopen(v[1] + 8, mode); }",
        "#error \"use fopen(x)\"\nchar c = '\"'; int n = 1'000; auto s = R\"x(\")\nsystem(x))x\";",
    ] {
        check("a.cpp", code, &one_of_each(""));
    }
}

#[test]
fn a_literal_is_a_declared_edge() {
    let files = [("+data/a.txt", ""), ("-data/b.txt", "")];
    for code in [r#"fopen("../data/" "a.txt", "r");"#, r#"std::ifstream in(ROOT "/a.txt");"#] {
        check("a.cpp", code, &files);
    }
    check("a.c", r#"system("cat VERSION");"#, &[("?VERSION", ""), files[1]]);
    let outputs = [("+build/bin/helper", "OUTPUT"), ("-build/libb.so", "OUTPUT")];
    check("a.c", r#"system("./helper --quiet");"#, &outputs);
    check("a.c", r#"execl("bin/helper", "helper", "-q", NULL);"#, &outputs);
    check("a.c", r#"dlopen("liba.so", 2);"#, &[("+build/liba.so", "OUTPUT"), outputs[1]]);
    let script = [("+tools/gen.py", "import table"), ("+tools/table.py", ""), ("-tools/b.py", "")];
    check("a.c", r#"system("python3 ../tools/gen.py");"#, &script);
}

#[test]
fn a_guess_needs_a_capability_and_goes_one_step() {
    let files = |mark: &'static str| [(mark, "see other.md"), ("-other.md", "")];
    check(
        "a.c",
        r#"char *a = "README.md"; void f(char *p) { fopen(p, "r"); }"#,
        &files("?README.md"),
    );
    check("a.c", r#"char *a = "README.md";"#, &files("-README.md"));
}

#[test]
fn a_copy_of_a_test_framework_is_exempt_and_a_namesake_is_not() {
    let code = "void f(char *p) { execv(p, 0); }";
    check("third_party/googletest/src/gtest-death-test.cc", code, &one_of_each(""));
    check(
        "test/gmock-gtest-all.cc",
        &format!("// Copyright Google Inc.\n{code}"),
        &one_of_each(""),
    );
    check("clients/gtest/gtest_helpers.cpp", code, &one_of_each("slco"));
}

#[test]
fn fortran() {
    for (code, can) in [
        ("OPEN(UNIT=10, FILE=trim(dir) // '/' // name, STATUS='old')", "o"),
        ("call execute_command_line( &\n  line)", "slco"),
        ("function load(name) bind(C, name='dlopen')", "slco"),
        ("open(10, file=name, action='write') ! call system(x)", ""),
    ] {
        check("a.f90", code, &one_of_each(can));
    }
    check("a.f", "      OPEN(10,\n     & FILE=NAME)", &one_of_each("o"));
    check("a.F90", "open(10, file='data/a.txt')", &[("+data/a.txt", ""), ("-data/b.txt", "")]);
    check("a.f90", "include 'io.fi'", &[("?io.fi", "open(10, file=name)"), ("?a.txt", "")]);
}

#[test]
fn fortran_is_read_under_each_of_its_endings() {
    for name in ["a.f77", "a.F95", "a.FOR", "a.ftn", "a.fpp", "a.CUF"] {
        check(name, "CALL EXECUTE_COMMAND_LINE(LINE)", &one_of_each("slco"));
    }
}

#[test]
fn a_call_knows_its_place() {
    let inventory =
        check("a.c", "/* a\n b */\nint f(char *p) {\n  return !fopen(p, \"r\");\n}", &[]);
    let [Use::Call(call)] = &inventory.groups[0].uses[..] else { panic!("{inventory:?}") };
    assert_eq!((call.file.ends_with("a.c"), call.line, call.name.as_str()), (true, 4, "fopen"));
}

#[test]
fn a_fortran_include_is_found_in_any_folder() {
    let reads = "open(10, file='n.txt')";
    check("a.f90", "include 'read.h'", &[("-inc/read.h", reads), ("+n.txt", ""), ("-m.txt", "")]);
}

#[test]
fn a_call_counts_after_a_directive_and_without_its_namespace() {
    for (code, opened) in [
        ("#pragma omp single\nfreopen(p, m, stdin);", "o"),
        ("#if has_files\nfopen(p, m);\n#endif", "o"),
        ("using namespace std::filesystem; int n = file_size(p);", "o"),
        ("namespace sf = std::filesystem; int n = sf::file_size(p);", "o"),
        (
            "std::filesystem::path p; int n = std::copy(a, b, c) + thrust::copy(a) + x.exists(p);",
            "",
        ),
        ("int n = file_size(p);", ""),
    ] {
        check("a.cpp", code, &one_of_each(opened));
    }
}
