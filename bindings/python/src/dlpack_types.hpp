// Devices, streams and tensors in DLPack's terms and in Tenon's. What has no counterpart is a
// BufferError.
#pragma once

#include <dlpack/dlpack.h>

#include "common.hpp"

namespace tenon::python {

// Gives a managed tensor, of either kind, back to its owner.
template <class Kind>
void call_deleter(void* pointer) {
  auto* managed = static_cast<Kind*>(pointer);
  if (managed->deleter != nullptr) managed->deleter(managed);
}

DLDevice to_dlpack(Device device);
Device device_from(DLDevice device);
// Whether device_from() has an answer.
bool can_reach(DLDevice device);

// It points into `view`.
DLTensor to_dlpack(const tenon_tensor& view);
// `device` is for a tensor whose own description cannot name it.
tenon_tensor view_from(const DLTensor& tensor, tenon_device* device = nullptr);
tenon_tensor view_from(const DLManagedTensorVersioned& managed);

// How `__dlpack__(stream=...)` spells the device's default stream, whose handle is null.
int64_t default_stream_number(Device device);

}  // namespace tenon::python
