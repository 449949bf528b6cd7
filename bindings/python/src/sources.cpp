#include "sources.hpp"

namespace tenon::python {

Source::Source(nb::handle source, bool native, nb::handle options) {
  tenon_program_format format = native ? TENON_PROGRAM_NATIVE : TENON_PROGRAM_PORTABLE;
  if (nb::isinstance<nb::bytes>(source)) {
    data_.assign(PyBytes_AS_STRING(source.ptr()), nb::len(source));
    format = TENON_PROGRAM_BINARY;
  } else {
    data_ = string_of("source", source);
  }
  if (!nb::isinstance<nb::list>(options) && !nb::isinstance<nb::tuple>(options)) {
    refuse_type("options", "a list of strings", options);
  }
  for (const nb::handle option : options) options_.push_back(string_of("options", option));
  for (const std::string& option : options_) pointers_.push_back(c_text("`options`", option));
  source_ = {TENON_SIZED(tenon_program_source),
             .format = format,
             .data = data_.data(),
             .bytes = data_.size(),
             .options = pointers_.data(),
             .option_count = static_cast<uint32_t>(pointers_.size())};
}

void read_extent(const char* argument, nb::handle value, uint32_t (&sizes)[3]) {
  const std::vector<int64_t> given = integers_of(argument, value);
  if (given.empty() || given.size() > 3 ||
      !std::ranges::all_of(given, std::in_range<uint32_t, int64_t>)) {
    detail::refuse(("`" + std::string(argument) + "`").c_str(), "one to three sizes below 2^32",
                   list_text(given));
  }
  std::ranges::fill(sizes, 1);
  std::ranges::copy(given, sizes);
}

}  // namespace tenon::python
