#include "plugin_api/text/printable.hpp"

#include <gtest/gtest.h>

#include <fstream>

#include "plugin_api/text/typed.hpp"
#include "tests/support/paths.hpp"

namespace tenon::text {
namespace {

using Items = std::vector<std::string_view>;

TEST(Typed, AQuantityHasAUnitOrIsWhole) {
  EXPECT_EQ(typed_bytes("4096"), 4096);
  EXPECT_EQ(typed_bytes(" 100 MiB\r"), 100 << 20);
  EXPECT_EQ(typed_bytes(".5g"), 512 << 20);
  EXPECT_EQ(typed_bytes("1.001K"), 1025);
  EXPECT_EQ(typed_microseconds("250", 1000), 250'000);
  EXPECT_EQ(typed_microseconds("0.07s", 1000), 70'000);
  for (const char* bad :
       {"", "M", ".M", "1.5", "1,5G", "1.2.3K", "1.+K", "-1K", "1e3", "1 K B", "16777216T"}) {
    EXPECT_EQ(typed_bytes(bad), std::nullopt) << bad;
  }
}

TEST(Typed, QuotesMayBeAroundOneItemOrSeveral) {
  for (const char* text :
       {"a,b,c", "\"a,b,c\"\r", "'a', \"b,c\" ,", ",\"a,b\",,c", "\u201ca,'b',c\u201d"}) {
    EXPECT_EQ(typed_list(text, ","), Items({"a", "b", "c"})) << text;
  }
  EXPECT_EQ(typed_list("'tis,it's", ","), Items({"'tis", "it's"}));
}

TEST(Typed, AFileKeepsAnOddNameThatItReallyHas) {
  const tenon::testing::TempDir folder;
  const std::string root = folder.path();
  for (const char* name : {"/a", "/b", "/a,b ", "/~"}) std::ofstream{root + name};
  EXPECT_EQ(typed_path(root + "/a,b "), root + "/a,b ");
  EXPECT_EQ(typed_path(root + "/~"), root + "/~");
  EXPECT_EQ(typed_path("'" + root + "/a' "), root + "/a");
  EXPECT_EQ(typed_search_path(root + "/a,b ").size(), 1);
  EXPECT_EQ(typed_search_path(root + "/a;" + root + "/b").size(), 2);
  EXPECT_EQ(typed_search_path(root + "/a;" + root + "/c").size(), 1);
}

TEST(Printable, KeepsTextInAnyScript) {
  const std::string text = "a/b \\ é 日本 \U0001F600 \u00a0";
  EXPECT_EQ(printable(text), text);
}

TEST(Printable, SpellsOutControlsAndLineBreaks) {
  EXPECT_EQ(printable(std::string("\0\a\r\n\t\x1b\x7f", 7)), R"(\x00\x07\x0d\n\t\x1b\x7f)");
  EXPECT_EQ(printable("\xc2\x80\xc2\x9f\xe2\x80\xa8\xe2\x80\xa9"), R"(\u0080\u009f\u2028\u2029)");
}

TEST(Printable, SpellsOutEveryBidirectionalControl) {
  EXPECT_EQ(printable("\xd8\x9c"), R"(\u061c)");
  for (const int code :
       {0x200e, 0x200f, 0x202a, 0x202b, 0x202c, 0x202d, 0x202e, 0x2066, 0x2067, 0x2068, 0x2069}) {
    const std::string shown = printable(std::string{
        '\xe2', static_cast<char>(0x80 + code / 64 % 64), static_cast<char>(0x80 + code % 64)});
    ASSERT_TRUE(shown.starts_with("\\u")) << code;
    EXPECT_EQ(std::stoi(shown.substr(2), nullptr, 16), code);
  }
}

TEST(Printable, SpellsOutEachByteThatIsNotUtf8AndReadsOn) {
  EXPECT_EQ(printable("\x9b\xff!"), R"(\x9b\xff!)");
  EXPECT_EQ(printable("\xc0\x9b"), R"(\xc0\x9b)");                  // Too long a form of escape.
  EXPECT_EQ(printable("\xed\xa0\x80"), R"(\xed\xa0\x80)");          // A surrogate.
  EXPECT_EQ(printable("\xf4\x90\x80\x80"), R"(\xf4\x90\x80\x80)");  // Past the last character.
  EXPECT_EQ(printable("\xe2\x80é\xe2"), R"(\xe2\x80é\xe2)");        // Cut short.
}

}  // namespace
}  // namespace tenon::text
