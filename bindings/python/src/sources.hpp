// A kernel's source or binary, and a launch's sizes, as the C API takes them.
#pragma once

#include "common.hpp"

namespace tenon::python {

using SourceLike = Hinted<"str | bytes">;
using Options = Hinted<"collections.abc.Sequence[str]">;

class Source {
 public:
  // Bytes are a binary. Text is portable, unless it is `native`.
  Source(nb::handle source, bool native, nb::handle options);
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;

  const tenon_program_source& get() const { return source_; }

 private:
  std::string data_;
  std::vector<std::string> options_;
  std::vector<const char*> pointers_;
  tenon_program_source source_{};
};

// From one to three sizes. The rest are 1.
void read_extent(const char* argument, nb::handle value, uint32_t (&sizes)[3]);

}  // namespace tenon::python
