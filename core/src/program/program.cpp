#include "core/src/program/program.hpp"

#include <absl/strings/str_join.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <chrono>
#include <span>

#include "core/src/base/settings.hpp"
#include "core/src/device/waiting.hpp"
#include "core/src/memory/allocator.hpp"
#include "core/src/program/headers.hpp"
#include "core/src/registry/patching.hpp"
#include "loader/cache_file.hpp"
#include "loader/failure.hpp"
#include "loader/sized.hpp"

namespace tenon::core {
namespace {

constexpr uint32_t kMaxOptions = 4096;

tenon_program_source checked(const tenon_program_source* given) {
  const tenon_program_source source = loader::read_checked(given, 0, "`source`");
  if (source.format > TENON_PROGRAM_BINARY) {
    refuse("source.format", "a TENON_PROGRAM_* value", source.format);
  }
  non_null(source.data, "source.data");
  if (source.bytes == 0 || source.bytes > TENON_MAX_PROGRAM_BYTES) {
    refuse("source.bytes", absl::StrCat("1 to ", TENON_MAX_PROGRAM_BYTES), source.bytes);
  }
  if (source.option_count > kMaxOptions) {
    refuse("source.option_count", absl::StrCat("at most ", kMaxOptions), source.option_count);
  }
  for (uint32_t i = 0; i < source.option_count; ++i) {
    non_null(non_null(source.options, "source.options")[i], "source.options[i]");
  }
  return source;
}

std::string native_text(const Device& device, const tenon_program_source& source) {
  std::string text(static_cast<const char*>(source.data), source.bytes);
  if (text.back() == '\0') text.pop_back();  // `sizeof` of a literal counts it.
  if (const size_t zero = text.find('\0'); zero != std::string::npos) {
    refuse("source.data", "text", absl::StrCat("a zero byte at offset ", zero));
  }
  if (source.format == TENON_PROGRAM_NATIVE) return text;
  if (const uint32_t newest = dialect_of(device); source.dialect_version > newest) {
    fail(TENON_UNSUPPORTED, "the source needs version ", source.dialect_version,
         " of the dialect, and ", device.id(), " has version ", newest);
  }
  return absl::StrCat(device.tables().compiler.abi.prelude, "\n#line 1\n",
                      absl::StripPrefix(text, "\ufeff"));
}

// A driver may have a cache of its own that looks only at the source. So source that includes files
// gets a last line that changes with them, or every time if they are not known.
std::string last_line_for(const std::optional<std::string>& headers) {
  if (headers && headers->empty()) return "";
  const auto now = std::chrono::system_clock::now().time_since_epoch().count();
  return "\n\n#define TN_HEADERS_" + loader::digest(headers.value_or(std::to_string(now))) + "\n";
}

bool has_preprocessor(const tenon_compiler_table& compiler, const tenon_program_source& source) {
  const std::string_view language = compiler.language;
  return source.format == TENON_PROGRAM_PORTABLE || language == "cuda" || language == "hip" ||
         language == "opencl";
}

// Each part follows its length, so no two builds share a key.
std::string cache_key(const Device& device, const tenon_program_source& source,
                      const std::string& text) {
  std::string key;
  const auto add = [&](absl::string_view part) { absl::StrAppend(&key, part.size(), ":", part); };
  add(device.driver().plugin.name);
  add(device.tables().compiler.abi.identity);
  if (device.tables().compiler.patched)
    add(absl::StrJoin(device.part<DevicePatches>().patchers(), ","));
  for (const char* option : std::span(source.options, source.option_count)) add(option);
  for (const std::string& variable : option_variables()) add(variable);
  add(text);
  return key;
}

std::string compile(Device& device, const std::string& text, const tenon_program_source& source) {
  const auto binary = std::make_shared<std::string>();
  const std::vector<std::string> options(source.options, source.options + source.option_count);
  call_interruptibly(device, "build a program", [&device, text, options, binary] {
    std::vector<const char*> words(options.size());
    std::ranges::transform(options, words.begin(), &std::string::c_str);
    return device.tables().compiler.compile(text.c_str(), words.data(), words.size(),
                                            append_to_string, binary.get());
  });
  if (binary->empty()) fail(TENON_FAILED, device.id(), " built an empty binary");
  return std::move(*binary);
}

}  // namespace

const loader::CompilerTable& compiler_of(const Device& device) {
  const loader::CompilerTable& table = device.tables().compiler;
  if (table.provider == loader::Provider::kAbsent) {
    fail(TENON_UNSUPPORTED, device.id(), " has no compiler", table.reason.empty() ? "" : ": ",
         table.reason);
  }
  return table;
}

uint32_t dialect_of(const Device& device) {
  const tenon_compiler_table& compiler = compiler_of(device).abi;
  if (compiler.prelude == nullptr) {
    fail(TENON_UNSUPPORTED, device.id(), " builds only native source: its compiler has no prelude");
  }
  return compiler.dialect_version;
}

Program::Program(Device& device, const tenon_program_source* source, std::string* binary)
    : device_(device) {
  const loader::CompilerTable& compiler = compiler_of(device);
  const tenon_program_source given = checked(source);
  if (given.format == TENON_PROGRAM_BINARY) {
    device.check(compiler.load(given.data, given.bytes, &module_), "load a binary");
    if (binary != nullptr) binary->assign(static_cast<const char*>(given.data), given.bytes);
  } else {
    std::string built = build(given);
    if (binary != nullptr) *binary = std::move(built);
  }
}

std::string Program::build(const tenon_program_source& source) {
  const loader::CompilerTable& compiler = device_.tables().compiler;
  std::string text = native_text(device_, source);
  const auto look_at_headers = [&, bytes = text.size()] {
    return describe_headers({text.data(), bytes}, {source.options, source.option_count},
                            compiler.abi);
  };
  const std::optional<std::string> headers = look_at_headers();
  if (has_preprocessor(compiler.abi, source)) text += last_line_for(headers);
  const std::string key = cache_key(device_, source, text) + headers.value_or("");
  const std::filesystem::path folder = headers ? settings().kernel_cache : "";

  if (auto cached = loader::read_cached(folder, key); cached && !cached->empty()) {
    const tenon_status status = compiler.load(cached->data(), cached->size(), &module_);
    if (status == TENON_OK) return std::move(*cached);
    if (status == TENON_DEVICE_LOST) device_.check(status, "load a binary");
    log(TENON_LOG_INFO, "rebuilding a cached kernel: " + loader::take_cause(status));
  }
  std::string binary = compile(device_, text, source);
  device_.check(compiler.load(binary.data(), binary.size(), &module_), "load a binary");
  const std::string trouble = !headers ? "the files that it reads cannot be told"
                              : look_at_headers() != headers
                                  ? "a header changed during the build"
                                  : loader::write_cached(folder, key, binary);
  if (!trouble.empty()) log(TENON_LOG_INFO, "a kernel was not cached: " + trouble);
  return binary;
}

Program::~Program() {
  if (device_.gone()) return;
  device_.backlog().add(
      [&device = device_, module = module_, functions = functions_,
       marks = device_.part<Allocator>().marks_of_all_streams()](bool block) mutable {
        if (!all_settled(marks, block)) return false;
        if (device.gone()) return true;
        if (!device.may_clean_up()) return false;
        device.check_or_log(device.tables().compiler.unload(module), "unload a module");
        return true;
      });
}

tenon_function* Program::function(const char* name, const tenon_value_kind* kinds, uint32_t count) {
  non_null(name, "name");
  if (count > TENON_MAX_FUNCTION_PARAMS) {
    refuse("count", absl::StrCat("at most ", TENON_MAX_FUNCTION_PARAMS), count);
  }
  const std::span declared(count != 0 ? non_null(kinds, "kinds") : kinds, count);
  uint64_t bytes = 0;
  for (const tenon_value_kind kind : declared) bytes += bytes_of(kind);
  if (bytes > TENON_MAX_FUNCTION_BYTES) {
    refuse("kinds", absl::StrCat("at most ", TENON_MAX_FUNCTION_BYTES, " bytes in all"), bytes);
  }
  const auto serial = device_.serialize();  // First, as a kernel that calls this holds it already.
  const std::lock_guard lock(mutex_);
  for (const Function& known : *functions_) {
    if (known.name == name && std::ranges::equal(known.kinds, declared)) return known.handle;
  }
  Function found{*this, name, {declared.begin(), declared.end()}};
  const tenon_status status = device_.tables().compiler.get_function(
      module_, name, found.kinds.data(), count, &found.native);
  if (status != TENON_OK) device_.throw_failure(status, "failed to find function " + found.name);
  found.max_block_threads = device_.info().max_block_threads;
  if (const auto& ask = device_.tables().compiler.max_block_threads) {
    uint32_t threads = 0;
    device_.check(ask(found.native, &threads), "ask for a function's limit on threads");
    if (threads != 0) found.max_block_threads = std::min(threads, found.max_block_threads);
  }
  Function& kept = functions_->emplace_back(std::move(found));
  kept.handle = make_handle<tenon_function>(kept);
  return kept.handle;
}

void Program::close() {
  const std::lock_guard lock(mutex_);
  for (const Function& function : *functions_) take_object(function.handle, "function");
}

}  // namespace tenon::core
