//! What one suite of a GoogleTest program depends on, of the code that registers the others.

use rocsift_testkit::require;

use crate::{Build, changed};

const ADD: &str = "#include <gtest/gtest.h>
int limit = 3;
TEST(Add, small) { EXPECT_EQ(limit, 3); }";

const MUL: &str = "#include <gtest/gtest.h>
extern int limit;
/* first */
TEST(Mul, small) { EXPECT_EQ(2 * 3, 6); }
struct Sizes : testing::TestWithParam<int> {};
TEST_P(Sizes, fit) { EXPECT_GT(GetParam(), 0); }
INSTANTIATE_TEST_SUITE_P(Some, Sizes, testing::Values(1, 2));";

#[test]
fn registration_counts_for_its_own_suites_unless_it_does_more() {
    require!("g++");
    let build = Build::new("g++ add.o -x c++ source -lgtest_main -lgtest -o out");
    build.scratch.write("add.cpp", ADD);
    build.scratch.sh("g++ -c add.cpp");
    let before = build.of(MUL);
    let starts = |name: &str| {
        ["_GLOBAL__sub_I", "__static_init", "AddToRegistry"].iter().any(|it| name.contains(it))
    };
    let usage = |suite| {
        build
            .usage(&before, suite, &|name| starts(name) || name.contains("Add_small_Test8TestBody"))
    };
    let usages = [Some("Add"), Some("Mul"), Some("Some/Sizes"), Some("Unknown"), None].map(usage);
    let selected = |new: &str| {
        let after = build.of(&MUL.replace("/* first */", new));
        usages.each_ref().map(|usage| !changed(usage, &before, &after).is_empty())
    };
    assert_eq!(
        selected("TEST(Mul, zero) { EXPECT_EQ(0 * 3, 0); }\n"),
        [false, true, true, true, true]
    );
    assert_eq!(selected("static int changes = limit++;"), [true; 5]);
    for more in [
        "auto *env = testing::AddGlobalTestEnvironment(new testing::Environment);",
        "static bool shuffles = (testing::GTEST_FLAG(shuffle) = true);",
        r#"extern "C" void *memalign(size_t, size_t); static void *pool = memalign(64, 64);"#,
    ] {
        assert_eq!(selected(more), [true; 5], "{more}");
    }
}
