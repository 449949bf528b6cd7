// Tensors that own their memory.
#pragma once

#include <cstddef>
#include <cstring>
#include <initializer_list>
#include <iterator>
#include <limits>
#include <memory>
#include <span>
#include <tenon/cpp/buffer.hpp>
#include <tenon/cpp/stream.hpp>
#include <tenon/cpp/views.hpp>
#include <tenon/helpers/byte_runs.hpp>
#include <type_traits>
#include <utility>
#include <vector>

namespace tenon::inline TENON_CPP_NAMESPACE {

// What can be a host scalar.
template <class T>
concept Number = std::is_arithmetic_v<T> || kIsHalf<T>;

namespace detail {

// A number keeps its type if that is a standard dtype, and is otherwise an i64 or an f64.
template <Number T>
using Stored = std::conditional_t<is_standard(kDtypeOf<T>), T,
                                  std::conditional_t<std::is_integral_v<T>, int64_t, double>>;

// A C++ number in the type of its dtype. An unsigned one of 2^63 or more has none.
template <Number T>
Stored<T> stored_number(T number) {
  if constexpr (std::is_unsigned_v<T> && sizeof(T) >= sizeof(int64_t)) {
    if (number > T{INT64_MAX}) refuse("a number", "one that fits i64", std::to_string(number));
  }
  return static_cast<Stored<T>>(number);
}

}  // namespace detail

// A tenon_tensor with a share in the memory behind it. Copies and views share that memory, which is
// freed with the last of them. `const` protects the view, not the elements.
//
// The memory is ordered on the stream that it was allocated for. Before another stream uses it,
// that stream must wait for this one, and be given to record_stream().
class Tensor {
 public:
  // No tensor. As an optional argument of an operator, it is one that is left out.
  Tensor() = default;

  // Dense and row-major, with unspecified elements.
  static Tensor empty(const Stream& stream, Ints shape, tenon_dtype dtype) {
    if (TENON_DTYPE_BITS(dtype) == 0) {
      detail::refuse("`dtype`", "elements of one bit or more", dtype_name(dtype));
    }
    Tensor tensor;
    tensor.view_.device = stream.device().get();
    tensor.view_.dtype = dtype;
    auto buffer =
        std::make_shared<Buffer>(stream, detail::set_shape("`shape`", tensor.view_, shape));
    tensor.view_.address = buffer->get();
    tensor.buffer_ = buffer.get();
    tensor.owner_ = std::move(buffer);
    return tensor;
  }

  // From host values in row-major order, cast to `dtype` if one is given:
  // from_host(stream, {2, 2}, {1.0F, 2.0F, 3.0F, 4.0F}), or from_host(stream, shape, vector).
  template <class Values>
  static Tensor from_host(const Stream& stream, Ints shape, const Values& values,
                          tenon_dtype dtype = TENON_NO_DTYPE) {
    using T = std::remove_cvref_t<decltype(*std::data(values))>;
    Tensor tensor = empty(stream, shape, dtype == TENON_NO_DTYPE ? kDtypeOf<T> : dtype);
    tensor.upload(stream, values);
    return tensor;
  }
  template <class T>
  static Tensor from_host(const Stream& stream, Ints shape, std::initializer_list<T> values,
                          tenon_dtype dtype = TENON_NO_DTYPE) {
    return from_host(stream, shape, std::span(values.begin(), values.size()), dtype);
  }

  // A view of memory that is someone else's. `owner`, if given, lives as long as any view does.
  static Tensor borrow(const tenon_tensor& view, std::shared_ptr<void> owner = nullptr) {
    if (view.rank > TENON_MAX_RANK) {
      detail::refuse("`view`", "at most " + std::to_string(TENON_MAX_RANK) + " axes",
                     std::to_string(view.rank));
    }
    Tensor tensor;
    tensor.view_ = view;
    tensor.owner_ = std::move(owner);
    return tensor;
  }

  // A rank-0 tensor in host memory, which operators on any device can read.
  template <Number T>
  static Tensor scalar(T value) {
    using Stored = detail::Stored<T>;
    auto stored = std::make_shared<Stored>(detail::stored_number(value));
    const tenon_tensor view = {.address = stored.get(), .dtype = kDtypeOf<Stored>};
    return borrow(view, std::move(stored));
  }

  const tenon_tensor& get() const { return view_; }
  explicit operator bool() const { return view_.dtype != TENON_NO_DTYPE; }

