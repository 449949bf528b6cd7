#include "plugins/hip/device.hpp"

#include "plugins/hip/api.hpp"

namespace tenon::hip {
namespace {

// Matrix units take bf16 at full speed from CDNA 2 and RDNA 3.
bool has_bf16_units(std::string_view processor) {
  return processor == "gfx90a" || processor.starts_with("gfx94") ||
         processor.starts_with("gfx95") ||
         (processor.starts_with("gfx1") && !processor.starts_with("gfx10"));
}

}  // namespace

Device::Device(int ordinal) {
  id = ordinal;
  architecture = platform::architecture(id);
  processor = architecture.substr(0, architecture.find(':'));
  driver = hip::driver().title;
  prefers_bf16 = has_bf16_units(processor);
  gpu::describe<Api>(*this);
}

}  // namespace tenon::hip
