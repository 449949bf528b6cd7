// `tenon new`: writes the files of tools/cli/template, under the plugin's own name.
#include <absl/strings/str_replace.h>
#include <array>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "tools/cli/commands.hpp"

namespace tenon::tools {
namespace {

namespace fs = std::filesystem;

struct TemplateFile {
  const char* name;
  const char* text;  // In which the plugin is called kTemplateName.
};

constexpr const char* kTemplateName = "acme";

// clang-format off
constexpr std::array kTemplate = {
    TemplateFile{"CMakeLists.txt",
#include "CMakeLists.txt.in.inc"
    }, TemplateFile{"README.md",
#include "README.md.inc"
    }, TemplateFile{"device.c",
#include "device.c.inc"
    }, TemplateFile{"plugin.c",
#include "plugin.c.inc"
    }, TemplateFile{"tables.h",
#include "tables.h.inc"
    }, TemplateFile{"expected-failures.txt",
#include "expected-failures.txt.inc"
    }, TemplateFile{".gitignore",
#include "gitignore.inc"
    }};
// clang-format on

std::string renamed(const char* text, const std::string& name) {
  return absl::StrReplaceAll(text, {{kTemplateName, name}});
}

// Lets CMake find the Tenon that this command belongs to, unless its user names another.
std::string location_file() {
  const std::string prefix = fs::read_symlink("/proc/self/exe").parent_path().parent_path();
  const std::string quoted =
      absl::StrReplaceAll(prefix, {{"\\", "\\\\"}, {"\"", "\\\""}, {"$", "\\$"}});
  return "# The Tenon that made this project.\nlist(APPEND CMAKE_PREFIX_PATH \"" + quoted + "\")\n";
}

void write_new_file(const fs::path& path, const std::string& text) {
  std::ofstream file(path);
  if (!(file << text).flush()) {
    throw std::runtime_error("cannot write " + path.string() + ": " + std::strerror(errno));
  }
}

// The rule of tenon_plugin::name.
void check_name(const std::string& name) {
  const bool fits = !name.empty() && name.size() <= 63 && name[0] >= 'a' &&
                    name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == name.npos;
  if (!fits) {
    throw UsageError("NAME: expected up to 63 of a-z, 0-9 and _, a letter first, given \"" +
                     name.substr(0, 64) + (name.size() > 64 ? "...\"" : "\""));
  }
  if (name == "host") {
    throw UsageError("NAME: \"host\" would hide Tenon's own plugin, which runs what yours cannot");
  }
}

// Gives whether it had to make the folder.
bool claim_folder(const std::string& name) {
  std::error_code error;
  if (fs::create_directory(name, error)) return true;
  if (error && error != std::errc::file_exists) {
    throw std::runtime_error("cannot make the folder ./" + name + ": " + error.message());
  }
  if (error || !fs::is_empty(name)) {
    throw UsageError("./" + name + " exists, and is not an empty folder. It was left as it is.");
  }
  return false;
}

}  // namespace

ExitCode new_plugin(const std::string& name, bool json) {
  check_name(name);
  const bool made = claim_folder(name);
  std::vector<std::string> files;
  try {
    const auto add = [&](const char* file, const std::string& text) {
      write_new_file(fs::path(name) / files.emplace_back(file), text);
    };
    for (const auto& [file, text] : kTemplate) add(file, renamed(text, name));
    add("tenon-location.cmake", location_file());
  } catch (const std::exception&) {
    std::error_code ignored;
    for (const std::string& file : files) fs::remove(fs::path(name) / file, ignored);
    if (made) fs::remove(name, ignored);
    throw;
  }

  if (json) {
    print_json({{"name", name}, {"folder", fs::absolute(name).string()}, {"files", files}});
  } else {
    std::cout << renamed(
        "Made a plugin in ./acme. To build and check it:\n\n"
        "  cmake -S acme -B acme/build && cmake --build acme/build\n"
        "  tenon conform acme/build/libtenon_acme.so --quick\n\n"
        "Then put your SDK's calls in acme/device.c.\n",
        name);
  }
  return kFine;
}

}  // namespace tenon::tools