  Device device() const { return Device(view_.device); }
  tenon_dtype dtype() const { return view_.dtype; }
  uint32_t rank() const { return view_.rank; }
  // Both are valid as long as this object.
  Ints shape() const { return shape_of(view_); }
  Ints strides() const { return {view_.strides, view_.rank}; }
  // A negative axis counts from the end, here and in every view.
  int64_t size(int64_t axis) const {
    return view_.shape[detail::checked_index("size: `axis`", axis, view_.rank)];
  }
  int64_t element_count() const { return tenon::element_count(view_); }
  // Of the elements alone, without gaps.
  uint64_t bytes() const {
    const auto bits = static_cast<uint64_t>(TENON_DTYPE_BITS(dtype()));
    return (static_cast<uint64_t>(element_count()) * bits + 7) / 8;
  }
  bool is_dense() const { return tenon::is_dense(view_); }

  // A device address, which the host may be unable to read. data() also checks the dtype.
  void* address() const { return view_.address; }
  template <class T>
  T* data() const {
    constexpr tenon_dtype kWanted = kDtypeOf<std::remove_const_t<T>>;
    if (kWanted != dtype()) detail::refuse("data: `T`", dtype_name(dtype()), dtype_name(kWanted));
    return static_cast<T*>(view_.address);
  }

  // Says that another stream uses the memory too. Borrowed memory is its owner's to look after.
  void record_stream(const Stream& stream) const {
    if (buffer_ != nullptr) buffer_->record_stream(stream);
  }

  // ---- Views. None copies, queues or allocates anything. ----

  // As Python's [start:stop:step] on one axis, with a step of 1 or more.
  Tensor slice(int64_t axis, int64_t start, int64_t stop = std::numeric_limits<int64_t>::max(),
               int64_t step = 1) const {
    return viewed(detail::slice, axis, start, stop, step);
  }
  // One position of an axis, which is dropped.
  Tensor select(int64_t axis, int64_t index) const { return viewed(detail::select, axis, index); }
  // With a new axis of size 1.
  Tensor unsqueeze(int64_t axis) const { return viewed(detail::unsqueeze, axis); }
  Tensor flip(int64_t axis) const { return viewed(detail::flip, axis); }
  Tensor permute(Ints axes) const { return viewed(detail::permute, axes); }
  Tensor transpose(int64_t a = -2, int64_t b = -1) const { return viewed(detail::transpose, a, b); }
  // One size may be -1. It throws if the strides allow no such view: use ops::contiguous() first.
  Tensor reshape(Ints shape) const { return viewed(detail::reshape, shape); }
  // Broadcast to `shape`.
  Tensor expand(Ints shape) const { return viewed(detail::expand, shape); }

  // Any view that starts `offset` elements from this one. Unless the memory is borrowed, the view
  // must stay inside it.
  Tensor as_strided(Ints shape, Ints strides, int64_t offset = 0) const {
    Tensor result = *this;
    tenon_tensor& view = result.view_;
    detail::set_shape("as_strided: `shape`", view, shape);
    if (strides.size() != shape.size()) {
      detail::refuse("as_strided: `strides`", "one for each axis of " + list_text(shape),
                     list_text(strides));
    }
    std::copy(strides.begin(), strides.end(), view.strides);
    if (result.element_count() == 0) return result;
    detail::advance(view, offset);
    const detail::Reach reach = detail::reach_of(view);
    if (buffer_ == nullptr) return result;
    const auto start = static_cast<int64_t>(reinterpret_cast<uintptr_t>(view.address) -
                                            reinterpret_cast<uintptr_t>(buffer_->get()));
    if (start + reach.begin < 0 || std::cmp_greater(start + reach.end, buffer_->bytes())) {
      detail::refuse("as_strided", "a view within " + std::to_string(buffer_->bytes()) + " bytes",
                     "bytes " + std::to_string(start + reach.begin) + " to " +
                         std::to_string(start + reach.end));
    }
    return result;
  }

  // ---- To and from the host, cast as the `copy` operator does. ----

