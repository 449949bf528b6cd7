#include "core/src/program/headers.hpp"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <set>
#include <tenon/helpers/guard.hpp>

#include "core/src/program/includes.hpp"
#include "loader/cache_file.hpp"
#include "loader/files.hpp"

namespace tenon::core {
namespace {

namespace fs = std::filesystem;

// Past either, a build is not cached.
constexpr uint64_t kMaxHeaderBytes = uint64_t{1} << 26;
constexpr size_t kMaxFilesInIncludeFolders = 16384;

bool looks_like_header(const fs::path& file) {
  static constexpr std::array kEndings = {"", ".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl"};
  return std::ranges::count(kEndings, file.extension().native()) != 0;
}

class HeaderSearch {
 public:
  HeaderSearch(const IncludeOptions& options, const tenon_compiler_table& compiler) {
    IncludeOptions toolkit;
    toolkit.add_line(compiler.identity);
    for (const std::string& folder : toolkit.folders) {
      if (folder.starts_with('/')) toolkit_.push_back(loader::real_path(folder) / "");
    }
    for (const std::string& folder : options.folders) {
      if (!is_toolkits(folder) && std::ranges::count(given_, folder) == 0) given_.push_back(folder);
    }
    folders_ = given_;
    folders_.emplace_back(".");
    // Clang's driver searches these too. NVRTC does not, and they often lead to another toolkit.
    if (std::string_view(compiler.language) == "cuda") return;
    for (const char* variable : {"CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"}) {
      const char* list = std::getenv(variable);
      for (const auto part : absl::StrSplit(list != nullptr ? list : "", ':', absl::SkipEmpty())) {
        if (std::string folder(part); !is_toolkits(folder)) folders_.push_back(std::move(folder));
      }
    }
  }

  std::optional<std::string> describe(const std::vector<std::string>& names) {
    for (const std::string& name : names) wanted_.emplace_back(".", name);
    while (!wanted_.empty()) {
      const auto [beside, name] = std::move(wanted_.back());
      wanted_.pop_back();
      if (!look_for(beside, name)) return std::nullopt;
    }
    // The toolkit's headers include others, and those too are first sought in the caller's folders.
    if (reaches_toolkit_ && !std::ranges::all_of(given_, [&](auto& f) { return stamp_all(f); })) {
      return std::nullopt;
    }
    std::string text = "headers";
    for (const auto& [path, state] : found_) {
      if (!state.empty()) absl::StrAppend(&text, " ", path.size(), ":", path, state);
    }
    return text;
  }

 private:
  bool is_toolkits(const fs::path& folder) const {
    const std::string real = loader::real_path(folder) / "";
    return std::ranges::any_of(toolkit_, [&](const auto& own) { return real.starts_with(own); });
  }

  // Each of these gives false if the answer cannot be known.

  bool look_for(const fs::path& beside, const std::string& name) {
    bool exists = false;
    for (size_t i = 0; i <= folders_.size(); ++i) {
      const fs::path file = (i < folders_.size() ? fs::path(folders_[i]) : beside) / name;
      const auto [known, is_new] = found_.try_emplace(file);
      if (is_new && !read(file, known->second)) return false;
      exists = exists || !known->second.empty();
    }
    reaches_toolkit_ = reaches_toolkit_ || !exists;
    return true;
  }

  bool read(const fs::path& file, std::string& state) try {
    std::error_code ignored;
    if (const auto status = fs::status(file, ignored);
        !fs::exists(status) || fs::is_directory(status)) {
      return true;
    }
    const std::string text = loader::read_file(file, kMaxHeaderBytes);
    state = loader::digest(text);
    // Headers may include each other by ever longer paths.
    const fs::path beside = file.parent_path();
    if (!scanned_.emplace(loader::file_id(beside), loader::file_id(file)).second) return true;
    const auto names = included_names(text);
    if (!names) return false;
    for (const std::string& name : *names) {
      wanted_.emplace_back(beside, name);
      if (fs::is_symlink(file, ignored))
        wanted_.emplace_back(loader::real_path(file).parent_path(), name);
    }
    return true;
  } catch (const Error&) {
    return false;
  }

  bool stamp_all(const fs::path& folder) {
    std::error_code error;
    constexpr auto kOptions = fs::directory_options::follow_directory_symlink |
                              fs::directory_options::skip_permission_denied;
    fs::recursive_directory_iterator at(folder, kOptions, error);
    if (error) return true;  // The compiler finds nothing there either.
    for (std::error_code ignored; at != fs::end(at); at.increment(error)) {
      if (++listed_ > kMaxFilesInIncludeFolders) return false;
      if (at->path().filename().native().starts_with('.')) {
        at.disable_recursion_pending();
      } else if (looks_like_header(at->path()) && at->is_regular_file(ignored)) {
        if (std::string& state = found_[at->path()]; state.empty()) {
          state = loader::stamp(at->path()).text;
        }
      }
    }
    return !error;
  }

  std::vector<std::string> toolkit_;  // Real paths that end in "/".
  std::vector<std::string> given_;    // The folders of the caller's options.
  std::vector<std::string> folders_;  // Those, and the others that a compiler may search.
  std::vector<std::pair<fs::path, std::string>> wanted_;  // An includer's folder, and a name.
  std::map<std::string, std::string> found_;              // By path. Empty: there is no such file.
  std::set<std::pair<loader::FileId, loader::FileId>> scanned_;  // A folder, and a file in it.
  bool reaches_toolkit_ = false;
  size_t listed_ = 0;
};

}  // namespace

std::vector<std::string> option_variables() {
  std::vector<std::string> variables;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::string_view name = text.substr(0, text.find('='));
    for (const char* part : {"_BUILD_FLAGS", "_BUILD_OPTIONS", "_COMPILE_OPTIONS"}) {
      if (name.find(part) != name.npos) variables.emplace_back(text);
    }
  }
  std::ranges::sort(variables);
  return variables;
}

std::optional<std::string> describe_headers(std::string_view source,
                                            std::span<const char* const> options,
                                            const tenon_compiler_table& compiler) {
  IncludeOptions asked;
  asked.add_words({options.begin(), options.end()});
  asked.add_line(absl::StrJoin(options, " "));
  for (const std::string& variable : option_variables())
    asked.add_line(variable.substr(variable.find('=') + 1));

  auto names = included_names(source);
  if (!names || !asked.complete) return std::nullopt;
  names->insert(names->end(), asked.files.begin(), asked.files.end());
  return names->empty() ? "" : HeaderSearch(asked, compiler).describe(*names);
}

}  // namespace tenon::core
