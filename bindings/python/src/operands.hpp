// The tensors and numbers of one call. They decide where it runs, and who allocates its results.
#pragma once

#include <array>
#include <memory_resource>

#include "guest.hpp"
#include "tensors.hpp"

namespace tenon::python {

using OperandLike = Hinted<"tenon.typing.Operand">;

// It lives on the stack, and an ordinary call takes nothing from the heap for it.
class Operands {
 public:
  Operands() { tensors_.reserve(8); }

  // Whether `value` is a tensor of any library, or a number.
  static bool accepts(nb::handle value);

  std::pmr::memory_resource* arena() { return &arena_; }

  // Memory that lasts as long as this object, and is never destroyed.
  template <class T>
  T* room(size_t count) {
    return static_cast<T*>(arena_.allocate(count * sizeof(T), alignof(T)));
  }

  // Describes a tenon.Tensor, a framework's tensor, or an array in host memory. `view` must last as
  // long as this object.
  void add_tensor(std::string_view argument, nb::handle value, bool written, tenon_tensor& view);

  // Of the tensors so far, where a rank-0 one on the host gives way to any other. With no tensor it
  // is the current device.
  Device device() const;

  // The current stream of `device`, Tenon's or the framework's. The memory of the tensors so far is
  // then safe on it.
  const PyStream& stream(Device device);

  // A new tensor as `view` describes it, of the same library as the others. It completes `view`.
  nb::object empty(const PyStream& stream, tenon_tensor& view) const;

  // Makes the call, after stream(). One that edits a tensor is never made twice.
  template <class Body>
  void run(bool may_fault, const Body& body) const {
    if (framework_) stream_->raise_finished_fault();
    try {
      edits_ ? body() : repeat_if_interrupted(body);
    } catch (const Error& error) {
      if (error.status() != TENON_INVALID_ARGUMENT && framework_) note_edits();
      throw;
    }
    if (framework_) finish_as_guest(may_fault);
  }

  // Whether a call on `stream` is sure to take less time than handing over the GIL may.
  bool is_brief(const PyStream& stream) const;
  // The host needs some tens of microseconds for a product of two of these.
  static bool is_small(const tenon_tensor& view) { return element_count(view) <= 4096; }

 private:
  struct Entry {
    nb::object object;
    const PyTensor* ours;  // Null for a framework's.
    const tenon_tensor* view;
    bool written;
  };

  void note_edits() const;
  void finish_as_guest(bool may_fault) const;

  std::array<std::byte, 4096> buffer_;
  std::pmr::monotonic_buffer_resource arena_{buffer_.data(), buffer_.size(),
                                             std::pmr::new_delete_resource()};
  std::pmr::vector<Entry> tensors_{&arena_};
  std::optional<Framework> framework_;
  const PyStream* stream_ = nullptr;  // A framework's.
  std::optional<PyStream::Use> use_;
  bool edits_ = false;
};

}  // namespace tenon::python
