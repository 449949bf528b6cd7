#include "available_memory.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <string>

namespace tenon::host {
namespace {

TEST(AvailableMemory, IsWhatLinuxSaysWithinTheContainersLimit) {
  const std::filesystem::path root = ::testing::TempDir() + "memory" + std::to_string(getpid());
  const auto write = [&](const char* name, const char* text) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  };
  EXPECT_EQ(available_memory(root), std::nullopt);
  write("proc/meminfo", "MemTotal:  900 kB\nMemFree:  10 kB\nMemAvailable:  500 kB\n");
  write("sys/fs/cgroup/memory.max", "max\n");
  write("sys/fs/cgroup/memory.current", "7000\n");
  write("sys/fs/cgroup/memory.stat", "anon 4000\ninactive_file 2000\n");
  EXPECT_EQ(available_memory(root), 500U * 1024);
  write("sys/fs/cgroup/memory.max", "8000\n");
  EXPECT_EQ(available_memory(root), 3000U);
  write("sys/fs/cgroup/memory.max", "100\n");
  EXPECT_EQ(available_memory(root), 0U);
  std::filesystem::remove_all(root);
}

}  // namespace
}  // namespace tenon::host
