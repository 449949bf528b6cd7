// Modules and kernels, which PoCL builds and runs.
#include <cstring>
#include <optional>
#include <tenon/helpers/guard.hpp>

#include "plugins/level_zero/binary.hpp"
#include "plugins/level_zero/ocloc.hpp"
#include "plugins/level_zero/spirv.hpp"
#include "plugins/level_zero/tests/driver/pocl.hpp"
#include "plugins/level_zero/tests/driver/state.hpp"

namespace tenon::test_driver {
namespace {

using level_zero::Parameter;

// Its native code begins with one of these, by the width of its offsets.
constexpr std::string_view kNarrowCode = "offsets32";
constexpr std::string_view kWideCode = "offsets64";

struct Module : Object {
  Chip* chip = nullptr;
  std::string native;
  level_zero::Signatures signatures;
  std::shared_ptr<PoclProgram> program;  // Null if Intel's compiler built it.
};

struct BuildLog : Object {
  std::string text;
};

struct Kernel : Object {
  Module* module = nullptr;
  std::string name;
  std::vector<Parameter> parameters;
  std::vector<std::optional<PoclArgument>> arguments;
  std::array<size_t, 3> group{};
};

// The capabilities are a module's first instructions, of two words each.
bool needs_f64(std::string_view spirv) {
  constexpr std::string_view kCapability("\x11\0\2\0", 4);
  for (size_t at = 20; at + 8 <= spirv.size() && spirv.substr(at, 4) == kCapability; at += 8) {
    if (spirv.substr(at + 4, 4) == std::string_view("\x0a\0\0\0", 4)) return true;
  }
  return false;
}

std::string build_with_igc(const Chip& chip, std::string_view spirv, const std::string& flags) {
  const auto result = level_zero::Ocloc::invoke(
      {"compile", "-q", "-spirv_input", "-exclude_ir", "-file", "input", "-device",
       chip.has_f64 ? "pvc" : "dg2", "-options", flags.c_str()},
      spirv, ".bin");
  if (result.code != 0 || result.output.empty()) throw Error(TENON_FAILED, result.log);
  return result.output;
}

// Throws what goes into the log.
void build(Module& module, const ze_module_desc_t& desc) {
  const std::string_view input(reinterpret_cast<const char*>(desc.pInputModule), desc.inputSize);
  if (desc.format == ZE_MODULE_FORMAT_NATIVE) {
    if (!input.starts_with(kNarrowCode) && !input.starts_with(kWideCode)) {
      throw Error(TENON_FAILED, "this is not the test driver's code");
    }
    const auto parts = level_zero::Binary::parse(input.substr(kWideCode.size()));
    module.native = input;
    module.signatures = level_zero::read_signatures(parts.spirv);
    if (option("igc") == 0) module.program = load_on_pocl(parts.native);
    return;
  }
  module.signatures = level_zero::read_signatures(input);
  if (needs_f64(input) && !module.chip->has_f64) throw Error(TENON_FAILED, "the device has no f64");
  const std::string flags = desc.pBuildFlags != nullptr ? desc.pBuildFlags : "";
  if (option("igc") == 0) module.program = build_on_pocl(input);
  const std::string code = module.program != nullptr ? binary_of(*module.program)
                                                     : build_with_igc(*module.chip, input, flags);
  const bool wide = flags.find("-ze-opt-greater-than-4GB-buffer-required") != std::string::npos;
  module.native =
      std::string(wide ? kWideCode : kNarrowCode) + level_zero::Binary{input, code}.serialize();
}

ze_result_t create_module(ze_context_handle_t /*context*/, ze_device_handle_t device,
                          const ze_module_desc_t* desc, ze_module_handle_t* out,
                          ze_module_build_log_handle_t* log) {
  const bool native = desc->format == ZE_MODULE_FORMAT_NATIVE;
  Module module;
  module.chip = &chip_of(device);
  std::optional<std::string> failure;
  try {
    build(module, *desc);
  } catch (const Error& error) {
    failure = error.what();
  }
  const Lock lock = lock_state();
  if (log != nullptr) create<BuildLog>(log).text = failure.value_or("");
  if (failure) {
    return native ? ZE_RESULT_ERROR_INVALID_NATIVE_BINARY : ZE_RESULT_ERROR_MODULE_BUILD_FAILURE;
  }
  create<Module>(out) = std::move(module);
  ++state().counts[native ? "native_module" : "spirv_module"];
  return ZE_RESULT_SUCCESS;
}

ze_result_t destroy_module(ze_module_handle_t module) {
  const Lock lock = lock_state();
  return destroy(module, "a module");
}

ze_result_t give_bytes(std::string_view all, size_t* bytes, void* out) {
  if (out != nullptr) all.copy(static_cast<char*>(out), *bytes);
  *bytes = all.size();
  return ZE_RESULT_SUCCESS;
}

ze_result_t get_native(ze_module_handle_t module, size_t* bytes, uint8_t* out) {
  const Lock lock = lock_state();
  return give_bytes(live<Module>(module).native, bytes, out);
}

ze_result_t get_log(ze_module_build_log_handle_t log, size_t* bytes, char* out) {
  const Lock lock = lock_state();
  return give_bytes(live<BuildLog>(log).text + '\0', bytes, out);
}

ze_result_t destroy_log(ze_module_build_log_handle_t log) {
  const Lock lock = lock_state();
  return destroy(log, "a build log");
}

ze_result_t create_kernel(ze_module_handle_t handle, const ze_kernel_desc_t* desc,
                          ze_kernel_handle_t* out) {
  const Lock lock = lock_state();
  auto& module = live<Module>(handle);
  if (!module.signatures.contains(desc->pKernelName)) return ZE_RESULT_ERROR_INVALID_KERNEL_NAME;
  auto& kernel = create<Kernel>(out);
  kernel.module = &module;
  kernel.name = desc->pKernelName;
  kernel.parameters = module.signatures.at(kernel.name);
  kernel.arguments.resize(kernel.parameters.size());
  ++module.children;
  return ZE_RESULT_SUCCESS;
}

ze_result_t destroy_kernel(ze_kernel_handle_t kernel) {
  const Lock lock = lock_state();
  --live<Kernel>(kernel).module->children;
  return destroy(kernel, "a kernel");
}

ze_result_t describe_kernel(ze_kernel_handle_t kernel, ze_kernel_properties_t* out) {
  const Lock lock = lock_state();
  out->numKernelArgs = live<Kernel>(kernel).parameters.size();
  out->maxSubgroupSize = 16;
  out->maxNumSubgroups = option("threads") / 16;
  return ZE_RESULT_SUCCESS;
}

constexpr const char* kOneThreadPerKernel = "two threads set up one kernel at once";

ze_result_t set_indirect_access(ze_kernel_handle_t kernel,
                                ze_kernel_indirect_access_flags_t /*flags*/) {
  const Exclusive lock(kernel, kOneThreadPerKernel);
  live<Kernel>(kernel);
  return ZE_RESULT_SUCCESS;
}

ze_result_t set_group_size(ze_kernel_handle_t kernel, uint32_t x, uint32_t y, uint32_t z) {
  const Exclusive lock(kernel, kOneThreadPerKernel);
  const uint64_t threads = uint64_t{x} * y * z;
  if (threads == 0 || threads > option("threads"))
    return ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION;
  live<Kernel>(kernel).group = {x, y, z};
  return ZE_RESULT_SUCCESS;
}

ze_result_t set_argument(ze_kernel_handle_t handle, uint32_t index, size_t bytes,
                         const void* value) {
  const Exclusive lock(handle, kOneThreadPerKernel);
  auto& kernel = live<Kernel>(handle);
  if (index >= kernel.parameters.size()) return ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX;
  const Parameter& parameter = kernel.parameters[index];
  PoclArgument argument;
  if (parameter.kind == Parameter::kShared) {
    insist(value == nullptr && bytes != 0, "a local argument has a value, or no size");
    argument.shared_bytes = bytes;
  } else if (parameter.kind == Parameter::kAddress) {
    insist(bytes == sizeof(void*), "an argument has the wrong size");
    if (value != nullptr) std::memcpy(&argument.address, value, bytes);
  } else {
    insist(value != nullptr && bytes == parameter.bytes, "an argument has the wrong size");
    argument.value.assign(static_cast<const char*>(value), bytes);
  }
  kernel.arguments[index] = std::move(argument);
  return ZE_RESULT_SUCCESS;
}

}  // namespace

Command launch_of(ze_kernel_handle_t handle, const List& list, ze_group_count_t groups) {
  auto& kernel = live<Kernel>(handle);
  Module& module = *kernel.module;
  insist(module.program != nullptr, "a kernel is launched that was built for real hardware");
  insist(module.chip == list.chip, "a kernel is launched on another device than its module's");
  insist(!state().entered.contains(handle), kOneThreadPerKernel);
  insist(kernel.group[0] != 0, "a kernel is launched that has no group size");
  Command command = {.uses = {&kernel, &module}};
  std::vector<PoclArgument> arguments;
  for (const std::optional<PoclArgument>& argument : kernel.arguments) {
    if (!argument) object("a kernel is launched that lacks an argument");
    arguments.push_back(*argument);
    if (argument->address == nullptr) continue;
    Allocation& allocation = reachable(list, argument->address, 1);
    insist(allocation.bytes <= uint64_t{1} << 32 || module.native.starts_with(kWideCode),
           "a kernel with 32-bit offsets is given a buffer of over 4 GB");
    command.uses.push_back(&allocation);
  }
  command.work = [program = module.program, name = kernel.name, arguments, group = kernel.group,
                  groups] {
    try {
      run_on_pocl(*program, name, arguments, group,
                  {groups.groupCountX, groups.groupCountY, groups.groupCountZ});
    } catch (const Error& error) {
      object("PoCL cannot run " + name + ": " + error.what());
    }
  };
  return command;
}

}  // namespace tenon::test_driver

ze_result_t zeGetModuleProcAddrTable(ze_api_version_t /*version*/, ze_module_dditable_t* table) {
  using namespace tenon::test_driver;
  table->pfnCreate = create_module;
  table->pfnDestroy = destroy_module;
  table->pfnGetNativeBinary = get_native;
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetModuleBuildLogProcAddrTable(ze_api_version_t /*version*/,
                                             ze_module_build_log_dditable_t* table) {
  table->pfnGetString = tenon::test_driver::get_log;
  table->pfnDestroy = tenon::test_driver::destroy_log;
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetKernelProcAddrTable(ze_api_version_t /*version*/, ze_kernel_dditable_t* table) {
  using namespace tenon::test_driver;
  table->pfnCreate = create_kernel;
  table->pfnDestroy = destroy_kernel;
  table->pfnGetProperties = describe_kernel;
  table->pfnSetIndirectAccess = set_indirect_access;
  table->pfnSetGroupSize = set_group_size;
  table->pfnSetArgumentValue = set_argument;
  return ZE_RESULT_SUCCESS;
}
