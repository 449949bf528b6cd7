// What the tests of every driver plugin ask of its compiler.
#pragma once

#include <fstream>
#include <tenon/tenon.hpp>

#include "plugins/common/tests/support.hpp"
#include "tests/support/paths.hpp"

namespace tenon::testing {

// No cache serves the old kernel, neither Tenon's nor the driver's own.
inline void expect_an_edited_header_to_be_read(Device device) {
  const TempDir folder;
  const std::string option = "-I" + folder.path().string();
  const auto build_with = [&](const char* header) {
    std::ofstream(folder.path() / "k.h") << header;
    Program(device, "#include \"k.h\"\nTN_KERNEL(1) void put(TN_GLOBAL int* x) { *x = VALUE; }",
            TENON_PROGRAM_PORTABLE, {option.c_str()});
  };
  EXPECT_NO_THROW(build_with("#define VALUE 123456\n"));
  EXPECT_THAT([&] { build_with("#define VALUE edited\n"); },
              Fails(TENON_INVALID_ARGUMENT, ::testing::HasSubstr("edited")));
}

}  // namespace tenon::testing
