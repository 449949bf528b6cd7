#include "conformance/runner/patterns.hpp"

#include <tenon/helpers/guard.hpp>

#include "conformance/tests/support.hpp"

namespace tenon::conform {
namespace {

std::vector<std::string> entries_in(const std::string& text) {
  std::vector<std::string> entries;
  for (const auto& [pattern, comment, place] : parse_expected_failures(text, "f")) {
    entries.push_back(place);
    entries.back().append("|" + pattern).append("|" + comment);
  }
  return entries;
}

TEST(Patterns, NameACaseItsFamilyItsRuleOrItsGroup) {
  const Case c = {"Values.add", "OP-1"};
  for (const char* yes : {"Values.add", "values", "OP-1", "op", "OP-*", "*.add", "OP-?"}) {
    EXPECT_TRUE(matches(yes, c)) << yes;
  }
  for (const char* no : {"add", "Values.ad", "OP-10", "O", "OP-", ""}) {
    EXPECT_FALSE(matches(no, c)) << no;
  }
  EXPECT_FALSE(matches("EVT-1", {"Event.Timing", "EVT-10"}));
}

TEST(Patterns, AFilterJoinsItsListsAndLeavesOutWhatHasAMinus) {
  const std::vector<Case> all = {{"A.x", "P-1"}, {"A.y", "P-2"}, {"B.x", "Q-1"}, {"C.x", "R-1"}};
  const auto selected = [&](const std::vector<std::string>& lists) {
    const Filter filter(lists, all);
    std::string names;
    for (const Case& c : all) names += filter.selects(c) ? c.name : "";
    return names;
  };
  EXPECT_EQ(selected({"P, -A.y,", "Q-1"}), "A.xB.x");
  EXPECT_EQ(selected({"-P"}), "B.xC.x");
}

TEST(ExpectedFailures, ReadTheSameHoweverAnEditorSavedThem) {
  for (const char* text :
       {"# note\nMEM-7 # a # b\n\nValues.add\n", "\ufeff# note\r\nMEM-7 # a # b\r\n\r\nValues.add",
        "#\rMEM-7#a # b\r \t\r\u00a0 Values.add\u200b\t\r\r",
        "# caf\xe9\n  MEM-7\t#  a # b \n#\nValues.add #\n"}) {
    EXPECT_THAT(entries_in(text), ElementsAre("f:2|MEM-7|a # b", "f:4|Values.add|")) << text;
  }
  EXPECT_THAT(entries_in(""), IsEmpty());
}

TEST(ExpectedFailures, ALineThatIsNotOnePatternIsRefusedByItsNumber) {
  const auto refusal = [](const std::string& text) -> std::string {
    try {
      entries_in(text);
    } catch (const Error& error) {
      return error.what();
    }
    return "";
  };
  EXPECT_THAT(refusal("MEM-7\nMEM-1 MEM-2"), AllOf(HasSubstr("f:2:"), HasSubstr("MEM-1 MEM-2")));
  EXPECT_THAT(refusal("MEM\u20137"), HasSubstr("f:1:"));
  EXPECT_THAT(refusal(std::string("\xff\xfeM\0E\0M\0", 8)), HasSubstr("Save it as UTF-8"));
}

}  // namespace
}  // namespace tenon::conform
