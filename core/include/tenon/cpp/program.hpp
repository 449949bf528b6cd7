// Kernels of your own.
//
//   Program program(device, source);
//   auto scale = program.function<float*, float, int32_t>("scale");
//   scale(stream, {.grid = blocks, .block = 256}, x.data<float>(), 2.0F, count);
#pragma once

#include <array>
#include <memory>
#include <string>
#include <string_view>
#include <tenon/cpp/check.hpp>
#include <tenon/cpp/stream.hpp>
#include <type_traits>
#include <utility>
#include <vector>

namespace tenon::inline TENON_CPP_NAMESPACE {

// The size of a grid or a block.
struct Extent {
  Extent(uint32_t x = 1, uint32_t y = 1, uint32_t z = 1) : sizes{x, y, z} {}
  std::array<uint32_t, 3> sizes;
};

struct Launch {
  Extent grid;
  Extent block;
  uint32_t shared_bytes = 0;
  uint32_t flags = 0;  // TENON_LAUNCH_*
};

// A function whose parameters are `Params`: pointers for device addresses, and values. It keeps its
// program alive.
template <class... Params>
class Function {
  static_assert((std::is_trivially_copyable_v<Params> && ...), "parameters are passed as bytes");

 public:
  tenon_function* get() const { return handle_.get(); }

  // The most threads that a block of it may have.
  uint32_t max_block_threads() const {
    return detail::fetch<uint32_t>(tenon_function_max_block_threads, get());
  }

  // Queues a launch.
  void operator()(const Stream& stream, const Launch& launch, Params... args) const {
    auto config = detail::sized<tenon_launch_config>();
    config.flags = launch.flags;
    std::ranges::copy(launch.grid.sizes, config.grid);
    std::ranges::copy(launch.block.sizes, config.block);
    config.shared_bytes = launch.shared_bytes;
    const std::array<void*, sizeof...(Params)> values = {&args...};
    check(tenon_launch(stream.get(), get(), &config, values.data()));
  }

 private:
  friend class Program;
  explicit Function(std::shared_ptr<tenon_function> handle) : handle_(std::move(handle)) {}

  std::shared_ptr<tenon_function> handle_;
};

// Source or a binary, built for one device. Copies share it.
class Program {
 public:
  // Source that does not build throws the compiler's log.
  Program(Device device, std::string_view source,
          tenon_program_format format = TENON_PROGRAM_PORTABLE,
          const std::vector<const char*>& options = {})
      : Program(device, describe(source, format, options)) {}

  Program(Device device, const tenon_program_source& source)
      : handle_(detail::fetch<tenon_program*>(tenon_program_create, device.get(), &source),
                detail::Releaser<tenon_program_release>()) {}

  // The binary of a program, to be loaded later as TENON_PROGRAM_BINARY.
  static std::string compile(Device device, std::string_view source,
                             tenon_program_format format = TENON_PROGRAM_PORTABLE,
                             const std::vector<const char*>& options = {}) {
    const tenon_program_source described = describe(source, format, options);
    std::string binary;
    check(tenon_program_compile(device.get(), &described, append_to_string, &binary));
    return binary;
  }

  // It borrows `source` and `options`.
  static tenon_program_source describe(std::string_view source, tenon_program_format format,
                                       const std::vector<const char*>& options) {
    auto described = detail::sized<tenon_program_source>();
    described.format = format;
    described.data = source.data();
    described.bytes = source.size();
    described.options = options.data();
    described.option_count = static_cast<uint32_t>(options.size());
    return described;
  }

  // That of the device's native source: "cuda", "hip" or "opencl".
  static std::string language(Device device) {
    return detail::fetch<const char*>(tenon_device_language, device.get());
  }

  tenon_program* get() const { return handle_.get(); }

  template <class... Params>
  Function<Params...> function(const char* name) const {
    constexpr std::array<tenon_value_kind, sizeof...(Params)> kKinds = {kind_of<Params>()...};
    auto* found = detail::fetch<tenon_function*>(tenon_program_function, get(), name, kKinds.data(),
                                                 uint32_t{sizeof...(Params)});
    return Function<Params...>({handle_, found});
  }

 private:
  template <class Param>
  static constexpr tenon_value_kind kind_of() {
    if constexpr (std::is_pointer_v<Param>) {
      return TENON_VALUE_ADDRESS;
    } else {
      return TENON_VALUE_BYTES(sizeof(Param));
    }
  }

  std::shared_ptr<tenon_program> handle_;
};

// Whether launches on `device` keep TENON_LAUNCH_DEPENDENT.
inline bool dependent_launch(Device device) {
  return detail::fetch<uint32_t>(tenon_device_dependent_launch, device.get()) != 0;
}
inline void set_dependent_launch(Device device, bool enabled) {
  check(tenon_device_set_dependent_launch(device.get(), enabled ? 1 : 0));
}

}  // namespace tenon::inline TENON_CPP_NAMESPACE
