// Memory from the allocator of a framework that offers DLPack's C exchange table.
#pragma once

#include "common.hpp"
#include "dlpack_types.hpp"

namespace tenon::python {

using FrameworkTensor =
    detail::Owned<DLManagedTensorVersioned, call_deleter<DLManagedTensorVersioned>>;

// It needs no GIL.
FrameworkTensor allocate_in(const DLPackExchangeAPI& table, DLTensor prototype);

// It lasts as long as the process, and serves every stream of the device.
tenon_scratch_allocator scratch_allocator_of(const DLPackExchangeAPI& table, Device device);

}  // namespace tenon::python
