// Checks the tensors of a call against a pattern, in a schema's `check` or a kernel's `prepare`.
//
//   const match::Matcher expect(*call);
//   match::Size m("m"), k("k"), n("n");
//   match::Dtype type("T");
//   expect("a", call->args[1]).shape({m, k}).dtype(type, match::kFloats);
//   expect("b", call->args[2]).shape({k, n}).strides({match::kAny, 1}).dtype(type);
//   launch(*m, *n, *k);
//
// A symbol takes the first value that it meets, zero included, and every later one must agree. A
// mismatch throws tenon::Error, for tenon::guard to turn into a status:
//
//   `b`: expected size 8 on axis 0 (k, bound by axis 1 of a), given 7
//
// A match that succeeds allocates nothing. Names are borrowed.
#pragma once

#include <tenon/kernel.h>

#include <algorithm>
#include <array>
#include <initializer_list>
#include <span>
#include <string>
#include <tenon/helpers/dtype.hpp>
#include <tenon/helpers/guard.hpp>
#include <tenon/helpers/layout.hpp>
#include <tenon/helpers/symbols.hpp>

namespace tenon::match::inline TENON_CPP_NAMESPACE {

inline constexpr std::array<tenon_dtype, 4> kFloats = {TENON_F16, TENON_BF16, TENON_F32, TENON_F64};
inline constexpr std::array<tenon_dtype, 2> kIndices = {TENON_I32, TENON_I64};
inline constexpr std::span<const tenon_dtype> kNumbers = std::span(kStandardDtypes).subspan(1);

// The values that are allowed: {TENON_F16, TENON_F32}, or an array. Borrowed, so for parameters.
template <class T>
struct OneOf : std::span<const T> {
  using std::span<const T>::span;
  OneOf(std::span<const T> values) : std::span<const T>(values) {}
  OneOf(std::initializer_list<T> values) : std::span<const T>(values.begin(), values.size()) {}

  bool has(const T& value) const {
    return std::find(this->begin(), this->end(), value) != this->end();
  }

  // "f16, bf16 or f32"
  template <class Name>
  std::string text(const Name& name) const {
    std::string result = this->empty() ? "none" : "";
    for (size_t i = 0; i < this->size(); ++i) {
      if (i > 0) result += i + 1 == this->size() ? " or " : ", ";
      result += name((*this)[i]);
    }
    return result;
  }
};

class TensorMatch;

// Starts the matches of one call.
class Matcher {
 public:
  using DeviceIdFn = const char* (*)(const tenon_device*);

  // A kernel passes TENON_DECLINED, to leave what does not match to the next kernel.
  explicit Matcher(const tenon_call& call, tenon_status refusal = TENON_INVALID_ARGUMENT)
      : Matcher(call.host->device_id, refusal) {}
  // Outside a call. In code that links the core, `id_of` is tenon_device_id.
  explicit Matcher(DeviceIdFn id_of, tenon_status refusal = TENON_INVALID_ARGUMENT)
      : device_id_(id_of), refusal_(refusal) {}

  TensorMatch operator()(const char* argument, const tenon_tensor& tensor) const;
  // An argument that is left out matches anything, and binds nothing.
  TensorMatch operator()(const char* argument, const tenon_arg& arg) const;

  // For conditions that no pattern states.
  [[noreturn, gnu::cold]] void refuse(const char* argument, const std::string& expected,
                                      const std::string& given) const {
    throw Error(refusal_,
                std::string("`") + argument + "`: expected " + expected + ", given " + given);
  }

  const char* device_id(const tenon_device* device) const { return device_id_(device); }

 private:
  DeviceIdFn device_id_;
  tenon_status refusal_;
};

// The conditions on one tensor. Each is checked when it is stated.
class TensorMatch {
 public:
  TensorMatch(const Matcher& matcher, const char* argument, const tenon_tensor* tensor)
      : matcher_(matcher), argument_(argument), tensor_(tensor) {}

  // Null if the argument is left out.
  const tenon_tensor* get() const { return tensor_; }

