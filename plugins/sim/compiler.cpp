// The language "sim". Each line of source, "NAME = BUILTIN", names one of the built-in functions.
#include <algorithm>
#include <array>
#include <cstring>
#include <sstream>

#include "tables.hpp"

namespace tenon::sim {
namespace {

constexpr std::string_view kMagic = "sim binary\n";

// Thread i of a launch computes x[i] = apply(x[i], y, i) on uint32_t. `y` is the second parameter,
// or element i of it if that is an address.
struct Builtin {
  std::string_view name;
  tenon_value_kind second;
  uint32_t (*apply)(uint32_t x, uint32_t y, uint32_t i);
};

constexpr std::array<Builtin, 3> kBuiltins = {{
    {"iota", TENON_VALUE_BYTES(4), [](uint32_t, uint32_t y, uint32_t i) { return y + i; }},
    {"scale", TENON_VALUE_BYTES(4), [](uint32_t x, uint32_t y, uint32_t) { return x * y; }},
    {"accumulate", TENON_VALUE_ADDRESS, [](uint32_t x, uint32_t y, uint32_t) { return x + y; }},
}};

using Names = std::map<std::string, const Builtin*, std::less<>>;

struct Module : Object {
  static constexpr Kind kKind = Kind::kModule;

  Names names;
  std::vector<void*> functions;
};

struct Function : Object {
  static constexpr Kind kKind = Kind::kFunction;

  std::shared_ptr<Module> module;
  const Builtin* builtin = nullptr;
  const tenon_value_kind* kinds = nullptr;  // The core's, which must last until `unload`.
};

Names parse(const std::string& source, const std::map<std::string, std::string>& macros) {
  Names names;
  std::istringstream lines(source);
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    std::istringstream words(line.substr(0, line.find('#')));
    std::string name;
    std::string equals;
    std::string target;
    std::string extra;
    if (!(words >> name)) continue;
    words >> equals >> target >> extra;
    if (const auto macro = macros.find(target); macro != macros.end()) target = macro->second;
    const auto* builtin = std::ranges::find(kBuiltins, target, &Builtin::name);
    if (equals != "=" || builtin == kBuiltins.end() || !extra.empty()) {
      throw Error(TENON_INVALID_ARGUMENT,
                  "line " + std::to_string(number) +
                      ": expected NAME = iota, scale or accumulate, given \"" + line + "\"");
    }
    names[name] = builtin;
  }
  return names;
}

tenon_status compile(void* device, const char* source, const char* const* options,
                     uint32_t option_count, tenon_write_fn write, void* context) {
  return enter(device, "compiler.compile", [&](Call&) {
    std::map<std::string, std::string> macros;
    for (uint32_t i = 0; i < option_count; ++i) {
      const std::string option = options[i];
      const size_t equals = option.find('=');
      if (!option.starts_with("-D") || equals == std::string::npos) {
        throw Error(TENON_INVALID_ARGUMENT, "expected -DMACRO=BUILTIN, given \"" + option + "\"");
      }
      macros[option.substr(2, equals - 2)] = option.substr(equals + 1);
    }
    const Names names = parse(source, macros);
    write(context, kMagic.data(), kMagic.size());
    for (const auto& [name, builtin] : names) {
      const std::string line = name + " = " + std::string(builtin->name) + "\n";
      write(context, line.data(), line.size());
    }
  });
}

tenon_status load(void* device, const void* binary, uint64_t bytes, void** result) {
  return enter(device, "compiler.load", [&](Call& call) {
    call.require(bytes != 0, "the size is zero");
    const std::string text(static_cast<const char*>(binary), bytes);
    if (!text.starts_with(kMagic)) throw Error(TENON_INVALID_ARGUMENT, "not a sim binary");
    auto module = std::make_shared<Module>();
    module->names = parse(text.substr(kMagic.size()), {});
    *result = call.add(std::move(module), Kind::kModule);
  });
}

tenon_status unload(void* device, void* handle) {
  return enter(device, "compiler.unload", [&](Call& call) {
    const auto module = call.find<Module>(handle);
    call.destroy(handle);
    for (void* function : module->functions) call.destroy(function);
  });
}

bool declares(const Builtin& builtin, const tenon_value_kind* kinds) {
  return kinds[0] == TENON_VALUE_ADDRESS && kinds[1] == builtin.second;
}

tenon_status get_function(void* device, void* handle, const char* name,
                          const tenon_value_kind* kinds, uint32_t count, void** result) {
  return enter(device, "compiler.get_function", [&](Call& call) {
    auto function = std::make_shared<Function>();
    function->module = call.find<Module>(handle);
    const auto found = function->module->names.find(name);
    if (found == function->module->names.end()) {
      throw Error(TENON_NOT_FOUND, "the module has no function \"" + std::string(name) + "\"");
    }
    if (count != 2 || !declares(*found->second, kinds)) {
      throw Error(TENON_INVALID_ARGUMENT,
                  "kinds: not those of " + std::string(found->second->name));
    }
    function->builtin = found->second;
    function->kinds = kinds;
    *result = function->module->functions.emplace_back(call.add(function, Kind::kFunction));
  });
}

uint64_t count_threads(Call& call, const tenon_launch_config& config) {
  const auto product = [](const uint32_t* sizes) {
    return static_cast<double>(sizes[0]) * sizes[1] * sizes[2];
  };
  const double block = product(config.block);
  const double threads = block * product(config.grid);
  call.require(threads != 0, "the grid is empty");
  call.require(block <= call.device.info.max_block_threads, "the block is too large");
  call.require(config.grid[0] <= INT32_MAX && config.grid[1] <= 65535 && config.grid[2] <= 65535,
               "the grid is too large");
  call.require(threads < 0x1p50, "the range runs past the end of its buffer");
  return static_cast<uint64_t>(threads);
}

template <class T>
T read(const void* address) {
  T value{};
  std::memcpy(&value, address, sizeof(T));
  return value;
}

tenon_status launch(void* device, void* stream, void* handle, const tenon_launch_config* config,
                    void* const* args) {
  return enter(device, "compiler.launch", [&](Call& call) {
    refuse_unknown_flags(config->flags, 0, "the launch");
    const auto function = call.find<Function>(handle);
    const Builtin* builtin = function->builtin;
    call.require(declares(*builtin, function->kinds), "`kinds` changed before `unload`");
    const uint64_t bytes = count_threads(call, *config) * sizeof(uint32_t);
    Work work{.uses = {function->module}};
    const auto array = [&](int i) {
      return resolve(call, call.device, read<void*>(args[i]), bytes, work);
    };
    std::byte* x = array(0);
    const std::byte* y = builtin->second == TENON_VALUE_ADDRESS ? array(1) : nullptr;
    const uint32_t value = y == nullptr ? read<uint32_t>(args[1]) : 0;
    work.run = [=] {
      for (uint64_t at = 0; at < bytes; at += sizeof(uint32_t)) {
        const uint32_t result =
            builtin->apply(read<uint32_t>(x + at), y == nullptr ? value : read<uint32_t>(y + at),
                           static_cast<uint32_t>(at / sizeof(uint32_t)));
        std::memcpy(x + at, &result, sizeof(result));
      }
    };
    call.submit_or_run(stream, std::move(work));
  });
}

}  // namespace

const tenon_compiler_table kCompilerTable = {
    TENON_SIZED(tenon_compiler_table),
    .language = "sim",
    .compile = compile,
    .load = load,
    .unload = unload,
    .get_function = get_function,
    .launch = launch,
};

}  // namespace tenon::sim
