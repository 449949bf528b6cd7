#include "files.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <system_error>
#include <tenon/helpers/guard.hpp>

#include "plugin_api/text/typed.hpp"

namespace tenon::gpt2 {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string system_cause() { return std::generic_category().message(errno); }

// Checked before parsing, as the JSON library copies and prints by recursion.
bool nests_too_deep(std::string_view text) {
  int depth = 0;
  bool quoted = false;
  for (size_t i = 0; i < text.size() && depth <= kMaxJsonDepth; ++i) {
    const char c = text[i];
    if (c == '"') quoted = !quoted;
    if (quoted && c == '\\') ++i;
    if (!quoted && (c == '[' || c == '{')) ++depth;
    if (!quoted && (c == ']' || c == '}')) --depth;
  }
  return depth > kMaxJsonDepth;
}

}  // namespace

fs::path default_model_folder() {
  fs::path folder = typed_folder("TENON_GPT2_DIR", environment("TENON_GPT2_DIR"));
  if (!folder.empty()) return folder;
  const auto cache = environment("XDG_CACHE_HOME");
  return fs::path(cache.empty() ? environment("HOME") + "/.cache" : cache) / "tenon-gpt2";
}

fs::path typed_folder(const std::string& source, std::string_view text) {
  const auto folder = text::typed_path(text);
  if (!folder)
    refuse(source, std::string("expected ") + text::kExpectedPath + ", got " + show(text));
  return *folder;
}

void refuse(const fs::path& file, const std::string& cause) {
  throw Error(TENON_INVALID_ARGUMENT, file.string() + ": " + cause);
}

MappedFile::MappedFile(const fs::path& path) {
  // Without O_NONBLOCK, opening a pipe would wait for its writer.
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) refuse(path, system_cause());
  std::string cause;
  struct stat status = {};
  if (fstat(file, &status) != 0) {
    cause = system_cause();
  } else if (!S_ISREG(status.st_mode)) {
    cause = "expected a regular file";
  } else if (status.st_size > 0) {
    size_ = status.st_size;
    address_ = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file, 0);
    if (address_ == MAP_FAILED) cause = system_cause();
  }
  close(file);
  if (!cause.empty()) refuse(path, cause);
}

MappedFile::~MappedFile() {
  if (address_ != nullptr) munmap(address_, size_);
}

json parse_object(const fs::path& file, std::string_view text) {
  if (text.size() > kMaxJsonBytes) {
    refuse(file, "expected at most " + std::to_string(kMaxJsonBytes) + " bytes of JSON, got " +
                     std::to_string(text.size()));
  }
  if (nests_too_deep(text)) {
    refuse(file, "the JSON nests deeper than " + std::to_string(kMaxJsonDepth) + " levels");
  }
  json value;
  try {
    value = json::parse(text);
  } catch (const json::exception& error) {
    refuse(file, "not valid JSON: " + std::string(error.what()).substr(0, 200));
  }
  if (!value.is_object()) refuse(file, "expected a JSON object, got " + show(value));
  return value;
}

json read_object(const fs::path& file) { return parse_object(file, MappedFile(file).bytes()); }

json read_object_if_any(const fs::path& file) {
  return fs::exists(file) ? read_object(file) : json::object();
}

void require_settings(const fs::path& file, const std::string& prefix, const json& object,
                      const json& allowed) {
  for (const auto& item : allowed.items()) {
    const json given = object.value(item.key(), json());
    const json& values = item.value();
    if (given.is_null() || std::find(values.begin(), values.end(), given) != values.end()) continue;
    refuse(file, prefix + item.key() + ": expected " +
                     (values.size() == 1 ? show(values[0]) : "one of " + show(values)) + ", got " +
                     show(given));
  }
}

std::string show(const json& value) {
  constexpr size_t kLongest = 80;
  const auto text = value.dump(-1, ' ', /*ensure_ascii=*/true, json::error_handler_t::replace);
  return text.size() <= kLongest ? text : text.substr(0, kLongest) + "...";
}

int64_t integer_in(const fs::path& file, const std::string& what, const json& value, int64_t low,
                   int64_t high) {
  // One above INT64_MAX reads as negative, and so is refused too.
  if (!value.is_number_integer() || value.get<int64_t>() < low || value.get<int64_t>() > high) {
    refuse(file, what + ": expected an integer from " + std::to_string(low) + " to " +
                     std::to_string(high) + ", got " + show(value));
  }
  return value.get<int64_t>();
}

}  // namespace tenon::gpt2
