#include "ops/src/portable/tests/sources.hpp"

#include <set>

#include "ops/src/portable/tests/cases.hpp"

namespace tenon::optest {

std::string PortableSource::wide_text() const {
  constexpr std::string_view kNarrow = "index_t tn_i32";
  return std::string(text).replace(text.find(kNarrow), kNarrow.size(), "index_t tn_i64");
}

std::vector<PortableSource> portable_sources() {
  std::vector<PortableSource> all;
  std::set<std::string> seen;
  for (const Case& call : cases()) {
    const std::vector<std::string> texts = sources(small_gpu(), call);
    EXPECT_FALSE(texts.empty()) << call.name;
    for (const std::string& text : texts) {
      if (seen.insert(text).second) all.push_back({call.name, text});
    }
  }
  return all;
}

}  // namespace tenon::optest