  // Each entry is a number, a Size, kAny, or at most once a run: an Axes or kAnyAxes.
  const TensorMatch& shape(std::initializer_list<Entry> pattern) const {
    return shape(std::span(pattern));
  }
  const TensorMatch& shape(std::span<const Entry> pattern) const {
    if (tensor_ != nullptr) each(pattern, "size", shape_of(*tensor_));
    return *this;
  }

  // The same, in elements. A stride that is never stepped along, on an axis of size 1 or in a
  // tensor with no elements, is compared like any other: dense() makes allowance for those.
  const TensorMatch& strides(std::initializer_list<Entry> pattern) const {
    if (tensor_ != nullptr) each(pattern, "stride", {tensor_->strides, tensor_->rank});
    return *this;
  }

  // Row-major with no gaps.
  const TensorMatch& dense() const {
    if (tensor_ != nullptr && !is_dense(*tensor_)) {
      refuse("a dense tensor", "shape " + list_text(shape_of(*tensor_)) + " with strides " +
                                   list_text({tensor_->strides, tensor_->rank}));
    }
    return *this;
  }

  // Broadcasts `result` with the shape, less its last `skipped` axes.
  const TensorMatch& broadcast(Broadcast& result, uint32_t skipped = 0) const {
    if (tensor_ == nullptr || tensor_->rank <= skipped) return *this;
    const uint32_t rank = tensor_->rank - skipped;
    for (uint32_t axis = 0; axis < rank; ++axis) {
      const int64_t size = tensor_->shape[axis];
      Size& common = result.from_end(rank - 1 - axis);
      if (size != 1 && !common.meet(size, {argument_, "size", axis})) {
        refuse("size 1 or " + std::to_string(*common) + on_axis(axis) + common.provenance(),
               std::to_string(size));
      }
    }
    return *this;
  }

  // `target` names what has that shape, for the message.
  const TensorMatch& broadcasts_to(const char* target, std::span<const int64_t> sizes) const {
    if (tensor_ == nullptr) return *this;
    const auto to = [&] { return std::string(" to broadcast to ") + target + list_text(sizes); };
    if (tensor_->rank > sizes.size()) {
      refuse("at most " + std::to_string(sizes.size()) + " axes" + to(),
             "shape " + list_text(shape_of(*tensor_)));
    }
    for (uint32_t axis = 0; axis < tensor_->rank; ++axis) {
      const int64_t size = tensor_->shape[axis];
      const int64_t wanted = sizes[sizes.size() - tensor_->rank + axis];
      if (size != 1 && size != wanted) {
        refuse(
            (wanted == 1 ? "size " : "size 1 or ") + std::to_string(wanted) + on_axis(axis) + to(),
            std::to_string(size));
      }
    }
    return *this;
  }

  const TensorMatch& dtype(OneOf<tenon_dtype> allowed) const {
    if (tensor_ != nullptr && !allowed.has(tensor_->dtype)) {
      refuse("dtype " + allowed.text(dtype_name), dtype_name(tensor_->dtype));
    }
    return *this;
  }
  const TensorMatch& dtype(Dtype& symbol) const {
    if (tensor_ != nullptr && !symbol.meet(tensor_->dtype, {argument_})) {
      refuse("dtype " + dtype_name(*symbol) + symbol.provenance(), dtype_name(tensor_->dtype));
    }
    return *this;
  }
  // The list holds whether or not the symbol is bound.
  const TensorMatch& dtype(Dtype& symbol, OneOf<tenon_dtype> allowed) const {
    return dtype(allowed).dtype(symbol);
  }

  // A null device is host memory.
  const TensorMatch& device(OneOf<const tenon_device*> allowed) const {
    if (tensor_ != nullptr && !allowed.has(tensor_->device)) {
      refuse("a tensor on " +
                 allowed.text([&](const tenon_device* one) { return matcher_.device_id(one); }),
             given_device());
    }
    return *this;
  }
  const TensorMatch& device(Device& symbol) const {
    if (tensor_ != nullptr && !symbol.meet(tensor_->device, {argument_})) {
      refuse(std::string("a tensor on ") + matcher_.device_id(*symbol) + symbol.provenance(),
             given_device());
    }
    return *this;
  }
  const TensorMatch& device(Device& symbol, OneOf<const tenon_device*> allowed) const {
    return device(allowed).device(symbol);
  }

