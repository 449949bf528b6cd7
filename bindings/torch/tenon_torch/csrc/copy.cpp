// copy_ within a device and between any two, and what brings one value to the host.
#include <ATen/EmptyTensor.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/ops/_to_copy_native.h>
#include <ATen/ops/empty_like.h>

#include <memory>
#include <tenon/helpers/dtype.hpp>

#include "complex.hpp"
#include "fallback.hpp"
#include "graphs.hpp"
#include "overlap.hpp"
#include "pinned.hpp"
#include "quantized.hpp"
#include "tensors.hpp"

namespace tenon::bridge {
namespace {

bool same_lazy_bits(const Tensor& a, const Tensor& b) {
  return a.is_conj() == b.is_conj() && a.is_neg() == b.is_neg();
}

bool device_casts(const Tensor& to, const Tensor& from) {
  const bool standard =
      is_standard(dtype_of(to.scalar_type())) && is_standard(dtype_of(from.scalar_type()));
  return same_lazy_bits(to, from) &&
         (to.dtype() == from.dtype() || standard || casts_fp8(to, from));
}

// Whether moving one run of bytes copies `from` to `to`, which have the same sizes.
bool same_bytes(const Tensor& to, const Tensor& from) {
  if (to.dtype() != from.dtype() || !same_lazy_bits(to, from)) return false;
  return (to.is_contiguous() && from.is_contiguous()) ||
         (to.strides() == from.strides() && to.is_non_overlapping_and_dense());
}

tenon_device* place_of(const Tensor& tensor) {
  return tensor.is_cpu() ? nullptr : device_at(tensor.device().index());
}

// Makes later work on the current stream of `waiter` wait for that of `producer`.
void wait_for_device(c10::Device waiter, c10::Device producer) {
  const std::unique_ptr<tenon_event, decltype(&tenon_event_release)> event(
      fetch<tenon_event*>(tenon_event_create, device_at(producer.index()), 0U),
      tenon_event_release);
  check(tenon_event_record(event.get(), current_stream(producer.index())));
  check(tenon_stream_wait_event(current_stream(waiter.index()), event.get()));
}

// A replay can repeat a copy only if the host need not wait for it, or touch the data. A number is
// kept as it is now, as it would be in any other call.
void refuse_uncapturable(tenon_stream* stream, const Tensor& to, const Tensor& from,
                         bool non_blocking) {
  if (to.device() == from.device()) return;
  if (!to.is_cpu() && !from.is_cpu()) return refuse_in_capture(stream, "A copy between devices");
  const bool pinned = is_pinned((to.is_cpu() ? to : from).const_data_ptr());
  if (pinned ? non_blocking : from.is_cpu() && from.dim() == 0) return;
  refuse_in_capture(stream,
                    to.is_cpu()
                        ? "Waiting for values from the device, as item(), cpu(), printing and "
                          "operators such as nonzero() do,"
                        : "A copy from the CPU, unless it is from pin_memory() and non_blocking,");
}

void move_bytes(const Tensor& to, const Tensor& from, bool non_blocking) {
  const bool between_devices = !to.is_cpu() && !from.is_cpu() && to.device() != from.device();
  tenon_stream* stream = current_stream((to.is_cpu() ? from : to).device().index());
  if (open_captures != 0) [[unlikely]] {
    for (const Tensor* side : {&to, &from}) {
      if (side->is_cpu()) continue;
      refuse_uncapturable(current_stream(side->device().index()), to, from, non_blocking);
    }
  }
  if (between_devices) wait_for_device(to.device(), from.device());
  check(tenon_copy(stream, place_of(to), to.mutable_data_ptr(), place_of(from),
                   from.const_data_ptr(), to.nbytes()));
  if (between_devices) wait_for_device(from.device(), to.device());
  // Pageable memory is done with by now. A download waits all the same, to hear of kernel faults.
  if (!non_blocking && (to.is_cpu() || (from.is_cpu() && is_pinned(from.const_data_ptr())))) {
    check(tenon_stream_synchronize(stream));
  }
}

// Pinned memory may be waiting for a queued copy, which an upload follows and the CPU would not.
bool uploads_as_it_is(const Tensor& to, const Tensor& from, bool non_blocking) {
  return non_blocking && from.is_non_overlapping_and_dense() && device_casts(to, from) &&
         is_pinned(from.const_data_ptr());
}

// Casts and strides are dealt with on either side, by the CPU if it is one of them and need not
// wait.
void transfer(const Tensor& to, Tensor from, bool non_blocking) {
  if (!same_bytes(to, from)) {
    if (from.is_cpu() && !uploads_as_it_is(to, from, non_blocking)) {
      wait_if_pinned(from, to.device());
      from = dense_like(to, c10::kCPU).copy_(from);
    } else if (!from.is_non_overlapping_and_dense()) {
      from = dense_like(from, from.device()).copy_(from);
    }
  }
  if (same_bytes(to, from)) return move_bytes(to, from, non_blocking);
  const Tensor landed = dense_like(from, to.device());
  move_bytes(landed, from, non_blocking && !to.is_cpu());
  to.copy_(landed);
}

Tensor download(const Tensor& from) {
  Tensor host = dense_like(from, c10::kCPU);
  transfer(host, from, false);
  return host;
}

void copy_on_device(const Tensor& to, const Tensor& from) {
  if (same_bytes(to, from) && !to.is_alias_of(from)) return move_bytes(to, from, true);
  if (to.dim() > TENON_MAX_RANK) {
    for (int64_t i = 0; i < to.size(0); ++i) copy_on_device(to.select(0, i), from.select(0, i));
    return;
  }
  if (!device_casts(to, from)) {
    if (to.is_complex() && from.is_complex() && !to.is_neg() && !from.is_neg()) {
      return copy_parts(to, from);
    }
    permit_fallback("aten::copy_", "no device kernel casts this dtype, or conjugates");
    transfer(to, download(from), false);
    return count_fallback("aten::copy_", "no device kernel casts this dtype, or conjugates");
  }
  const DeviceScope scope(to.device());
  try {
    // Each slice must read the source as it was.
    const bool rereads = to.is_alias_of(from) && may_overlap_itself(to);
    for_each_clear_slice(to, rereads ? from.clone() : from,
                         [](const Tensor& part, const Tensor& source) {
                           if (casts_fp8(part, source)) return cast_fp8(part, source);
                           run(op<"copy">(), {output(part), source});
                         });
  } catch (const Declined& declined) {
    TORCH_CHECK(false, "Tenon: ", declined.reason);
  }
}

Tensor& copy(Tensor& self, const Tensor& source, bool non_blocking) {
  TORCH_CHECK(!self._is_zerotensor(), "ZeroTensors are immutable. Please materialize the tensor.");
  TORCH_CHECK(self.layout() == c10::kStrided && source.layout() == c10::kStrided,
              "A tenon tensor can only be copied to or from a strided tensor");
  if (self.is_same(source)) return self;
  const Tensor from = source.sizes() == self.sizes() ? source : source.expand(self.sizes());
  if (self.numel() == 0) return self;
  if (from._is_zerotensor()) return self.zero_();
  at::assert_no_internal_overlap(self);

  const auto is_foreign = [](const Tensor& t) { return !t.is_cpu() && !t.is_privateuseone(); };
  if (is_foreign(self)) return self.copy_(download(from));
  if (self.device() == from.device()) {
    copy_on_device(self, from);
  } else {
    transfer(self, is_foreign(from) ? from.cpu() : from, non_blocking);
  }
  return self;
}

// A download that does not block gets pinned memory. Where there is an NVIDIA GPU, PyTorch would
// take CUDA's, which no queued copy of ours can write.
Tensor to_copy(const Tensor& self, std::optional<ScalarType> type,
               std::optional<c10::Layout> layout, std::optional<c10::Device> device,
               std::optional<bool> pinned, bool non_blocking,
               std::optional<c10::MemoryFormat> format) {
  if (!non_blocking || !device || !device->is_cpu() ||
      layout.value_or(c10::kStrided) != c10::kStrided) {
    return at::native::_to_copy(self, type, layout, device, pinned, non_blocking, format);
  }
  const Tensor like = at::empty_like(self, type, layout, c10::Device(c10::kMeta), false, format);
  const Tensor host = at::detail::empty_strided_generic(
      like.sizes(), like.strides(), pinned_allocator(), c10::DispatchKeySet(c10::DispatchKey::CPU),
      like.scalar_type());
  return host.copy_(self, true);
}

c10::Scalar first_element(const Tensor& self) {
  TORCH_CHECK(self.numel() > 0, "_local_scalar_dense: Empty tensor not supported");
  return download(view_into(self.storage(), self, self.storage_offset()).as_strided_({}, {}))
      .item();
}

void equal(const c10::OperatorHandle& /*op*/, c10::Stack* stack) {
  const Tensor other = torch::jit::pop(*stack).toTensor(),
               self = torch::jit::pop(*stack).toTensor();
  TORCH_CHECK(self.device() == other.device(),
              "Cannot compare two tensors on different devices. Got: ", self.device(), " and ",
              other.device());
  stack->emplace_back(self.sizes() == other.sizes() && self.eq(other).all().is_nonzero());
}

// It waits, as a fault could not carry the message. A graph cannot wait, so there it is a bad
// index.
void assert_true(const c10::OperatorHandle& op, c10::Stack* stack) {
  const std::vector<IValue> args = torch::jit::pop(*stack, op.schema().arguments().size());
  const Tensor& holds = args[0].toTensor();
  if (holds.numel() == 1 && is_capturing(current_stream(holds.device().index()))) {
    holds.view(1).index_select(0, holds.view(1).logical_not().to(at::kLong));
    return;
  }
  TORCH_CHECK(holds.is_nonzero(), args.size() > 1
                                      ? args[1].toStringRef()
                                      : "Expected Tensor with single nonzero value, but got zero");
}

}  // namespace

void install_copies(torch::Library& aten) {
  aten.impl("copy_", TORCH_FN(copy));
  aten.impl("_to_copy", TORCH_FN(to_copy));
  aten.impl("_local_scalar_dense", TORCH_FN(first_element));
  aten.impl("equal", torch::CppFunction::makeFromBoxedFunction<equal>());
  for (const char* name : {"_assert_async", "_assert_async.msg"}) {
    aten.impl(name, torch::CppFunction::makeFromBoxedFunction<assert_true>());
  }
}

}  // namespace tenon::bridge
