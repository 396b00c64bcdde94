//! Command lines, shell scripts, CMake scripts, and scripts in languages that are not read.

use crate::{check_script, check_with, one_of_each};

#[track_caller]
fn check_line(line: &str, files: &[(&str, &str)]) {
    check_with(("line.txt", line), files, |reader, scope, _| reader.line(scope, line));
}

#[test]
fn each_command_opens_its_own_capability() {
    for (line, can) in [
        ("$TOOL --fast", "slco"),
        ("timeout -k 1 5 \"$dir/$name\"", "slco"),
        (". \"$lib\"", "slco"),
        ("eval \"$x\"", "slco"),
        ("echo x | xargs cat", "slco"),
        ("echo x | sh", "slco"),
        ("perl -e 1", "slco"),
        ("python3 - <<E\nimport os\nE", "slco"),
        ("cc a.c -o jit && ./jit", "slco"),
        ("mpirun -n 2 /opt/rocm/bin/hipcc -c a.hip", "c"),
        ("x86_64-linux-gnu-g++-12 -c a.cpp", "c"),
        ("cat \"$dir/$name\"", "o"),
        ("x=$(head -n 1 < \"$list\")", "o"),
        ("[ -f \"$x\" ]", "o"),
        ("grep $words", "o"),
        ("f() { cat \"$1\"; }", "o"),
        ("for x in a b; do cmp $x.in out; done", "o"),
        ("echo $x; [ \"$x\" = 1 ] || exit $N; git -C \"$d\" describe # $TOOL", ""),
        ("exec \"$@\"", ""),
        ("t=$(mktemp -d); trap 'rm -rf $t' EXIT; cat $t/$x /proc/$$/$y", ""),
        ("case $1 in\n *) cat <<E\n$TOOL\nE\n;; esac", ""),
    ] {
        check_script("a.sh", line, &one_of_each(can));
    }
}

#[test]
fn a_regular_expression_is_no_pattern_of_files() {
    let files = [("+in/a.txt", ""), ("-b.csv", ""), ("-s/c", "")];
    for line in [
        "sed 's,.*/,,' in/*.txt",
        "sed -n -e 's/.*//' -e '*/p' in/a.txt",
        "sed '/x*/r in/a.txt'",
        "grep -q '*' in/*.txt",
        "grep -f in/*.txt",
        "awk 'a == 1 && b == 2 { print \"one two make\" }' in/a.txt",
    ] {
        check_line(line, &files);
    }
    check_line("awk '/a*/ { getline < \"in/a.txt\" }'", &[("+in/a.txt", ""), ("-a.md", "")]);
}

#[test]
fn a_walk_with_no_folder_reads_the_working_folder() {
    for walk in [
        "ls -l",
        "du",
        "find -type f",
        "grep -rq -m 1 word",
        "grep -r -e one -e two",
        "grep -r --include '*.txt' word",
    ] {
        check_line(&format!("cd in; {walk}"), &[("+in/a.txt", ""), ("-b.txt", "")]);
    }
    check_line("! git grep -q word", &[("?in/a.c", "")]);
    check_line("cd in; grep -r word sub", &[("+in/sub/a.txt", ""), ("-in/b.txt", "")]);
    check_line("cd in; grep word; ls sub", &[("+in/sub/a.txt", ""), ("-in/b.txt", "")]);
}

#[test]
fn plain_variables_and_the_scripts_own_folder_are_resolved() {
    for line in [
        r#"cat "$(dirname "$0")/../data/a.txt""#,
        r#"here=$(cd "${0%/*}" && pwd); name=a; cat "$here/../data/$name.txt""#,
        r#"cd data; cat a.txt"#,
        r#"cat "$ROOT/data/a.txt""#,
    ] {
        check_script("tools/a.sh", line, &[("+data/a.txt", ""), ("-data/b.txt", "")]);
    }
    let twice = "name=a; [ -n \"$X\" ] && name=b; cat data/$name.txt";
    check_script("a.sh", twice, &[("?data/a.txt", ""), ("?data/b.txt", "")]);
}