  [[noreturn, gnu::cold]] void refuse(const std::string& expected, const std::string& given) const {
    matcher_.refuse(argument_, expected, given);
  }

 private:
  static std::string on_axis(uint32_t axis) { return " on axis " + std::to_string(axis); }
  std::string given_device() const {
    return std::string("one on ") + matcher_.device_id(tensor_->device);
  }

  void each(std::span<const Entry> pattern, const char* what,
            std::span<const int64_t> values) const {
    const auto runs = static_cast<size_t>(
        std::count_if(pattern.begin(), pattern.end(), [](const Entry& e) { return e.is_run; }));
    if (runs > 1) throw Error(TENON_FAILED, "a pattern may hold only one run of axes");
    const size_t fixed = pattern.size() - runs;
    if (runs == 0 ? values.size() != fixed : values.size() < fixed) {
      refuse_rank((runs == 0 ? "" : "at least ") + std::to_string(fixed), pattern, "");
    }
    uint32_t axis = 0;
    for (const Entry& entry : pattern) {
      const auto own = values.subspan(axis, entry.is_run ? values.size() - fixed : 1);
      if (entry.axes != nullptr) {
        if (!entry.axes->bound()) entry.axes->bind(own, {argument_, what, axis});
        const std::span<const int64_t> bound = **entry.axes;
        if (bound.size() != own.size()) {
          refuse_rank(std::to_string(fixed + bound.size()), pattern,
                      std::string(" (") + entry.axes->name() + " is " + list_text(bound) +
                          ", bound by " + entry.axes->origin().argument + ")");
        }
        for (uint32_t i = 0; i < own.size(); ++i) {
          if (own[i] == bound[i]) continue;
          refuse_value(what, axis + i, bound[i], entry.axes->provenance(i), own[i]);
        }
      } else if (entry.symbol != nullptr) {
        if (!entry.symbol->meet(own[0], {argument_, what, axis})) {
          refuse_value(what, axis, **entry.symbol, entry.symbol->provenance(), own[0]);
        }
      } else if (entry.is_number && entry.number != own[0]) {
        refuse_value(what, axis, entry.number, "", own[0]);
      }
      axis += static_cast<uint32_t>(own.size());
    }
  }

  [[noreturn, gnu::cold]] void refuse_value(const char* what, uint32_t axis, int64_t expected,
                                            const std::string& provenance, int64_t given) const {
    refuse(std::string(what) + " " + std::to_string(expected) + on_axis(axis) + provenance,
           std::to_string(given));
  }

  [[noreturn, gnu::cold]] void refuse_rank(const std::string& rank, std::span<const Entry> pattern,
                                           const std::string& provenance) const {
    std::string entries;
    for (const Entry& entry : pattern) entries += (entries.empty() ? "" : ", ") + entry.text();
    refuse("rank " + rank + " as in [" + entries + "]" + provenance,
           "shape " + list_text(shape_of(*tensor_)));
  }

  Matcher matcher_;
  const char* argument_;
  const tenon_tensor* tensor_;
};

inline TensorMatch Matcher::operator()(const char* argument, const tenon_tensor& tensor) const {
  if (tensor.rank > TENON_MAX_RANK) {
    refuse(argument, "rank at most " + std::to_string(TENON_MAX_RANK), std::to_string(tensor.rank));
  }
  return {*this, argument, &tensor};
}

inline TensorMatch Matcher::operator()(const char* argument, const tenon_arg& arg) const {
  if (arg.kind == TENON_ARG_NONE) return {*this, argument, nullptr};
  if (arg.kind != TENON_ARG_TENSOR) {
    refuse(argument, "a tensor", "an argument of kind " + std::to_string(arg.kind));
  }
  return (*this)(argument, *arg.as.tensor);
}

}  // namespace tenon::match::inline TENON_CPP_NAMESPACE
