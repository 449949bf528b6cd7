#include "plugins/common/system_memory.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <string>
#include <tenon/helpers/guard.hpp>

namespace tenon::plugin {
namespace {

TEST(AvailableMemory, IsWhatLinuxSaysWithinTheContainersLimit) {
  const std::filesystem::path root = ::testing::TempDir() + "memory" + std::to_string(getpid());
  const auto write = [&](const char* name, const char* text) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  };
  EXPECT_THROW(available_system_bytes(root), Error);
  write("proc/meminfo", "MemTotal:  900 kB\nMemFree:  10 kB\nMemAvailable:  500 kB\n");
  write("sys/fs/cgroup/memory.max", "max\n");
  write("sys/fs/cgroup/memory.current", "7000\n");
  write("sys/fs/cgroup/memory.stat", "anon 4000\ninactive_file 2000\n");
  EXPECT_EQ(available_system_bytes(root), 500U * 1024);
  write("sys/fs/cgroup/memory.max", "8000\n");
  EXPECT_EQ(available_system_bytes(root), 3000U);
  write("sys/fs/cgroup/memory.max", "100\n");
  EXPECT_EQ(available_system_bytes(root), 0U);
  std::filesystem::remove_all(root);
}

}  // namespace
}  // namespace tenon::plugin
