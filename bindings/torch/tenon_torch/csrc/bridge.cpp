// What the Python side calls, as the operators torch.ops.tenon_bridge. So the bridge needs neither
// Python's headers nor pybind11. Loading it changes nothing in PyTorch until `install` is called.
#include <ATen/Context.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>

#include "autocast.hpp"
#include "events.hpp"
#include "fallback.hpp"
#include "generated.hpp"
#include "generator.hpp"
#include "graphs.hpp"
#include "memory.hpp"
#include "pinned.hpp"
#include "profiler.hpp"
#include "redirect.hpp"
#include "routes.hpp"
#include "tensors.hpp"

namespace tenon::bridge {
namespace {

class Hooks final : public at::PrivateUse1HooksInterface {
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return device_count() > 0; }
  bool hasPrimaryContext(c10::DeviceIndex index) const override { return device_in_use(index); }
  c10::DeviceIndex deviceCount() const override { return device_count(); }
  c10::DeviceIndex getCurrentDevice() const override { return checked_index(-1); }
  void setCurrentDevice(c10::DeviceIndex index) const override { exchangeDevice(index); }
  c10::DeviceIndex exchangeDevice(c10::DeviceIndex index) const override {
    return c10::impl::getDeviceGuardImpl(kTenon)->exchangeDevice({kTenon, index}).index();
  }
  c10::DeviceIndex maybeExchangeDevice(c10::DeviceIndex index) const override {
    return exchangeDevice(index);
  }
  const at::Generator& getDefaultGenerator(c10::DeviceIndex index) const override {
    return default_generator(index);
  }
  at::Generator getNewGenerator(c10::DeviceIndex index) const override {
    return new_generator(index);
  }
  // Where there is an NVIDIA GPU, `empty(pin_memory=True)` takes CUDA's allocator whatever the
  // accelerator is, and PyTorch then asks this hook about the result.
  bool isPinnedPtr(const void* address) const override {
    return is_pinned(address) || at::globalContext().isPinnedPtr(address, c10::kCUDA);
  }
  c10::Allocator* getPinnedMemoryAllocator() const override { return pinned_allocator(); }
  void resizePrivateUse1Bytes(const c10::Storage& storage, size_t bytes) const override {
    resize_storage(storage, bytes);
  }
  c10::Device getDeviceFromPtr(void* address) const override {
    const tenon_memory_info info = memory_at(address);
    TORCH_CHECK(info.device != nullptr, "The address ", address, " is on no tenon device");
    return {kTenon, add_device(info.device)};
  }
};

std::vector<std::string> texts(const IValue& list) {
  std::vector<std::string> found;
  for (const IValue& item : list.toListRef()) found.push_back(item.toStringRef());
  return found;
}

c10::DeviceIndex index_in(const IValue& value) {
  TORCH_CHECK(value.toInt() >= 0 && value.toInt() < device_count(),
              "There is no device tenon:", value.toInt());
  return static_cast<c10::DeviceIndex>(value.toInt());
}

// They are boxed, as each typed one would add a second to the time that users wait for the
// compiler.
using Function = IValue (*)(std::span<const IValue> args);

IValue install(std::span<const IValue> args) {
  set_fallback_policy(args[0].toStringRef());
  install_device_guard();
  c10::SetAllocator(kTenon, device_allocator());
  install_pinned_allocator();
  at::RegisterPrivateUse1HooksInterface(new Hooks);
  at::globalContext().lazyInitDevice(kTenon);  // Until then PyTorch counts no memory as pinned.
  install_profiler();
  install_graphs();
  torch::Library& aten = kernels_for("aten", c10::DispatchKey::PrivateUse1);
  install_tensors(aten);
  install_copies(aten);
  install_sparse_tensors();
  install_routes(aten, texts(args[1]));
  install_autocast(texts(args[2]), texts(args[3]));
  return {};
}

IValue add(std::span<const IValue> args) {
  return int64_t{add_device(reinterpret_cast<tenon_device*>(args[0].toInt()))};
}

IValue renumber(std::span<const IValue> args) {
  std::vector<tenon_device*> devices;
  for (const IValue& handle : args[0].toListRef()) {
    devices.push_back(reinterpret_cast<tenon_device*>(handle.toInt()));
  }
  return renumber_devices(devices);
}

IValue set_redirected(std::span<const IValue> args) {
  redirect_cuda(args[0].toBool());
  return {};
}

IValue set_memory_limit(std::span<const IValue> args) {
  limit_memory(index_in(args[0]), args[1].toInt());
  return {};
}

// By the `event_id` of each, as PyTorch's own method refuses a subclass of torch.Event.
IValue elapsed_time(std::span<const IValue> args) {
  TORCH_CHECK_VALUE(args[0].toInt() != 0 && args[1].toInt() != 0,
                    "Both events must be recorded before calculating elapsed time.");
  return reinterpret_cast<const Event*>(args[0].toInt())
      ->milliseconds_until(*reinterpret_cast<const Event*>(args[1].toInt()));
}

// Python holds a graph by its address, and passes that first.
Graph& graph_in(std::span<const IValue> args) { return *reinterpret_cast<Graph*>(args[0].toInt()); }

IValue new_graph(std::span<const IValue> /*args*/) { return reinterpret_cast<int64_t>(new Graph); }

IValue delete_graph(std::span<const IValue> args) {
  delete &graph_in(args);
  return {};
}

IValue begin_capture(std::span<const IValue> args) {
  graph_in(args).begin({0, args[1].toInt()});
  return {};
}

template <auto kAction>
IValue act_on_graph(std::span<const IValue> args) {
  (graph_in(args).*kAction)();
  return {};
}

IValue pool_of_graph(std::span<const IValue> args) {
  return static_cast<int64_t>(graph_in(args).pool().second);
}

IValue new_pool(std::span<const IValue> /*args*/) {
  return static_cast<int64_t>(GraphPool::new_id().second);
}

IValue captures_now(std::span<const IValue> /*args*/) {
  return open_captures != 0 && is_capturing(current_stream());
}

// Whether it builds the dialect, and whether it is a CPU.
IValue compiler_facts(std::span<const IValue> args) {
  tenon_device* device = device_at(index_in(args[0]));
  uint32_t dialect = 0;
  const bool compiles = tenon_device_dialect(device, &dialect) == TENON_OK;
  const uint32_t flags = fetch<const tenon_device_info*>(tenon_device_describe, device)->flags;
  return c10::List<bool>({compiles, (flags & TENON_DEVICE_CPU) != 0});
}

IValue build(std::span<const IValue> args) {
  return build_kernel(index_in(args[0]), args[1].toStringRef(),
                      {args[2].toStringRef(), args[3].toInt(), args[4].toInt(), args[5].toInt(),
                       args[6].toBool(), args[7].toBool()});
}

IValue release(std::span<const IValue> args) {
  release_kernel(args[0].toInt());
  return {};
}

IValue launch(std::span<const IValue> args) {
  return launch_kernel(args[0].toInt(), args[1].toInt(), args[2].toListRef(), args[3].toListRef(),
                       args[4].toListRef());
}

// Also of an index that no device has yet.
IValue generator(std::span<const IValue> args) {
  TORCH_CHECK(args[0].toInt() >= 0 && args[0].toInt() < kMaxDevices,
              "There is no device tenon:", args[0].toInt());
  return default_generator(static_cast<c10::DeviceIndex>(args[0].toInt()));
}

// A schema's int cannot hold every seed, so it comes in a generator.
IValue seed(std::span<const IValue> args) {
  seed_all(args[0].toGenerator().current_seed());
  return {};
}

// The device's default comes first. One that cannot be used rules nothing out.
IValue autocast_dtypes(std::span<const IValue> args) {
  tenon_device* device = device_at(index_in(args[0]));
  if (!is_usable(index_in(args[0]))) return c10::List<std::string>({"float16", "bfloat16"});
  uint32_t enabled = 0;
  const auto usual = fetch<tenon_dtype>(tenon_autocast_get, device, &enabled);
  c10::List<std::string> names;
  for (const tenon_dtype dtype :
       {usual, usual == TENON_F16 ? tenon_dtype{TENON_BF16} : tenon_dtype{TENON_F16}}) {
    if (tenon_autocast_push(device, 1, dtype) != TENON_OK) continue;
    check(tenon_autocast_pop());
    names.push_back(dtype == TENON_F16 ? "float16" : "bfloat16");
  }
  return names;
}

// With those of Tenon's own operators that a device left to the host.
IValue fallbacks(std::span<const IValue> /*args*/) {
  std::map<std::string, int64_t> counts = fallback_counts();
  std::vector<tenon_op*> ops(fetch<uint32_t>(tenon_op_list, nullptr, 0U));
  fetch<uint32_t>(tenon_op_list, ops.data(), static_cast<uint32_t>(ops.size()));
  // This one is not listed, and exists from the first fusion on.
  if (tenon_op* fusion = nullptr; tenon_op_find("fusion", 1, &fusion) == TENON_OK)
    ops.push_back(fusion);
  for (c10::DeviceIndex index = 0; index < device_count(); ++index) {
    if (!device_in_use(index) || !is_usable(index)) continue;
    for (tenon_op* each : ops) {
      const auto count = fetch<uint64_t>(tenon_fallback_count, device_at(index), each);
      const std::string name = fetch<const tenon_schema*>(tenon_op_schema, each)->name;
      if (count == 0) continue;
      counts[name.find("::") == std::string::npos ? "tenon::" + name : name] +=
          static_cast<int64_t>(count);
    }
  }
  c10::Dict<std::string, int64_t> result;
  for (const auto& [name, count] : counts) result.insert(name, count);
  return result;
}

IValue push_range(std::span<const IValue> args) {
  check(tenon_range_push(device_at(index_in(args[0])), args[1].toStringRef().c_str()));
  return {};
}

IValue pop_range(std::span<const IValue> args) {
  check(tenon_range_pop(device_at(index_in(args[0]))));
  return {};
}

IValue set_emitting(std::span<const IValue> args) {
  emit_ranges(args[0].toBool());
  return {};
}

IValue set_hidden(std::span<const IValue> args) {
  hide_devices(args[0].toBool());
  return {};
}

template <Function kFunction>
void call_function(const c10::OperatorHandle& op, c10::Stack* stack) {
  const size_t count = op.schema().arguments().size();
  IValue result = kFunction(std::span(*stack).last(count));
  torch::jit::drop(*stack, count);
  if (!op.schema().returns().empty()) stack->push_back(std::move(result));
}

template <Function kFunction>
void define(torch::Library& library, const char* schema) {
  library.def(schema, torch::CppFunction::makeFromBoxedFunction<call_function<kFunction>>());
}

}  // namespace

