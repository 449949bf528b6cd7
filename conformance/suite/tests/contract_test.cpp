// Holds docs/plugin-contract.md, the cases and the standard operators together. The suite's program
// reads its rules from that page.
#include <gmock/gmock.h>
#include <tenon/ops.h>

#include <map>
#include <set>
#include <sstream>

#include "conformance/protocol.hpp"
#include "tests/support/process.hpp"

namespace tenon::conform {
namespace {

using ::testing::MatchesRegex;

// The second and third fields of each record of one kind that --list gives.
std::vector<std::pair<std::string, std::string>> listed(const char* kind) {
  const testing::Ended suite =
      testing::run_program({testing::build_root() / "lib/tenon/tenon-conform", "--list"});
  EXPECT_EQ(suite.code, 0) << suite.err;
  std::vector<std::pair<std::string, std::string>> found;
  std::istringstream lines(suite.out);
  for (std::string line; std::getline(lines, line);) {
    const protocol::Record record = protocol::decode(line);
    if (record[0] == kind) found.emplace_back(record.at(1), record.at(2));
  }
  EXPECT_FALSE(found.empty());
  return found;
}

TEST(Contract, EachRuleHasACaseAndEachCaseARule) {
  std::set<std::string> on_the_page;
  std::set<std::string> in_cases;
  for (const auto& [id, text] : listed(protocol::kRule)) on_the_page.insert(id);
  for (const auto& [name, rule] : listed(protocol::kCase)) in_cases.insert(rule);
  EXPECT_THAT(in_cases, ::testing::ContainerEq(on_the_page));
}

TEST(Contract, EachGroupNumbersItsRulesFromOne) {
  std::map<std::string, int> counts;
  for (const auto& [id, text] : listed(protocol::kRule)) {
    const std::string group = id.substr(0, id.find('-'));
    EXPECT_EQ(id, group + "-" + std::to_string(++counts[group]));
    EXPECT_THAT(text, ::testing::EndsWith(".")) << id;
  }
}

TEST(Contract, EachCaseHasAPlainNameOfItsOwn) {
  std::set<std::string> names;
  for (const auto& [name, rule] : listed(protocol::kCase)) {
    EXPECT_THAT(name, MatchesRegex("[A-Za-z]+\\.[A-Za-z0-9_]+"));
    EXPECT_TRUE(names.insert(name).second) << name;
  }
}

TEST(Contract, EachStandardOperatorHasCases) {
  ASSERT_EQ(tenon_ops_register(), TENON_OK);
  uint32_t count = 0;
  ASSERT_EQ(tenon_op_list(nullptr, 0, &count), TENON_OK);
  std::vector<tenon_op*> ops(count);
  ASSERT_EQ(tenon_op_list(ops.data(), count, &count), TENON_OK);
  std::set<std::string> names;
  for (const auto& [name, rule] : listed(protocol::kCase)) names.insert(name);
  ASSERT_GT(count, 0U);
  for (tenon_op* op : ops) {
    const tenon_schema* schema = nullptr;
    ASSERT_EQ(tenon_op_schema(op, &schema), TENON_OK);
    EXPECT_TRUE(names.contains(std::string("Values.") + schema->name))
        << schema->name << " needs a recipe in conformance/suite";
  }
}

TEST(Protocol, AnyBytesSurviveAsOneLine) {
  std::string every_byte;
  for (int byte = 0; byte < 256; ++byte) every_byte += static_cast<char>(byte);
  const protocol::Record record = {"failure", every_byte, "", "\\t\\", ""};
  const std::string line = protocol::encode(record);
  ASSERT_EQ(line.find('\n'), line.size() - 1);
  EXPECT_EQ(protocol::decode(line.substr(0, line.size() - 1)), record);
}

}  // namespace
}  // namespace tenon::conform
