#include "terminal/printable.hpp"

#include <gtest/gtest.h>

namespace tenon::terminal {
namespace {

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
}  // namespace tenon::terminal
