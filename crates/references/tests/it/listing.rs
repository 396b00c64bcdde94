//! Code that reads sources as text, and holds none of their names.

use crate::{check, check_script};

const ANY_CODE: [(&str, &str); 4] =
    [("?src/a.c", ""), ("?tools/b.py", ""), ("?CMakeLists.txt", ""), ("-README.md", "")];
const NO_CODE: [(&str, &str); 2] = [("-src/a.c", ""), ("-tools/b.py", "")];

#[test]
fn listing_any_folder_may_find_any_code() {
    for call in ["os.walk(top)", "os.listdir(top)", "top.rglob('*')", "top.iterdir()"] {
        check(&format!("import os\ndef files(top): return {call}\n"), &ANY_CODE);
    }
    for line in ["find \"$TOP\"", "grep -rn x \"$TOP\"/", "for f in \"$TOP\"/*; do cat $f; done"] {
        check_script("lint.sh", line, &ANY_CODE);
    }
    for code in ["opendir(top);", "nftw(top, visit, 8, 0);", "fs::directory_iterator(top);"] {
        crate::compiled::check("lint.cpp", &format!("int main() {{ {code} }}"), &ANY_CODE);
        crate::compiled::check("library.cpp", code, &NO_CODE);
    }
}

#[test]
fn a_listing_with_an_ending_or_a_known_folder_finds_no_other_code() {
    for call in [
        "top.glob('*.json')",
        "[it for it in os.listdir(top) if it.endswith('.json')]",
        "os.listdir(os.path.join(top, 'cases'))",
        "os.listdir(tempfile.mkdtemp())",
    ] {
        check(&format!("import os, tempfile\ndef files(top): return {call}\n"), &NO_CODE);
    }
    for line in ["find \"$TOP\" -name '*.json'", "grep -q x \"$LOG\"", "diff \"$A\" \"$B\""] {
        check_script("check.sh", line, &NO_CODE);
    }
}

#[test]
fn the_code_in_a_list_may_be_opened() {
    let reads = "[open(it) for it in open(os.path.dirname(__file__) + '/list.txt')]";
    for list in ["src/a.c\r\n", "files:\n  - src/a.c\n", "[\n  \"../src/a.c\",\n  \"x\"\n]"] {
        let files = [("+tests/list.txt", list), ("?src/a.c", ""), ("-src/b.c", "")];
        check(&format!("import os\n{reads}\n"), &files);
        crate::compiled::check("a.c", "fopen(\"list.txt\", mode); fopen(line, mode);", &files);
        check_script("check.sh", "lint tests/list.txt; cat $X", &files);
    }
}
