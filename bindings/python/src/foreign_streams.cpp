#include "foreign_streams.hpp"

#include <map>
#include <tuple>

#include "devices.hpp"
#include "dlpack_types.hpp"
#include "framework_memory.hpp"

namespace tenon::python {
namespace {

// Of idle streams that may be destroyed. Nothing says when one is, so they would pile up.
constexpr int64_t kMaxMortalWrappers = 64;

constexpr int64_t kPerThreadStream = 2;

using Wrappers = std::map<std::tuple<tenon_device*, void*, const DLPackExchangeAPI*>, nb::object>;

nb::object library_stream(Device device, void* native) {
  return python_function("tenon._libraries", "library_stream")(index_of(device),
                                                               reinterpret_cast<uintptr_t>(native));
}

bool lasts(nb::handle library) { return !library.is_none() && library.attr("lasts").is(Py_True); }

void make_room(Wrappers& wrappers) {
  const auto is_spare = [](const Wrappers::value_type& entry) {
    const PyStream& stream = *nb::inst_ptr<PyStream>(entry.second);
    return stream.mortal() && Py_REFCNT(entry.second.ptr()) == 1 &&
           tenon_stream_query(stream.get().get()) != TENON_NOT_READY;
  };
  const auto is_mortal = [](const Wrappers::value_type& entry) {
    return nb::inst_ptr<PyStream>(entry.second)->mortal();
  };
  if (std::ranges::count_if(wrappers, is_mortal) < kMaxMortalWrappers) return;
  std::vector<nb::object> dropped;  // Last of all, as that lets go of the GIL.
  std::erase_if(wrappers, [&](const Wrappers::value_type& entry) {
    if (!is_spare(entry)) return false;
    dropped.push_back(entry.second);
    return true;
  });
}

}  // namespace

const PyStream& wrapper_of(Device device, void* native, const DLPackExchangeAPI* table) {
  static auto& wrappers = *new Wrappers;
  const Wrappers::key_type key{device.get(), native, table};
  auto found = wrappers.find(key);
  if (found == wrappers.end()) {
    const bool mortal = native != nullptr && !lasts(library_stream(device, native));
    if (mortal) make_room(wrappers);
    tenon_scratch_allocator scratch{};
    if (table != nullptr) scratch = scratch_allocator_of(*table, device);
    const auto* allocator = table != nullptr ? &scratch : nullptr;
    found = wrappers.find(key);  // Another thread may have had the GIL.
    if (found == wrappers.end()) {
      found = wrappers.emplace(key, PyStream::make(device, native, nb::object(), mortal, allocator))
                  .first;
    }
  }
  return *nb::inst_ptr<PyStream>(found->second);
}

Consumer::Consumer(Device device, int64_t number) {
  if (number == default_stream_number(device)) {
    stream_ = nb::find(wrapper_of(device, nullptr));
    return;
  }
  void* native = reinterpret_cast<void*>(number);
  const bool is_per_thread = number == kPerThreadStream;
  if (const PyStream* lasting = is_per_thread ? nullptr : PyStream::find(device, native, false)) {
    stream_ = nb::find(*lasting);
  } else if (const nb::object library = library_stream(device, native); !library.is_none()) {
    if (!is_per_thread) stream_ = nb::find(wrapper_of(device, native));
    if (!lasts(library)) library_stream_ = library;
  } else if (const PyStream* given =
                 is_per_thread ? nullptr : PyStream::find(device, native, true)) {
    given->keep_in_use();  // Only the program knows when this one dies.
    stream_ = nb::find(*given);
  }
}

void Consumer::release(nb::handle tensor) const noexcept {
  if (!library_stream_) return;
  const nb::error_scope unwinding;
  try {
    library_stream_.attr("release")(tensor, nb::cpp_function([stream = stream_] {
                                      const PyStream::Use brief(*nb::inst_ptr<PyStream>(stream));
                                    }));
  } catch (nb::python_error& error) {
    error.discard_as_unraisable(library_stream_);
  }
}

}  // namespace tenon::python
