// Where tests find what was built, and where they may write.
#pragma once

#include <filesystem>
#include <string>

namespace tenon::testing {

// The build tree or GPU bundle that holds this test program.
std::filesystem::path build_root();

// The file's bytes, or "" if there is no such file.
std::string read_text(const std::filesystem::path& path);

// A new, empty folder that is removed with this object.
class TempDir {
 public:
  TempDir();
  ~TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace tenon::testing
