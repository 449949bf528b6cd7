// Devices, streams and tensors in DLPack's terms and in Tenon's. What has no counterpart is a
// BufferError.
#pragma once

#include "common.hpp"
#include "dlpack_abi.hpp"

namespace tenon::python {

dl::Device to_dlpack(Device device);
Device device_from(dl::Device device);
// Whether device_from() has an answer.
bool can_reach(dl::Device device);

// It points into `view`.
dl::Tensor to_dlpack(const tenon_tensor& view);
tenon_tensor view_from(const dl::Tensor& tensor);
tenon_tensor view_from(const dl::Managed& managed);

// How `__dlpack__(stream=...)` spells the device's default stream, whose handle is null.
int64_t default_stream_number(Device device);

}  // namespace tenon::python