  // Queues filling a dense tensor from a vector, array or span. Unless that is pinned, it has been
  // read when this returns.
  template <class Values>
  void upload(const Stream& stream, const Values& values) const {
    using T = std::remove_cvref_t<decltype(*std::data(values))>;
    if (std::cmp_not_equal(std::size(values), element_count())) {
      detail::refuse("`values`", std::to_string(element_count()) + " for " + list_text(shape()),
                     std::to_string(std::size(values)));
    }
    if (!is_dense()) detail::refuse("upload", "a dense tensor", "strides " + list_text(strides()));
    if (kDtypeOf<T> == dtype()) return write(stream, std::data(values));
    require_standard("upload");
    std::vector<std::byte> converted(bytes());
    visit_dtype(dtype(), [&]<class To>(To element) {
      for (size_t i = 0; i < std::size(values); ++i) {
        element = cast<To>(std::data(values)[i]);
        std::memcpy(&converted[i * sizeof(To)], &element, sizeof(To));
      }
    });
    write(stream, converted.data());
  }

  // Waits for `stream`, and gives the elements in row-major order.
  template <class T>
  std::vector<T> to_host(const Stream& stream) const {
    if (kDtypeOf<T> != dtype() || !is_dense()) require_standard("to_host");
    std::vector<T> values(static_cast<size_t>(element_count()));
    if (values.empty()) {
      read(stream, nullptr, {});
      return values;
    }
    if constexpr (!std::is_same_v<T, bool>) {
      if (kDtypeOf<T> == dtype() && is_dense()) {
        read(stream, values.data(), {0, static_cast<int64_t>(bytes())});
        return values;
      }
    }
    std::vector<std::byte> raw;
    const tenon_tensor layout = read_runs(stream, raw);
    const detail::Reach reach = detail::reach_of(layout);
    const Loops<1> loops = Loops<1>::over({&layout}).merge();
    for (size_t i = 0; i < values.size(); ++i) {
      const int64_t offset = loops.offsets(static_cast<int64_t>(i))[0] * element_bytes(dtype());
      values[i] = load_as<T>(raw.data() + (offset - reach.begin), dtype());
    }
    return values;
  }

  // The same for a tensor of one element.
  template <class T>
  T item(const Stream& stream) const {
    if (element_count() != 1) detail::refuse("item", "one element", list_text(shape()));
    return to_host<T>(stream)[0];
  }

 private:
  template <class Change, class... Args>
  Tensor viewed(Change change, Args... args) const {
    Tensor result = *this;
    change(result.view_, args...);
    return result;
  }

  void require_standard(const char* action) const {
    if (!is_standard(dtype())) detail::refuse(action, "a standard dtype", dtype_name(dtype()));
  }

  void write(const Stream& stream, const void* host) const {
    stream.copy(device(), address(), Device(), host, bytes());
  }

  void read(const Stream& stream, void* host, detail::Reach reach) const {
    // A graph would keep the copy, and write to `host` after that has been freed.
    if (stream.capturing()) {
      throw Error(TENON_INVALID_STATE, "to_host: the stream is capturing a graph");
    }
    stream.copy(Device(), host, device(), static_cast<const std::byte*>(address()) + reach.begin,
                static_cast<uint64_t>(reach.end - reach.begin));
    stream.synchronize();
  }

  // Fills `raw` with the elements but not their wide gaps, and gives their layout there.
  tenon_tensor read_runs(const Stream& stream, std::vector<std::byte>& raw) const {
    const detail::Reach reach = detail::reach_of(view_);
    const ByteRuns runs(view_, ByteRuns::kCheapGap);
    const int64_t count = runs.loops.count();
    raw.resize(static_cast<size_t>(count * runs.bytes));
    if (count == 1) {
      read(stream, raw.data(), reach);
      return view_;
    }
    read(stream, nullptr, {});  // Refuses a capture before anything is queued.
    // Copies into pinned memory are queued, so one wait serves them all.
    const Buffer pinned = Buffer::pinned(stream.device(), raw.size());
    const std::byte* lowest = static_cast<const std::byte*>(address()) + reach.begin;
    for (int64_t run = 0; run < count; ++run) {
      stream.copy(Device(), pinned.data<std::byte>() + run * runs.bytes, device(),
                  lowest + runs.loops.offsets(run)[0], static_cast<uint64_t>(runs.bytes));
    }
    stream.synchronize();
    std::memcpy(raw.data(), pinned.get(), raw.size());
    return runs.packed(view_);
  }

  tenon_tensor view_{};
  std::shared_ptr<void> owner_;
  const Buffer* buffer_ = nullptr;  // What `owner_` holds, if the memory came from empty().
};

}  // namespace tenon::inline TENON_CPP_NAMESPACE
