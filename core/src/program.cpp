#include "core/src/program.hpp"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "core/src/activity.hpp"
#include "core/src/allocator.hpp"
#include "core/src/capture.hpp"
#include "core/src/patching.hpp"
#include "core/src/runtime.hpp"
#include "loader/cache_file.hpp"
#include "loader/failure.hpp"
#include "loader/sized.hpp"

namespace tenon::core {
namespace {

constexpr uint32_t kMaxOptions = 4096;

uint32_t bytes_of(tenon_value_kind kind) {
  return kind == TENON_VALUE_ADDRESS ? sizeof(void*) : kind;
}

tenon_program_source checked(const tenon_program_source* given) {
  const tenon_program_source source = loader::read_sized(given, "`source`");
  loader::check_flags(source.flags, 0, "`source`");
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
  return absl::StrCat(device.tables().compiler.abi.prelude, "\n#line 1\n", text);
}

// Each part follows its length, so no two builds share a key.
std::string cache_key(const Device& device, const tenon_program_source& source,
                      const std::string& text) {
  std::string key;
  const auto add = [&](absl::string_view part) { absl::StrAppend(&key, part.size(), ":", part); };
  add(device.driver().plugin.name);
  add(device.tables().compiler.abi.identity);
  if (device.tables().compiler.patched) add(absl::StrJoin(device.patches().patchers(), ","));
  for (const char* option : std::span(source.options, source.option_count)) add(option);
  add(text);
  return key;
}

void check_config(const tenon_launch_config& config, const tenon_device_info& info) {
  loader::check_flags(config.flags, 0, "`config`");
  if (config.grid[0] > INT32_MAX || config.grid[1] > UINT16_MAX || config.grid[2] > UINT16_MAX) {
    fail(TENON_INVALID_ARGUMENT,
         "`config.grid`: expected at most 2147483647 x 65535 x 65535, given ", config.grid[0],
         " x ", config.grid[1], " x ", config.grid[2]);
  }
  const uint64_t area = uint64_t{config.block[0]} * config.block[1];
  const uint64_t threads = std::min<uint64_t>(area, UINT32_MAX) * config.block[2];
  if (threads == 0 || threads > info.max_block_threads) {
    fail(TENON_INVALID_ARGUMENT, "`config.block`: expected 1 to ", info.max_block_threads,
         " threads, given ", config.block[0], " x ", config.block[1], " x ", config.block[2]);
  }
}

Activity describe_launch(const Stream& stream, const Function& function, void* const* args) {
  Activity activity{
      .kind = TENON_ACTIVITY_LAUNCH, .stream = &stream, .name = function.name.c_str()};
  for (size_t i = 0; i < function.kinds.size(); ++i) {
    if (function.kinds[i] != TENON_VALUE_ADDRESS) continue;
    tenon_access access{.device = stream.device().handle(),
                        .flags = TENON_ACCESS_READ | TENON_ACCESS_WRITE | TENON_ACCESS_GAPS};
    std::memcpy(&access.address, args[i], sizeof(access.address));
    if (access.address != nullptr) activity.accesses.push_back(access);
  }
  return activity;
}

[[noreturn, gnu::cold, gnu::noinline]] void throw_launch_failure(const Function& function,
                                                                 tenon_status status) {
  function.program.device().throw_failure(status, "failed to launch " + function.name);
}

// It takes the hint out of `config` if that is turned off.
void queue_launch(Stream& stream, const Function& function, tenon_launch_config& config,
                  void* const* args) {
  Device& device = stream.device();
  if (!device.dependent_launch.load(std::memory_order_relaxed)) {
    config.flags &= ~uint32_t{TENON_LAUNCH_DEPENDENT};
  }
  const tenon_status status =
      device.tables().compiler.launch(stream.native(), function.native, &config, args);
  if (status != TENON_OK) throw_launch_failure(function, status);
}

void record_launch(Capture& capture, const Function& function, const tenon_launch_config& config,
                   void* const* args) {
  struct Frozen {
    std::shared_ptr<Program> program;
    std::vector<std::vector<char>> values;
    std::vector<void*> args;
  };
  const auto frozen = std::make_shared<Frozen>(Frozen{function.program.shared_from_this()});
  for (size_t i = 0; i < function.kinds.size(); ++i) {
    const auto* value = static_cast<const char*>(args[i]);
    const uint32_t bytes = bytes_of(function.kinds[i]);
    frozen->args.push_back(frozen->values.emplace_back(value, value + bytes).data());
    // A struct passed by value may hold addresses too. Keeping a block by mistake does no harm.
    for (uint32_t at = 0; at + sizeof(void*) <= bytes; at += sizeof(void*)) {
      void* address = nullptr;
      std::memcpy(&address, value + at, sizeof(address));
      capture.keep_alive(address);
    }
  }
  capture.add(true, [frozen, &function, config](Stream& stream) {
    tenon_launch_config now = config;
    queue_launch(stream, function, now, frozen->args.data());
  });
}

[[gnu::noinline]] void launch_with_care(Stream& stream, const Function& function,
                                        tenon_launch_config& config, void* const* args) {
  observe(
      stream.device(), [&] { return describe_launch(stream, function, args); },
      [&] {
        if (const auto capture = stream.capture())
          return record_launch(*capture, function, config, args);
        if (stream.queue()->building_graph) stream.retain(function.program.shared_from_this());
        queue_launch(stream, function, config, args);
      });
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
  const std::string text = native_text(device_, source);
  const std::string key = cache_key(device_, source, text);
  const std::filesystem::path& folder = Runtime::get().settings().kernel_cache;

  if (auto cached = loader::read_cached(folder, key); cached && !cached->empty()) {
    const tenon_status status = compiler.load(cached->data(), cached->size(), &module_);
    if (status == TENON_OK) return std::move(*cached);
    if (status == TENON_DEVICE_LOST) device_.check(status, "load a binary");
    log(TENON_LOG_INFO, "rebuilding a cached kernel: " + loader::take_cause(status));
  }
  std::string binary;
  device_.check(compiler.compile(text.c_str(), source.options, source.option_count,
                                 append_to_string, &binary),
                "build a program");
  if (binary.empty()) fail(TENON_FAILED, device_.id(), " built an empty binary");
  device_.check(compiler.load(binary.data(), binary.size(), &module_), "load a binary");
  if (const std::string trouble = loader::write_cached(folder, key, binary); !trouble.empty()) {
    log(TENON_LOG_INFO, "a kernel was not cached: " + trouble);
  }
  return binary;
}

Program::~Program() {
  if (device_.gone()) return;
  after(device_.backlog(), device_.allocator().marks_of_all_streams(),
        [&device = device_, module = module_, functions = functions_] {
          if (device.gone()) return;
          device.tolerate(device.tables().compiler.unload(module), "unload a module");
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
  Function& kept = functions_->emplace_back(std::move(found));
  kept.handle = make_handle<tenon_function>(kept);
  return kept.handle;
}

void Program::close() {
  const std::lock_guard lock(mutex_);
  for (const Function& function : *functions_) take_object(function.handle, "function");
}

void launch(Stream& stream, const Function& function, const tenon_launch_config* config,
            void* const* args) {
  require_device(stream, function.program.device(), "the function's");
  tenon_launch_config given = loader::read_sized(config, "`config`");
  check_config(given, stream.device().info());
  for (size_t i = 0; i < function.kinds.size(); ++i) {
    if (non_null(args, "args")[i] == nullptr) [[unlikely]] {
      fail(TENON_INVALID_ARGUMENT, "`args[", i, "]`: expected a pointer to the value, given null");
    }
  }
  if (given.grid[0] == 0 || given.grid[1] == 0 || given.grid[2] == 0) return;
  if (stream.is_plain()) [[likely]]
    return queue_launch(stream, function, given, args);
  launch_with_care(stream, function, given, args);
}

}  // namespace tenon::core
