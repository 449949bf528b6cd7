#include "ops/codegen/programs.hpp"

#include <tenon/dialect.h>
#include <tenon/cpp/check.hpp>

namespace tenon::ops::portable {
namespace {

constexpr size_t kSparePrograms = 512;

void check_build(tenon_status status) {
  // The device's prelude is missing, or is older than the dialect that we need.
  check(status == TENON_UNSUPPORTED ? TENON_DECLINED : status);
}

}  // namespace

struct Programs::Built {
  void build(tenon_device* device, const Step& step, const std::string& text);

  std::mutex building;  // Its own, so that a slow build holds up no other program.
  detail::Owned<tenon_program, tenon_program_release> program;
  tenon_function* function = nullptr;
};

void Programs::Built::build(tenon_device* device, const Step& step, const std::string& text) {
  std::vector<tenon_value_kind> kinds;
  kinds.reserve(step.bindings().size() + 1);
  for (const Binding& binding : step.bindings()) {
    kinds.push_back(binding.is_address() ? TENON_VALUE_ADDRESS : TENON_VALUE_BYTES(8));
  }
  kinds.push_back(TENON_VALUE_BYTES(step.words().size() * sizeof(int64_t)));

  const tenon_program_source source = {
      TENON_SIZED(tenon_program_source), .format = TENON_PROGRAM_PORTABLE,
      .dialect_version = TENON_DIALECT_VERSION, .data = text.data(), .bytes = text.size()};
  tenon_program* created = nullptr;
  const tenon_status status = tenon_program_create(device, &source, &created);
  // The caller's arguments are not what is wrong.
  check_build(status == TENON_INVALID_ARGUMENT ? TENON_FAILED : status);
  program.reset(created);
  check_build(tenon_program_function(created, step.name().c_str(), kinds.data(),
                                     static_cast<uint32_t>(kinds.size()), &function));
}

Programs& Programs::of_process() {
  // Never destroyed: a thread may still be in a call at exit.
  static Programs& programs = *new Programs(kSparePrograms);
  return programs;
}

std::shared_ptr<Programs::Built> Programs::find_or_add(tenon_device* device,
                                                       const std::string& text) {
  std::vector<std::shared_ptr<Built>> dropped;  // Released after the lock.
  const std::lock_guard lock(mutex_);
  auto& [by_source, gained] = shelves_[device];
  if (const auto found = by_source.find(text); found != by_source.end()) return found->second;
  if (gained == spare_) {
    gained = 0;
    std::erase_if(by_source, [&](const auto& entry) {
      if (entry.second.use_count() > 1) return false;
      dropped.push_back(entry.second);
      return true;
    });
  }
  ++gained;
  return by_source.emplace(text, std::make_shared<Built>()).first->second;
}

std::shared_ptr<tenon_function> Programs::function_for(tenon_device* device, const Step& step) {
  const std::string text = step.source();
  const std::shared_ptr<Built> built = find_or_add(device, text);
  const std::lock_guard building(built->building);
  if (built->function == nullptr) built->build(device, step, text);
  return {built, built->function};
}

}  // namespace tenon::ops::portable
