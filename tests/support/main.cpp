// The main() of every test program.
#include <gmock/gmock.h>

#include <cstdlib>

#include "tests/support/paths.hpp"

int main(int argc, char** argv) {
  // Tests keep out of the user's cache, and can use the minimal plugin.
  const auto root = tenon::testing::build_root();
  setenv("TENON_CACHE_DIR", (root / "test-cache").c_str(), 0);
  setenv("TENON_PLUGIN_PATH", (root / "examples/libtenon_minimal.so").c_str(), 0);
  ::testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
