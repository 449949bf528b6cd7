#include "conformance/faults/fault.hpp"

#include <unistd.h>

namespace tenon::reference {
namespace {

auto& faults() {
  static std::map<std::string, void (*)(Plugin&)> by_name;
  return by_name;
}

}  // namespace

bool add_fault(const char* name, void (*plant)(Plugin&)) noexcept {
  return faults().emplace(name, plant).second;
}

Queue& side_engine() {
  static auto* const engine = new Queue;
  if (reached(engine->tail())) {
    engine->submit([] { std::this_thread::sleep_for(std::chrono::milliseconds(2)); });
  }
  return *engine;
}

void before(Plugin& p, const char* op, void (*tamper)(Job&)) {
  p.operators.at(op).compute = [tamper, compute = p.operators.at(op).compute](Job& job) {
    tamper(job);
    compute(job);
  };
}

void hang() {
  for (;;) pause();
}

// What entry.c calls.

TENON_API void tenon_reference_plant(const char* name) {
  if (std::string_view(name) != "reference") faults().at(name)(shipped());
}

TENON_API tenon_status tenon_reference_entry(const tenon_host* host, const tenon_plugin** plugin) {
  return shipped().entry(host, plugin);
}

}  // namespace tenon::reference
