// The symbols and pattern entries of tenon/helpers/matcher.hpp.
#pragma once

#include <tenon/tensor.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <tenon/helpers/guard.hpp>

namespace tenon::match::inline TENON_CPP_NAMESPACE {

// Where a symbol got its value.
struct Origin {
  const char* argument = nullptr;
  const char* what = nullptr;  // "size" or "stride". Null for the tensor as a whole.
  uint32_t axis = 0;
};

// A value that is unknown until a tensor gives it. Make new symbols for each call.
template <class Value>
class Symbol {
 public:
  Symbol() = default;
  explicit Symbol(const char* name) : name_(name) {}
  // A copy would be bound apart from its original.
  Symbol(const Symbol&) = delete;
  Symbol& operator=(const Symbol&) = delete;

  const char* name() const { return name_; }
  const Origin& origin() const { return origin_; }
  bool bound() const { return origin_.argument != nullptr; }

  // It must be bound.
  const Value& operator*() const {
    if (!bound()) throw Error(TENON_FAILED, std::string("the symbol ") + name_ + " is not bound");
    return value_;
  }

  // Binds it from outside a pattern, as to an attribute: n.bind(count, {"count"}).
  void bind(const Value& value, const Origin& origin) {
    value_ = value;
    origin_ = origin;
  }

  // Binds it on first sight, and says whether `value` agrees.
  bool meet(const Value& value, const Origin& origin) {
    if (!bound()) bind(value, origin);
    return value_ == value;
  }

  // " (k, bound by axis 1 of a)". For a run, `offset` picks one of its axes.
  std::string provenance(uint32_t offset = 0) const {
    std::string text = " (" + std::string(name_) + (*name_ == 0 ? "" : ", ") + "bound by ";
    if (origin_.what != nullptr) {
      if (std::string_view(origin_.what) == "stride") text += "the stride on ";
      text += "axis " + std::to_string(origin_.axis + offset) + " of ";
    }
    return text + origin_.argument + ")";
  }

 private:
  const char* name_ = "";
  Value value_{};
  Origin origin_;
};

// A size or a stride. One symbol may be both, as in shape({m, n}).strides({n, 1}).
using Size = Symbol<int64_t>;
using Dtype = Symbol<tenon_dtype>;
using Device = Symbol<const tenon_device*>;

// The sizes or strides of a run of any number of axes, none included.
struct Run {
  Run() = default;
  Run(std::span<const int64_t> run) : count(run.size()) {
    std::copy(run.begin(), run.end(), values.begin());
  }
  const int64_t* begin() const { return values.data(); }
  const int64_t* end() const { return values.data() + count; }

  size_t count = 0;
  std::array<int64_t, TENON_MAX_RANK> values{};
};
using Axes = Symbol<Run>;

// The shape that several tensors broadcast to. It has no axes until one is matched.
class Broadcast {
 public:
  uint32_t rank() const { return rank_; }

  // Writes rank() sizes.
  void copy_to(int64_t* sizes) const {
    for (uint32_t axis = 0; axis < rank_; ++axis) {
      const Size& size = from_end_[rank_ - 1 - axis];
      sizes[axis] = size.bound() ? *size : 1;
    }
  }

  // Grows the shape if need be. The symbol stays unbound while every size that it meets is 1.
  Size& from_end(uint32_t index) {
    rank_ = std::max(rank_, index + 1);
    return from_end_[index];
  }

 private:
  uint32_t rank_ = 0;
  std::array<Size, TENON_MAX_RANK> from_end_;
};

struct Any {};
struct AnyAxes {};
inline constexpr Any kAny;          // One axis, of any size or stride.
inline constexpr AnyAxes kAnyAxes;  // Any run of axes.

// One entry of a pattern.
struct Entry {
  Entry(int64_t value) : number(value), is_number(true) {}
  Entry(Size& size) : symbol(&size) {}
  Entry(Any /*any*/) {}
  Entry(Axes& run) : axes(&run), is_run(true) {}
  Entry(AnyAxes /*any*/) : is_run(true) {}

  std::string text() const {
    if (is_run) return std::string(axes == nullptr ? "" : axes->name()) + "...";
    if (is_number) return std::to_string(number);
    return symbol == nullptr ? "_" : symbol->name();
  }

  int64_t number = 0;
  Size* symbol = nullptr;
  Axes* axes = nullptr;
  bool is_number = false;
  bool is_run = false;
};

}  // namespace tenon::match::inline TENON_CPP_NAMESPACE
