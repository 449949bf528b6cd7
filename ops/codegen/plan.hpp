// The launches that carry out every call of one signature. Planning touches no device.
#pragma once

#include <tenon/kernel.h>
#include <tenon/helpers/dtype.hpp>

#include <deque>
#include <initializer_list>
#include <span>

#include "ops/codegen/step.hpp"

namespace tenon::ops::portable {

inline constexpr int64_t kPackBytes = 16;
// The least that a GPU's cache moves.
inline constexpr int64_t kSectorBytes = 32;
// The packs that a thread of a reduction or a scan loads before it uses any.
inline constexpr int64_t kReductionBatch = 4;
// The packs that one thread adds up in a row, at most. It bounds the rounding error.
inline constexpr int64_t kLongestChain = 1024;

// An operand as a kernel sees it: a tensor argument, perhaps laid out anew, or scratch memory.
struct View {
  bool present() const { return binding.kind != Binding::kNull; }
  bool is_scalar() const { return !binding.is_address(); }
  tenon_dtype dtype() const { return tensor.dtype; }
  int64_t bytes() const { return element_bytes(tensor.dtype); }
  int64_t size(uint32_t axis) const { return tensor.shape[axis]; }
  // 0 along an axis of one element, and for an operand that is left out.
  int64_t stride(uint32_t axis) const { return broadcast_stride(tensor, tensor.rank, axis); }
  // Its binding, from so many elements further on.
  Binding advanced(int64_t elements) const {
    return {binding.kind, binding.arg, binding.offset + elements * bytes(), binding.dtype,
            binding.entry};
  }

  // Whether packs of `count` elements are aligned at every step of `outer`, of which this view is
  // operand number `operand`.
  bool aligns(int64_t count, const Nest& outer = {}, size_t operand = 0) const;

  // Whether its elements are just those of one run of memory that begins at its address.
  bool has_no_gaps() const;

  // The same memory as integers of `unit` bytes, with one more axis for the units of an element.
  View as_units(int64_t unit) const;

  Binding binding;
  tenon_tensor tensor{};           // Without its address.
  int64_t alignment = kPackBytes;  // Of the address, in bytes.
};

// How many elements of the widest of these views fill a pack.
int64_t pack_size(std::initializer_list<const View*> views);

// The greatest power of two that divides `value`, or `limit` if that is less.
int64_t power_of_two_in(uint64_t value, int64_t limit);

// The loop that takes `step` steps of `axis` at a time, the last of which may be short.
Nest::Axis in_steps(Nest::Axis axis, int64_t step);

// Gives operand `operand` of `nest` dense strides, `unit` for its innermost axis.
void make_dense(Nest& nest, size_t operand, int64_t unit);

// The loops over `out` and `in`, of one shape, parted into the one along `axis` and all the others.
struct Rows {
  Nest rows;
  Nest::Axis along;
};
Rows split_rows(const View& out, const View& in, int64_t axis);

// Whether neighbouring threads had better take neighbouring rows than share one. The input is
// that `operand` of `rows`, and has `stride` along a row.
bool goes_across(const Nest& rows, int64_t stride, size_t operand = 1);

class Plan {
 public:
  // Both are borrowed.
  Plan(const tenon_call& call, const Target& target);

  const tenon_call& call() const { return call_; }
  const Target& target() const { return target_; }
  const tenon_arg& arg(uint32_t index) const { return call_.args[index]; }
  View view(uint32_t index) const;
  // One for each tensor of an argument, which may be a list.
  std::vector<View> views(uint32_t index) const;

  // Declines unless the device can compute on the dtype of every tensor that is in its memory.
  // Kernels decode fp8 themselves.
  void require_dtypes() const;

  View scratch(tenon_dtype dtype, int64_t elements);
  // The reference stays valid.
  Step& add_step(std::string_view name, bool specialized) {
    return steps_.emplace_back(name, target_, specialized, wide_);
  }
  // Turns to 64-bit indices, in later steps, if there may be one as great as `elements`.
  void reach(uint64_t elements);

  const std::deque<Step>& steps() const { return steps_; }
  int64_t scratch_bytes() const { return scratch_bytes_; }

 private:
  View entry_view(uint32_t index, uint32_t entry) const;
  void reach_all_of(const View& operand);

  const tenon_call& call_;
  const Target& target_;
  bool wide_ = false;
  std::deque<Step> steps_;
  int64_t scratch_bytes_ = 0;
};

// Adds a tiled copy if the two are contiguous along different axes, both long enough to gain by it.
bool plan_transpose(Plan& plan, const View& out, const View& in);

// For JointCast's operator, whose arguments are pairs of an output and an input.
void plan_casts(Plan& plan);

}  // namespace tenon::ops::portable
