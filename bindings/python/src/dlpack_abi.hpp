// The structs of DLPack 1.3 that nanobind does not declare.
#pragma once

#include <nanobind/ndarray.h>

#include <cstdint>

namespace tenon::python::dl {

using Tensor = nanobind::dlpack::dltensor;
using Device = nanobind::dlpack::device;

enum : int32_t {
  kCpu = 1,
  kCuda = 2,
  kCudaHost = 3,
  kRocm = 10,
  kRocmHost = 11,
  kCudaManaged = 13
};

enum : uint64_t { kReadOnly = 1 << 0, kCopied = 1 << 1, kPadded = 1 << 2 };

struct Version {
  uint32_t major = 1;
  uint32_t minor = 1;
};

// DLManagedTensor, from before 1.0.
struct Legacy {
  static constexpr const char* kName = "dltensor";
  static constexpr const char* kUsedName = "used_dltensor";

  Tensor tensor;
  void* context;
  void (*deleter)(Legacy*);
};

// DLManagedTensorVersioned.
struct Managed {
  static constexpr const char* kName = "dltensor_versioned";
  static constexpr const char* kUsedName = "used_dltensor_versioned";

  Version version;
  void* context;
  void (*deleter)(Managed*);
  uint64_t flags;
  Tensor tensor;
};

// Gives a Legacy or a Managed back to its owner.
template <class Kind>
void release(void* pointer) {
  auto* managed = static_cast<Kind*>(pointer);
  if (managed->deleter != nullptr) managed->deleter(managed);
}

// DLPackExchangeAPI. Each function returns 0, or fails with a Python exception set, but for
// `allocate`, which calls `fail`. None synchronizes.
struct Exchange {
  using Fail = void (*)(void* context, const char* kind, const char* message);

  Version version;
  const Exchange* older;
  int (*allocate)(Tensor* prototype, Managed** tensor, void* context, Fail fail);
  int (*share)(void* object, Managed** tensor);
  int (*adopt)(Managed* tensor, void** object);
  int (*view)(void* object, Tensor* tensor);  // May be null.
  int (*current_stream)(int32_t device_type, int32_t device_id, void** stream);
};

}  // namespace tenon::python::dl
