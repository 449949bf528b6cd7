// Both sides of row G4. libtorch_rows.py compiles it, as the build does not know where PyTorch is.
// Each function gives the seconds that it takes to allocate a block and free it, or -1 if it
// cannot.
#include <c10/core/Allocator.h>
#include <tenon/tenon.h>

#include "stopwatch.hpp"

extern "C" double with_libtorch(int calls, int bytes, int on_gpu) {
  c10::Allocator* allocator = c10::GetAllocator(on_gpu != 0 ? c10::kCUDA : c10::kCPU);
  bool ok = true;
  const double seconds =
      tenon::bench::seconds_each(calls, [&] { ok &= allocator->allocate(bytes).get() != nullptr; });
  return ok ? seconds : -1;
}

extern "C" double with_tenon(int calls, int bytes, int on_gpu) {
  tenon_device* device = nullptr;
  tenon_stream* stream = nullptr;
  if (tenon_device_get(on_gpu != 0 ? "cuda:0" : "host:0", &device) != TENON_OK ||
      tenon_stream_default(device, &stream) != TENON_OK) {
    return -1;
  }
  bool ok = true;
  const double seconds = tenon::bench::seconds_each(calls, [&] {
    void* address = nullptr;
    ok &= tenon_memory_allocate(stream, bytes, 0, &address) == TENON_OK &&
          tenon_memory_free(address) == TENON_OK;
  });
  return ok ? seconds : -1;
}
