// Faults of a compiler. The reference chip has none, so these alter the opencl plugin.
#include <dlfcn.h>
#include <tenon/plugin/compiler.h>
#include <unistd.h>

#include <cstring>

#include "conformance/faults/fault.hpp"

namespace tenon::reference {
namespace {

tenon_plugin opencl;
tenon_compiler_table real;  // Of the device that was opened last.

using Alteration = void (*)(tenon_compiler_table&);

void alter_opencl(Plugin& p, Alteration given) {
  static const Alteration alter = given;
  p.entry = [](const tenon_host* host, const tenon_plugin** plugin) {
    const tenon_status status = correct().entry(host, plugin);
    // A copy of its own, beside this library, so that the installed plugin can be loaded too.
    void* library = dlopen("libopencl_base.so", RTLD_NOW);
    if (library == nullptr) return fail(TENON_NOT_FOUND, dlerror());
    const tenon_plugin* base = nullptr;
    reinterpret_cast<decltype(p.entry)>(dlsym(library, "tenon_plugin_entry"))(host, &base);
    opencl = *base;
    tenon_plugin& altered = shipped().descriptor = opencl;
    altered.name = correct().descriptor.name;
    altered.get_table = [](void* self, void* device, const char* name, uint32_t version,
                           const void** table) {
      const tenon_status found = opencl.get_table(self, device, name, version, table);
      if (*table == nullptr || std::string_view(name) != TENON_COMPILER_TABLE) return found;
      real = *static_cast<const tenon_compiler_table*>(*table);
      auto* compiler = new tenon_compiler_table(real);
      alter(*compiler);
      *table = compiler;
      return found;
    };
    return status;
  };
}

// Defines a name of the dialect again, after the prelude.
void redefine(tenon_compiler_table& compiler, const std::string& name, const char* as) {
  const std::string macro = name.substr(0, name.find('('));
  compiler.prelude = strdup(
      (compiler.prelude + ("\n#undef " + macro + "\n#define " + name + " ") + as + "\n").c_str());
}

}  // namespace

TENON_FAULT(bad_source_has_no_log, "COM-2") {
  alter_opencl(p, [](tenon_compiler_table& compiler) {
    compiler.compile = [](auto... args) {
      const tenon_status status = real.compile(args...);
      return status == TENON_OK ? status : fail(TENON_FAILED, "clBuildProgram gave -11");
    };
  });
}

TENON_FAULT(identity_differs_by_process, "COM-3") {
  alter_opencl(p, [](tenon_compiler_table& compiler) {
    compiler.identity = strdup(("-I/tmp/acme-" + std::to_string(getpid())).c_str());
  });
}

TENON_FAULT(missing_function_is_null, "COM-4") {
  alter_opencl(p, [](tenon_compiler_table& compiler) {
    compiler.get_function = [](auto... args) {
      const tenon_status status = real.get_function(args...);
      return status == TENON_NOT_FOUND ? TENON_OK : status;
    };
  });
}

TENON_FAULT(launch_has_two_axes, "COM-5") {
  alter_opencl(p, [](tenon_compiler_table& compiler) {
    compiler.launch = [](void* device, void* stream, void* function,
                         const tenon_launch_config* config, void* const* args) {
      tenon_launch_config flat = *config;
      flat.grid[2] = 1;
      return real.launch(device, stream, function, &flat, args);
    };
  });
}

TENON_FAULT(launch_ignores_its_stream, "COM-7") {
  alter_opencl(p, [](tenon_compiler_table& compiler) {
    compiler.launch = [](void* device, void*, auto... args) {
      return real.launch(device, nullptr, args...);
    };
  });
}

TENON_FAULT(launch_ignores_required_flags, "VER-5") {
  alter_opencl(p, [](tenon_compiler_table& compiler) {
    compiler.launch = [](void* device, void* stream, void* function,
                         const tenon_launch_config* config, void* const* args) {
      tenon_launch_config plain = *config;
      plain.flags = 0;
      return real.launch(device, stream, function, &plain, args);
    };
  });
}

TENON_FAULT(prelude_truncates_bf16, "COM-9") {
  alter_opencl(p, [](tenon_compiler_table& compiler) {
    redefine(compiler, "tn_f32_to_bf16(x)", "((tn_u16)(as_uint((float)(x)) >> 16))");
  });
}

// As if every block ran in lockstep.
TENON_FAULT(barrier_does_nothing, "COM-10") {
  alter_opencl(
      p, [](tenon_compiler_table& compiler) { redefine(compiler, "tn_barrier()", "((void)0)"); });
}

// The identity that fast-math libraries use, which overflows to NaN.
TENON_FAULT(prelude_tanh_overflows, "COM-11") {
  alter_opencl(p, [](tenon_compiler_table& compiler) {
    redefine(compiler, "tanh(x)", "((exp(2 * (x)) - 1) / (exp(2 * (x)) + 1))");
  });
}

TENON_FAULT(thread_limit_is_never_set, "COM-15") {
  alter_opencl(p,
               [](tenon_compiler_table& compiler) { compiler.max_block_threads = kDoesNothing; });
}

}  // namespace tenon::reference
