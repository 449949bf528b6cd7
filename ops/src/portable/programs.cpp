#include "ops/src/portable/programs.hpp"

#include <tenon/dialect.h>
#include <tenon/cpp/check.hpp>

#include <map>
#include <mutex>

namespace tenon::ops::portable {
namespace {

struct Built {
  std::mutex building;  // Its own, so that a slow build holds up no other program.
  detail::Owned<tenon_program, tenon_program_release> program;
  tenon_function* function = nullptr;
};

void check_build(tenon_status status) {
  // The device's prelude is missing, or is older than the dialect that we need.
  check(status == TENON_UNSUPPORTED ? TENON_DECLINED : status);
}

void build(tenon_device* device, const Step& step, const std::string& text, Built& built) {
  std::vector<tenon_value_kind> kinds;
  kinds.reserve(step.bindings().size() + 1);
  for (const Binding& binding : step.bindings()) {
    kinds.push_back(binding.is_address() ? TENON_VALUE_ADDRESS : TENON_VALUE_BYTES(8));
  }
  kinds.push_back(TENON_VALUE_BYTES(step.words().size() * sizeof(int64_t)));

  const tenon_program_source source = {
      TENON_SIZED(tenon_program_source), .format = TENON_PROGRAM_PORTABLE,
      .dialect_version = TENON_DIALECT_VERSION, .data = text.data(), .bytes = text.size()};
  tenon_program* program = nullptr;
  const tenon_status status = tenon_program_create(device, &source, &program);
  // The caller's arguments are not what is wrong.
  check_build(status == TENON_INVALID_ARGUMENT ? TENON_FAILED : status);
  built.program.reset(program);
  check_build(tenon_program_function(program, step.name().c_str(), kinds.data(),
                                     static_cast<uint32_t>(kinds.size()), &built.function));
}

// Fusions can make any number of programs, so those that no plan uses are dropped now and then.
std::shared_ptr<Built> find_or_add(tenon_device* device, const std::string& text) {
  struct Shelf {
    std::map<std::string, std::shared_ptr<Built>> by_source;
    size_t limit = kSparePrograms;
  };
  struct Shelves {
    std::mutex mutex;
    std::map<tenon_device*, Shelf> by_device;
  };
  static Shelves& shelves = *new Shelves;  // Never destroyed: a thread may be in a call at exit.

  std::vector<std::shared_ptr<Built>> dropped;  // Released after the lock.
  const std::lock_guard lock(shelves.mutex);
  auto& [by_source, limit] = shelves.by_device[device];
  if (const auto found = by_source.find(text); found != by_source.end()) return found->second;
  if (by_source.size() >= limit) {
    std::erase_if(by_source, [&](const auto& entry) {
      if (entry.second.use_count() > 1) return false;
      dropped.push_back(entry.second);
      return true;
    });
    limit = by_source.size() + kSparePrograms;
  }
  return by_source.emplace(text, std::make_shared<Built>()).first->second;
}

}  // namespace

std::shared_ptr<tenon_function> function_for(tenon_device* device, const Step& step) {
  const std::string text = step.source();
  const std::shared_ptr<Built> built = find_or_add(device, text);
  const std::lock_guard building(built->building);
  if (built->function == nullptr) build(device, step, text, *built);
  return {built, built->function};
}

}  // namespace tenon::ops::portable