TORCH_LIBRARY(tenon_bridge, library) {
  define<install>(library,
                  "install(str fallback, str[] composed, str[] autocast_names, "
                  "str[] autocast_policies) -> ()");
  define<add>(library, "add_device(int handle) -> int");
  define<renumber>(library, "renumber(int[] handles) -> bool");
  define<set_redirected>(library, "redirect_cuda(bool on) -> ()");
  define<set_memory_limit>(library, "limit_memory(int index, int bytes) -> ()");
  define<elapsed_time>(library, "elapsed_time(int start, int end) -> float");
  define<new_graph>(library, "new_graph() -> int");
  define<delete_graph>(library, "delete_graph(int graph) -> ()");
  define<begin_capture>(library, "begin_capture(int graph, int pool) -> ()");
  define<act_on_graph<&Graph::end>>(library, "end_capture(int graph) -> ()");
  define<act_on_graph<&Graph::replay>>(library, "replay_graph(int graph) -> ()");
  define<act_on_graph<&Graph::reset>>(library, "reset_graph(int graph) -> ()");
  define<pool_of_graph>(library, "pool_of_graph(int graph) -> int");
  define<new_pool>(library, "new_pool() -> int");
  define<captures_now>(library, "is_capturing() -> bool");
  define<compiler_facts>(library, "compiler_facts(int index) -> bool[]");
  define<build>(library,
                "build_kernel(int index, str source, str name, int tensors, int numbers, "
                "int threads, bool may_fault, bool aligned) -> int");
  define<release>(library, "release_kernel(int kernel) -> ()");
  define<launch>(library,
                 "launch_kernel(int kernel, int blocks, Tensor(a!)[] outputs, Tensor[] inputs, "
                 "int[] numbers) -> bool");
  define<set_hidden>(library, "hide_devices(bool hidden) -> ()");
  define<generator>(library, "default_generator(int index) -> Generator");
  define<seed>(library, "seed_all(Generator like) -> ()");
  define<autocast_dtypes>(library, "autocast_dtypes(int index) -> str[]");
  define<fallbacks>(library, "fallbacks() -> Dict(str, int)");
  define<push_range>(library, "range_push(int index, str name) -> ()");
  define<pop_range>(library, "range_pop(int index) -> ()");
  define<set_emitting>(library, "emit_ranges(bool on) -> ()");
}

}  // namespace tenon::bridge
