// Memory from the allocator of a framework that offers DLPack's C exchange table.
#pragma once

#include "common.hpp"
#include "dlpack_abi.hpp"

namespace tenon::python {

using FrameworkTensor = detail::Owned<dl::Managed, dl::release<dl::Managed>>;

// It needs no GIL.
FrameworkTensor allocate_in(const dl::Exchange& table, dl::Tensor prototype);

// It lasts as long as the process, and serves every stream of the device.
tenon_scratch_allocator scratch_allocator_of(const dl::Exchange& table, Device device);

}  // namespace tenon::python
