#include "loader/probe/worker.hpp"

#include <sys/syscall.h>
#include <tenon/plugin/compiler.h>
#include <tenon/plugin/kernels.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <map>

#include "loader/failure.hpp"
#include "loader/library.hpp"
#include "loader/probe/footprint.hpp"
#include "loader/sized.hpp"

namespace tenon::loader {
namespace {

constexpr const char* kKernel =
    "\nTN_KERNEL(1) void tenon_probe(TN_GLOBAL tn_i32* out) { *out = 1; }\n";

// No kernel runs here, so the services for kernels have nothing to give.
constexpr tenon_host kHost = {
    TENON_SIZED(tenon_host),
    .abi_major = TENON_ABI_MAJOR,
    .abi_minor = TENON_ABI_MINOR,
    .fail = fail,
    .log =
        [](tenon_log_level level, const char* message) {
          if (level <= TENON_LOG_WARN && message != nullptr) std::fprintf(stderr, "%s\n", message);
        },
    .device_id = [](const tenon_device*) { return "host memory"; },
    .scratch = [](const tenon_call*, uint64_t,
                  void**) { return fail(TENON_INVALID_STATE, "no kernel is running"); },
    .fault_word = [](const tenon_call*, void**,
                     uint32_t*) { return fail(TENON_INVALID_STATE, "no kernel is running"); },
};

// Not even a sanitizer's.
[[noreturn]] void exit_without_handlers() {
  for (;;) syscall(SYS_exit_group, 0);
}

// The question is only whether the process survives. A plugin that fails and says so will say it
// again in the user's process, where the core reports it.
template <class Body>
void ignore_failure(const Body& body) {
  guard(fail, body);
}

class Worker {
 public:
  explicit Worker(Progress& progress) : progress_(progress) {}

  [[noreturn]] void run(const Trial& trial) {
    for (size_t index = 0; index < trial.size(); ++index) {
      begin(index, index, trial[index].action);
      Plugin& plugin = plugins_[trial[index].library];
      if (trial[index].action == Action::kOpen) {
        plugin.path = trial[index].library;
        open(plugin, index);
      } else {
        start(plugin, index);
      }
      for (const Compiler& compiler : compilers_) {
        begin(index, compiler.step, Action::kCompile);
        compile(compiler);
      }
    }
    leave_if_forked();
    Outcome outcome = {.kind = Outcome::kPassed, .name = name_};
    add_footprint(outcome);
    finish(outcome);
  }

 private:
  struct Compiler {
    size_t step;
    void* device;
    tenon_compiler_table table;
  };

  // A plugin that forks may come back twice.
  void leave_if_forked() const {
    if (getpid() != process_) exit_without_handlers();
  }

  void begin(size_t step, size_t actor, Action action) {
    leave_if_forked();
    progress_.step = step;
    progress_.actor = actor;
    progress_.action = action;
    progress_.since = std::chrono::steady_clock::now();
  }

  [[noreturn]] void finish(const Outcome& outcome) {
    leave_if_forked();
    const std::string bytes = encode(outcome);
    progress_.outcome_bytes = bytes.copy(progress_.outcome.data(), progress_.outcome.size());
    exit_without_handlers();
  }

  void open(Plugin& plugin, size_t step) {
    open_library(plugin, &kHost);
    if (!plugin.accepted()) {
      finish({.kind = Outcome::kRejected,
              .step = step,
              .actor = step,
              .reason = plugin.reason,
              .advice = plugin.advice});
    }
    const tenon_plugin& descriptor = plugin.descriptor;
    name_ = descriptor.name;
    if (descriptor.get_plugin_table == nullptr) return;
    for (const char* name : {"patches", TENON_KERNELS_TABLE}) {
      const void* table = nullptr;
      ignore_failure([&] { descriptor.get_plugin_table(descriptor.self, name, 1, &table); });
    }
  }

  void start(Plugin& plugin, size_t step) {
    start_driver(plugin);
    leave_if_forked();
    if (plugin.devices.empty()) return;
    ignore_failure([&] {
      const tenon_plugin& descriptor = plugin.descriptor;
      void* device = nullptr;
      const void* given = nullptr;
      if (plugin.device_table.open(descriptor.self, 0, &device) != TENON_OK ||
          descriptor.get_table == nullptr ||
          descriptor.get_table(descriptor.self, device, TENON_COMPILER_TABLE, 1, &given) !=
              TENON_OK ||
          given == nullptr) {
        return;
      }
      const auto table = read_sized(static_cast<const tenon_compiler_table*>(given), "compiler");
      // The host's compiler is a process of its own, which no driver can clash with.
      if (table.compile != nullptr && table.prelude != nullptr &&
          (descriptor.flags & TENON_PLUGIN_HOST) == 0) {
        compilers_.insert(compilers_.begin(), {step, device, table});
      }
    });
  }

  static void compile(const Compiler& compiler) {
    ignore_failure([&] {
      const std::string source = std::string(compiler.table.prelude) + kKernel;
      std::string binary;
      compiler.table.compile(compiler.device, source.c_str(), nullptr, 0, append_to_string,
                             &binary);
    });
  }

  Progress& progress_;
  pid_t process_ = getpid();
  std::map<std::string, Plugin> plugins_;
  std::vector<Compiler> compilers_;  // The newest first.
  std::string name_;
};

}  // namespace

void run_worker(const Trial& trial, Progress& progress) { Worker(progress).run(trial); }

}  // namespace tenon::loader
