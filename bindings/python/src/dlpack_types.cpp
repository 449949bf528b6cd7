#include "dlpack_types.hpp"

#include <bit>

#include "devices.hpp"

namespace tenon::python {
namespace {

struct Platform {
  std::string_view plugin;
  DLDeviceType type;
};

// The first of a plugin is what it exports as. DLPack's OpenCL and oneAPI types mean buffers and
// contexts that are not Tenon's. The simulator has a number of its own, which other libraries
// refuse.
constexpr Platform kPlatforms[] = {
    {"host", kDLCPU}, {"host", kDLCUDAHost},    {"host", kDLROCMHost},         {"cuda", kDLCUDA},
    {"hip", kDLROCM}, {"cuda", kDLCUDAManaged}, {"sim", DLDeviceType{0x7300}},
};

// CuPy divides its strides in bytes as if they were unsigned, so a negative one arrives just below
// 2^64 / `element`. No true stride is that large.
int64_t signed_stride(int64_t stride, int64_t element) {
  uint64_t bytes = 0;
  if (stride < 0 || __builtin_mul_overflow(stride, element, &bytes)) return stride;
  return static_cast<int64_t>(bytes) < 0 ? static_cast<int64_t>(bytes) / element : stride;
}

}  // namespace

DLDevice to_dlpack(Device device) {
  for (const auto& [plugin, type] : kPlatforms) {
    if (plugin == plugin_of(device)) return {type, index_of(device)};
  }
  throw_python(PyExc_BufferError, "DLPack cannot share the memory of " + device.id() +
                                      ": copy the tensor with .to(\"host\") first");
}

Device device_from(DLDevice device) {
  static auto& known = *new std::vector<std::pair<DLDevice, Device>>;
  for (const auto& [theirs, ours] : known) {
    if (theirs.device_type == device.device_type && theirs.device_id == device.device_id) {
      return ours;
    }
  }
  for (const auto& [plugin, type] : kPlatforms) {
    if (type != device.device_type) continue;
    const int32_t index = plugin == "host" ? 0 : device.device_id;
    start();
    try {
      const Device found = device_of(to_str(std::string(plugin) + ":" + std::to_string(index)));
      return known.emplace_back(device, found).second;
    } catch (const Error& error) {
      if (error.status() == TENON_INTERRUPTED || error.status() == TENON_INVALID_STATE) throw;
      throw_python(PyExc_BufferError,
                   std::string("Tenon cannot open the array's device: ") + error.what());
    }
  }
  throw_python(PyExc_BufferError, "Tenon has no device for DLPack's device type " +
                                      std::to_string(device.device_type));
}

bool can_reach(DLDevice device) {
  try {
    device_from(device);
    return true;
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_BufferError)) throw;
    return false;
  }
}

DLTensor to_dlpack(const tenon_tensor& view) {
  return {.data = view.address,
          .device = to_dlpack(Device(view.device)),
          .ndim = static_cast<int32_t>(view.rank),
          .dtype = std::bit_cast<DLDataType>(view.dtype),
          .shape = const_cast<int64_t*>(view.shape),
          .strides = const_cast<int64_t*>(view.strides)};
}

tenon_tensor view_from(const DLTensor& tensor, tenon_device* device) {
  if (tensor.ndim < 0 || tensor.ndim > TENON_MAX_RANK) {
    throw_python(PyExc_BufferError, "a tensor has at most " + std::to_string(TENON_MAX_RANK) +
                                        " axes, and this one has " + std::to_string(tensor.ndim));
  }
  tenon_tensor view = {.address = reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(tensor.data) +
                                                          tensor.byte_offset),
                       .device = device != nullptr ? device : device_from(tensor.device).get(),
                       .dtype = std::bit_cast<tenon_dtype>(tensor.dtype)};
  if (TENON_DTYPE_BITS(view.dtype) == 0) {
    throw_python(PyExc_BufferError, "the tensor's elements have no bits");
  }
  detail::set_shape("the tensor's shape", view, {tensor.shape, static_cast<size_t>(tensor.ndim)});
  if (element_count(view) == 0) return view;
  if (tensor.data == nullptr) throw_python(PyExc_BufferError, "the tensor has no memory");
  for (uint32_t axis = 0; tensor.strides != nullptr && axis < view.rank; ++axis) {
    view.strides[axis] = signed_stride(tensor.strides[axis], element_bytes(view.dtype));
  }
  detail::reach_of(view);  // Refuses strides that overflow.
  return view;
}

tenon_tensor view_from(const DLManagedTensorVersioned& managed) {
  if (managed.version.major != DLPACK_MAJOR_VERSION) {
    throw_python(PyExc_BufferError, "expected a tensor of DLPack 1, given one of DLPack " +
                                        std::to_string(managed.version.major));
  }
  if ((managed.flags & DLPACK_FLAG_BITMASK_IS_SUBBYTE_TYPE_PADDED) != 0) {
    throw_python(PyExc_BufferError, "elements of less than a byte must be packed, not padded");
  }
  return view_from(managed.dl_tensor);
}

int64_t default_stream_number(Device device) { return plugin_of(device) == "cuda" ? 1 : 0; }

}  // namespace tenon::python