#[test]
fn scripts_lead_to_scripts() {
    check_line(
        "sh check.sh",
        &[
            ("+check.sh", ". ./common.sh\n./tool"),
            ("+common.sh", "python3 -c 'import kern'"),
            ("+tool", "#!/usr/bin/env python3\nopen('a.txt')"),
            ("+src/kern.py", ""),
            ("+a.txt", ""),
            ("-other.sh", ""),
        ],
    );
    // To read a script is not to run it.
    check_line("grep -q x check.sh", &[("+check.sh", "$TOOL"), ("-a.txt", "")]);
}

#[test]
fn a_language_that_is_not_read_can_do_anything() {
    check_script("a.pl", "", &one_of_each("slco"));
    check_script("tool", "#!/usr/bin/env ruby", &one_of_each("slco"));
    check_line("make test", &[("+Makefile", ""), ("?a.txt", ""), ("?a.h", "")]);
}

#[test]
fn what_a_program_is_handed_may_include_more() {
    check_line(
        "render cases/all.yaml",
        &[
            ("+cases/all.yaml", "include: gemm.yaml"),
            ("+cases/gemm.yaml", "{% extends \"base.j2\" %}"),
            ("?templates/base.j2", ""),
            ("-cases/other.yaml", ""),
        ],
    );
}

#[test]
fn cmake_scripts() {
    let script = "include(${CMAKE_CURRENT_LIST_DIR}/lib.cmake)\nset(DIR golden)\n\
                  file(READ ${DIR}/${NAME}.out want)\nexecute_process(COMMAND ${TOOL} OUTPUT_VARIABLE got)";
    check_line(
        "cmake -DNAME=a -D TOOL=build/tool -P compare.cmake",
        &[
            ("+compare.cmake", script),
            ("+lib.cmake", "include(Values)"),
            ("+modules/Values.cmake", "execute_process(COMMAND ${GIT_EXECUTABLE} describe)"),
            ("+golden/a.out", ""),
            ("+build/tool", "OUTPUT"),
            ("-golden/b.out", ""),
        ],
    );
    for (code, can) in [
        ("foreach(f a b)\n file(STRINGS ${f} x)\nendforeach()", "o"),
        ("set(P a)\nif(X)\n set(P b)\nendif()\nexecute_process(COMMAND ${P})", "slco"),
        ("include(${X})", "slco"),
        ("file(WRITE ${OUT} x)\nmessage(${X})", ""),
    ] {
        check_script("a.cmake", code, &one_of_each(can));
    }
}

#[test]
fn commands_inside_a_sum_or_a_default_are_read() {
    for line in ["n=$(( $(cat a.txt) - 1 ))", "n=$((1 + `cat a.txt`))", "n=${N:-$(cat a.txt).x}"] {
        check_script("a.sh", line, &[("+a.txt", ""), ("-b.txt", "")]);
    }
}

#[test]
fn a_sourced_script_may_set_a_variable_again() {
    let script = "golden=a.txt\n. ./site.sh\ncat $golden\n";
    check_script("a.sh", script, &[("+site.sh", "golden=b.$E"), ("?b.txt", "")]);
    check_script("a.sh", script, &[("+site.sh", "other=b.$E"), ("+a.txt", ""), ("-b.txt", "")]);
}

#[test]
fn tools_that_find_their_own_files() {
    check_script("a.sh", "sha256sum -c SUMS", &[("+SUMS", ""), ("?data/a.bin", "")]);
    check_script("a.sh", "tar cf /tmp/a --files-from=LIST", &[("+LIST", ""), ("?data/a.bin", "")]);
    check_script("a.sh", "awk '{ getline line < $1 }' LIST", &[("?data/a.bin", "")]);
    check_script("a.sh", "awk '{ print $1 }' LIST", &[("-data/a.bin", "")]);
    check_script("a.sh", "git diff --check HEAD", &[("?a.c", "")]);
    let unpacks = "file(ARCHIVE_EXTRACT INPUT ${CMAKE_CURRENT_LIST_DIR}/a.tar DESTINATION x)";
    check_script("a.cmake", unpacks, &[("+a.tar", ""), ("-b.tar", "")]);
    let lints = "import subprocess\nsubprocess.run(['flake8', 'pkg'])";
    check_script("a.py", lints, &[("?pkg/a.py", ""), ("-other/a.py", "")]);
}
