#include "loader/manifest.hpp"

#include <climits>
#include <nlohmann/json.hpp>
#include <sstream>
#include <tenon/helpers/guard.hpp>

#include "loader/files.hpp"
#include "loader/names.hpp"
#include "plugin_api/text/typed.hpp"

namespace tenon::loader {
namespace {

using Json = nlohmann::json;

// Throws for the byte at `offset`.
[[noreturn]] void refuse(std::string_view text, size_t offset, const std::string& cause) {
  size_t line = 1;
  for (size_t i = 0; i < offset && i + 1 < text.size(); ++i) {
    line += text[i] == '\n' || (text[i] == '\r' && text[i + 1] != '\n') ? 1 : 0;
  }
  throw Error(TENON_INVALID_ARGUMENT, std::to_string(line) + ": " + cause);
}

// The parser would call UTF-16 a syntax error, and take a zero byte for the end of the file.
void check_encoding(std::string_view text) {
  const size_t zero = text.find('\0');
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff") || zero < 2) {
    refuse(text, 0, "expected UTF-8, given UTF-16 or UTF-32");
  }
  if (zero != std::string_view::npos) refuse(text, zero, "expected text, given a zero byte");
}

// "[json.exception.NAME] parse error at line 1, column 2: syntax error while ... - THE CAUSE"
std::string cause_of(const Json::exception& error) {
  constexpr size_t kMaxCauseBytes = 200;
  const std::string_view text = error.what();
  const size_t dash = text.find(" - ");
  return std::string(
      text.substr(dash != text.npos ? dash + 3 : text.find(' ') + 1, kMaxCauseBytes));
}

// Keeps the two known keys as the parser goes by, so that nothing is built for the rest.
class Reader {
 public:
  explicit Reader(std::string_view text) : text_(text), stream_(std::string(text)) {}

  Manifest read() {
    const auto watch = [this](int depth, Event event, const Json& value) {
      on_parse_event(depth, event, value);
      return depth == 0;
    };
    try {
      std::ignore =
          Json::parse(stream_, watch, /*allow_exceptions=*/true, /*ignore_comments=*/true);
    } catch (const Json::exception& error) {
      refuse(text_, offset(), "not valid JSON: " + cause_of(error));
    }
    if (manifest_.library.empty()) {
      refuse(text_, 0, "expected a key \"library\" with the path of the plugin's library");
    }
    return manifest_;
  }

 private:
  using Event = Json::parse_event_t;

  void on_parse_event(size_t depth, Event event, const Json& value) {
    if (event == Event::object_end || event == Event::array_end) return;
    const bool opens = event == Event::object_start || event == Event::array_start;
    if (opens && depth == kMaxManifestDepth) {
      refuse(text_, offset(), "nested past the limit of 64 levels");
    }
    if (depth == 0 && event != Event::object_start) {
      refuse(text_, offset(), "expected an object, given " + kind_of(event, value));
    }
    if (depth != 1) return;
    if (event == Event::key) {
      key_ = value;
      key_offset_ = offset();
    }
    if (key_ == "format" && event != Event::key) check_format(event, value);
    if (key_ != "name" && key_ != "library") return;
    std::string& field = key_ == "name" ? manifest_.name : manifest_.library;
    if (!field.empty()) refuse_value("given twice");
    if (event == Event::key) return;
    if (!value.is_string()) refuse_value("expected a string, given " + kind_of(event, value));
    field = value;
    if (key_ == "name") {
      if (!is_plugin_name(field)) refuse_value(bad_name(field));
    } else if (field.empty() || field.size() >= PATH_MAX || field.find('\0') != std::string::npos) {
      refuse_value("expected a path of 1 to 4095 bytes, none of them zero");
    }
  }

  void check_format(Event event, const Json& value) {
    if (!value.is_number()) refuse_value("expected a number, given " + kind_of(event, value));
    if (value == kManifestFormat) return;
    refuse_value("expected " + std::to_string(kManifestFormat) + ", given " + value.dump() +
                 (value > kManifestFormat ? ", which needs a later release of Tenon" : ""));
  }

  static std::string kind_of(Event event, const Json& value) {
    if (event != Event::value) return event == Event::array_start ? "an array" : "an object";
    if (value.is_boolean()) return "true or false";
    return value.is_null() ? "null" : std::string("a ") + value.type_name();
  }

  // Of the last byte that the parser took.
  size_t offset() {
    const auto taken = stream_.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in);
    return std::max<std::streamoff>(taken, 1) - 1;
  }

  [[noreturn]] void refuse_value(const std::string& cause) {
    refuse(text_, key_offset_, "\"" + key_ + "\": " + cause);
  }

  std::string_view text_;
  std::istringstream stream_;
  Manifest manifest_;
  std::string key_;  // The latest of the outermost object.
  size_t key_offset_ = 0;
};

}  // namespace

Manifest parse_manifest(std::string_view text) {
  check_encoding(text);
  return Reader(text).read();
}

Manifest read_manifest(const std::filesystem::path& path) {
  const char* separator = ": ";
  try {
    const std::string text = read_file(path, kMaxManifestBytes);
    separator = ":";
    Manifest manifest = parse_manifest(text);

    if (manifest.library.starts_with('~')) {
      manifest.library = text::typed_path(manifest.library).value_or(manifest.library);
    }

    // A manifest that is linked into a plugin folder still means the library beside the real one.
    std::filesystem::path library;
    for (const auto& part : real_path(path).parent_path() / manifest.library) {
      if (part != ".") library /= part;
    }
    manifest.library = library;
    return manifest;
  } catch (const Error& error) {
    throw Error(error.status(), path.string() + separator + error.what());
  }
}

}  // namespace tenon::loader
