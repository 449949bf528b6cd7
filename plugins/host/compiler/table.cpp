#include "plugins/host/compiler/table.hpp"

#include <tenon/dialect.h>

#include <forward_list>
#include <mutex>

#include "plugins/common/functions.hpp"
#include "plugins/common/host.hpp"
#include "plugins/common/lazy.hpp"
#include "plugins/host/compiler/build.hpp"
#include "plugins/host/compiler/stacks.hpp"
#include "plugins/host/thread_pool.hpp"

namespace tenon::host {
namespace {

constexpr const char* kPrelude =
#include "c_prelude.c.inc"
    ;

struct LoadedKernel {
  const tenon_c_kernel* kernel;
  size_t stack_bytes;
};

struct LoadedProgram {
  Library library;
  std::mutex mutex;
  std::forward_list<LoadedKernel> kernels;
};

// Native source is the dialect too, as nothing else can define a kernel.
void compile_source(void* /*device*/, std::string source, const char* const* options,
                    uint32_t option_count, tenon_write_fn write, void* context) {
  if (!source.starts_with(kPrelude)) source.insert(0, kPrelude);
  const std::string binary =
      binary_of(build_library(plugin::lazy<CompilerCommand>(), source, {options, option_count}));
  write(context, binary.data(), binary.size());
}

void load_program(void* /*device*/, const char* binary, uint64_t bytes, void** module) {
  *module = new LoadedProgram{Library({binary, bytes})};
}

void unload_program(void* /*device*/, LoadedProgram* program) { delete program; }

void find_kernel(void* /*device*/, LoadedProgram& program, const char* name,
                 const tenon_value_kind* kinds, uint32_t count, void** function) {
  const tenon_c_kernel* kernel = program.library.kernel(name);
  if (kernel == nullptr) plugin::refuse_function(name);
  if (count != kernel->parameter_count) {
    plugin::refuse_parameter_count(name, kernel->parameter_count, count);
  }
  for (uint32_t i = 0; i < count; ++i) {
    const size_t bytes = kinds[i] == TENON_VALUE_ADDRESS ? sizeof(void*) : kinds[i];
    if (bytes != kernel->parameter_bytes[i]) plugin::refuse_parameter(name, i, kinds[i]);
  }
  const std::lock_guard lock(program.mutex);
  program.kernels.push_front({kernel, stack_bytes_for(program.library.stack_bytes())});
  *function = &program.kernels.front();
}

void limit_threads(void* /*device*/, const LoadedKernel& function, uint32_t* threads) {
  *threads = std::min<uint32_t>(function.kernel->max_threads, TENON_C_MAX_BLOCK_THREADS);
}

void launch_kernel(void* /*device*/, void* /*stream*/, const LoadedKernel& function,
                   const tenon_launch_config* config, void* const* args) {
  refuse_unknown_flags(config->flags, 0, "the launch");
  if (config->shared_bytes != 0) {
    throw Error(TENON_UNSUPPORTED, "the host has no shared memory that is sized at launch");
  }
  const auto volume = [](const uint32_t* size) { return int64_t{size[0]} * size[1] * size[2]; };
  // Nothing tells what a block costs, so each counts as worth a thread.
  parallel_for(volume(config->grid), kGrain, [&](int64_t first, int64_t end) {
    void* stacks = stacks_of_this_thread(volume(config->block) * function.stack_bytes);
    tenon_c_run_blocks(function.kernel, config, args, first, end, stacks, function.stack_bytes);
  });
}

struct HostCompiler {
  std::string identity = plugin::lazy<CompilerCommand>().identity() + "; cpu " + cpu_identity() +
                         "; build " + build_identity() + "; prelude " +
                         std::to_string(std::hash<std::string_view>()(kPrelude));
  tenon_compiler_table table = {
      TENON_SIZED(tenon_compiler_table),
      .language = "c",
      .identity = identity.c_str(),
      .prelude = kPrelude,
      .dialect_version = TENON_DIALECT_VERSION,
      .compile = plugin::slot<compile_source>,
      .load = plugin::slot<load_program>,
      .unload = plugin::slot<unload_program>,
      .get_function = plugin::slot<find_kernel>,
      .launch = plugin::slot<launch_kernel>,
      .max_block_threads = plugin::slot<limit_threads>,
  };
};

}  // namespace

const tenon_compiler_table* compiler_table() { return &plugin::lazy<HostCompiler>().table; }

}  // namespace tenon::host
