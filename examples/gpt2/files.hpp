// Reading the files of a model folder. Every failure is a tenon::Error that names the file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace tenon::gpt2 {

// Limits on a JSON text. GPT-2's largest, its tokenizer.json, has under 4 MiB.
inline constexpr size_t kMaxJsonBytes = size_t{16} << 20;
inline constexpr int kMaxJsonDepth = 32;

// Where scripts/fetch-gpt2.sh puts the model: TENON_GPT2_DIR, or else in the user's cache.
std::filesystem::path default_model_folder();

// A folder as it is typed, with its "~" expanded. `source` names it in a refusal.
std::filesystem::path typed_folder(const std::string& source, std::string_view text);

// Throws "FILE: CAUSE".
[[noreturn]] void refuse(const std::filesystem::path& file, const std::string& cause);

// A regular file, mapped read-only for the life of this object.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path);
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  std::string_view bytes() const { return {static_cast<const char*>(address_), size_}; }

 private:
  void* address_ = nullptr;
  size_t size_ = 0;
};

// Parses `text`, which comes from `file` and must be a JSON object within the limits above.
nlohmann::json parse_object(const std::filesystem::path& file, std::string_view text);
nlohmann::json read_object(const std::filesystem::path& file);

// An empty one if there is no such file.
nlohmann::json read_object_if_any(const std::filesystem::path& file);

// `allowed` has a list of values for each key. Refuses an `object` that has any other but null
// there.
void require_settings(const std::filesystem::path& file, const std::string& prefix,
                      const nlohmann::json& object, const nlohmann::json& allowed);

// A value from a file, shortened and escaped to go in a message.
std::string show(const nlohmann::json& value);

// `value` as an integer in [low, high], where 0 <= low. `what` names it in the refusal.
int64_t integer_in(const std::filesystem::path& file, const std::string& what,
                   const nlohmann::json& value, int64_t low, int64_t high);

}  // namespace tenon::gpt2
