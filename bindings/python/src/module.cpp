// tenon._core: the compiled half of the package.
#include "devices.hpp"
#include "dlpack.hpp"
#include "dtypes.hpp"
#include "interrupts.hpp"
#include "operators.hpp"
#include "parts.hpp"
#include "transfers.hpp"

NB_MODULE(_core, module) {
  using namespace tenon::python;
  // Default streams and operators last as long as the process.
  nb::set_leak_warnings(false);
  watch_for_interrupts();
  bind_dtypes(module);
  bind_devices(module);
  bind_streams(module);
  bind_graphs(module);
  bind_runtime(module);
  bind_operators(module);
  bind_programs(module);
  bind_fusions(module);

  TensorClass tensor = bind_tensors(module);
  bind_views(tensor);
  bind_arithmetic(tensor);
  bind_transfers(module, tensor);
  bind_dlpack(module, tensor);
}
