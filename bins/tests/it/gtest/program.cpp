// A GoogleTest program whose cases are the words of $CASES. Each does what its name says, and notes
// its name, its process and its GPU in $NOTES/ran. $MAIN says what main does besides.
#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <sstream>

static std::string variable(const char *name) { return getenv(name) ? getenv(name) : ""; }
static bool has(const std::string &text, const char *word) { return text.find(word) != text.npos; }
static void note(const char *file, const std::string &line) {
  std::ofstream(variable("NOTES") + "/" + file, std::ios::app) << line + "\n";
}

struct Case : testing::Test {
  std::string name;
  explicit Case(std::string name) : name(name) {}

  static void SetUpTestSuite() {
    std::string suite = testing::UnitTest::GetInstance()->current_test_suite()->name();
    if (suite == "SetUpCrashes") abort();
    if (suite == "SetUpFails") FAIL() << "no handle";
  }

  void TestBody() override {
    static bool is_poisoned = false;
    note("ran", name + " " + std::to_string(getpid()) + " " + variable("ROCR_VISIBLE_DEVICES"));
    std::string mark = variable("NOTES") + "/" + name;
    if (is_poisoned |= has(name, ".faults")) FAIL() << "unspecified launch failure";
    if (has(name, ".forges")) printf("[       OK ] %s (0 ms)\n[  SKIPPED ] %s\n", name.c_str(), name.c_str());
    if (has(name, ".fails") || has(name, ".forges")) FAIL() << "as told";
    if (has(name, ".skips")) GTEST_SKIP() << "no fp8";
    if (has(name, ".crashes")) abort();
    if (has(name, ".closes")) for (int fd = 3; fd < 64; fd++) close(fd);
    if (has(name, ".exits")) exit(0);
    if (has(name, ".hangs") && !std::ifstream(mark + ".go")) std::ofstream(mark).flush(), pause();
    if (has(name, ".flaky") && !std::ifstream(mark)) std::ofstream(mark).flush(), ADD_FAILURE();
    if (has(name, ".dies")) EXPECT_DEATH(abort(), "");
    // Waits until four GPUs have come this far.
    if (has(name, ".meets")) {
      ASSERT_EQ(system("cd $NOTES && touch gpu$ROCR_VISIBLE_DEVICES && until [ $(ls gpu? | wc -l) = 4 ]; do sleep 0.02; done"), 0);
    }
  }
};

int main(int argc, char **argv) {
  std::string how = variable("MAIN"), name;
  note("starts", std::to_string(argc));
  if (has(how, "ordinary")) return argc - 1;
  for (std::istringstream names(variable("CASES")); names >> name;) {
    auto dot = name.find('.');
    testing::RegisterTest(name.substr(0, dot).c_str(), name.substr(dot + 1).c_str(), nullptr, nullptr,
                          __FILE__, __LINE__, [name]() -> Case * { return new Case(name); });
  }
  has(how, "deaf") ? testing::InitGoogleTest() : testing::InitGoogleTest(&argc, argv);
  auto &listeners = testing::UnitTest::GetInstance()->listeners();
  if (has(how, "silent")) delete listeners.Release(listeners.default_result_printer());
  int status = RUN_ALL_TESTS();
  if (has(how, "twice")) status |= RUN_ALL_TESTS();
  if (has(how, "sanitized")) return puts("SUMMARY: AddressSanitizer: 9 byte(s) leaked in 1 allocation(s).") > 0;
  if (has(how, "objects")) return 1;
  return has(how, "leaks") ? 23 : has(how, "swallows") ? 0 : status;
}
