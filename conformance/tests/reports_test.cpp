#include "conformance/reports/report.hpp"
#include "conformance/tests/support.hpp"

namespace tenon::conform {
namespace {

// Every text that a plugin can choose is `text`.
Report report_with(const std::string& text) {
  Report report = {.plugin = {text, text, text, text, text},
                   .device = {text, text, text, text},
                   .submodules = {{text, text}, {text, "native"}},
                   .rules = {{"A-1", "The first rule"}},
                   .grid = {{text, {{text, {{text}}}}}},
                   .problems = {text}};
  for (const Outcome outcome : {Outcome::kPassed, Outcome::kSkipped, Outcome::kCrashed}) {
    report.cases.push_back({"A.one", "A-1", outcome, text, text, {}, 0, text, text});
  }
  report.cases.back().breaches = {{text, text, text}};
  return report;
}

std::string printed_by(void (*print)(const Report&), const Report& report) {
  ::testing::internal::CaptureStdout();
  print(report);
  return ::testing::internal::GetCapturedStdout();
}

const std::string kHostile =
    std::string("\"><script>&]]>\x1b[2J\xff\u202e\xef\xbf\xbf\nPASS: \r") + '\0';

TEST(Reports, APluginsTextAddsNoMarkup) {
  const auto structure = [](std::string page) {
    std::erase_if(page, [](char c) { return c != '<' && c != '>' && c != '"'; });
    return page;
  };
  for (const auto render : {html_page, junit_xml}) {
    const std::string page = render(report_with(kHostile));
    EXPECT_EQ(structure(page), structure(render(report_with("plain"))));
    EXPECT_THAT(page, HasSubstr(R"(&quot;&gt;&lt;script&gt;&amp;]]&gt;\x1b[2J\xff\u202e\uffff)"));
    EXPECT_EQ(page.find_first_of(std::string("\x1b\xff\r\0", 4)), std::string::npos);
  }
}

TEST(Reports, APluginsTextNeitherCommandsATerminalNorStartsALine) {
  const std::string text = printed_by(print_text, report_with(kHostile));
  EXPECT_EQ(text.find_first_of(std::string("\x1b\xff\r\0", 4)), std::string::npos);
  EXPECT_THAT(text, AllOf(Not(HasSubstr("\nPASS")), HasSubstr("\nFAIL: 1 passed, 1 failed")));
}

TEST(Reports, JsonKeepsAPluginsTextAndCountsEveryCaseOnce) {
  const auto json = Json::parse(printed_by(print_json, report_with(kHostile)));
  std::string kept = kHostile;
  EXPECT_EQ(json["plugin"]["version"], kept.replace(kept.find('\xff'), 1, "\ufffd"));
  EXPECT_EQ(json["cases"][2]["result"], "failed");
  EXPECT_EQ(json["cases"][2]["outcome"], "crashed");
  for (const char* result : {"passed", "failed", "skipped"}) EXPECT_EQ(json["summary"][result], 1);
}

TEST(Reports, AFailureShowsItsRuleWhatWasExpectedAndTheCommand) {
  Report report = report_with("");
  report.cases.back().breaches = {{"byte 3", "0x07", "0x08"}};
  report.cases.back().command = "tenon conform again";
  for (const std::string& text :
       {printed_by(print_text, report), junit_xml(report), html_page(report)}) {
    for (const char* part : {"A-1", "The first rule", "0x07", "0x08", "tenon conform again"}) {
      EXPECT_THAT(text, HasSubstr(part));
    }
  }
}

TEST(Reports, TheTerminalFoldsOnlyFailuresThatAreAlike) {
  Report report = report_with("");
  report.cases.insert(report.cases.end(), 99, Case(report.cases.back()));
  report.cases.push_back({"B.other", "B-1", Outcome::kFailed, "", "", {{"another cause"}}});
  EXPECT_THAT(printed_by(print_text, report),
              AllOf(HasSubstr("95 more failed just as A.one did"), HasSubstr("another cause")));
}

TEST(Reports, AProblemOfTheRunFailsTheJunitReportToo) {
  const Report report = {.problems = {"there is no usable device"}};
  EXPECT_THAT(junit_xml(report), AllOf(HasSubstr(R"(tests="1" failures="0" errors="1")"),
                                       HasSubstr(R"(<error message="there is no usable device")")));
}

TEST(Reports, AShellReadsAQuotedWordBack) {
  std::vector<std::string> words = {"", "~", "a=b", "it's", "é $HOME `x` \\ !", "\n'\\n"};
  for (int byte = 1; byte < 256; ++byte) words.push_back({static_cast<char>(byte), 'f'});
  std::string command = "printf '%s|'";
  std::string expected;
  for (const std::string& word : words) {
    command += " " + shell_word(word);
    expected += word + "|";
  }
  EXPECT_EQ(run_bash(command).out, expected);
}

}  // namespace
}  // namespace tenon::conform
