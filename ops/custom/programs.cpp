#include "ops/custom/programs.hpp"

#include <cctype>
#include <tenon/cpp/check.hpp>
#include <tenon/helpers/dtype.hpp>

#include "ops/custom/given.hpp"

namespace tenon::ops::custom {
namespace {

// #define T_IS_F32 1, and so on.
std::string dtype_macros(const std::string& variable, tenon_dtype dtype) {
  std::string text;
  for (const tenon_dtype standard : kStandardDtypes) {
    text.append("#define ").append(variable).append("_IS_");
    for (const char letter : dtype_name(standard)) text += static_cast<char>(std::toupper(letter));
    text += standard == dtype ? " 1\n" : " 0\n";
  }
  return text;
}

// T, T_value, T_load and T_store, in the portable dialect.
std::string dtype_definitions(const std::string& variable, tenon_dtype dtype) {
  const std::string name = dtype_name(dtype);
  std::string stored = "tn_" + name;
  std::string load = "(x)";
  std::string store = "((" + stored + ")(x))";
  if (is_half(dtype)) {
    stored = "tn_u16";
    load = "tn_f32_from_" + name + "(x)";
    store = "tn_f32_to_" + name + "(x)";
  } else if (dtype == TENON_BOOL) {
    stored = "tn_u8";
    load = store = "((tn_u8)((x) != 0))";
  }
  return "typedef " + stored + " " + variable + ";\ntypedef " +
         (is_half(dtype) ? "tn_f32" : stored) + " " + variable + "_value;\n#define " + variable +
         "_load(x) " + load + "\n#define " + variable + "_store(x) " + store + "\n";
}

}  // namespace

Programs::Programs(const Signature& signature, const tenon_program_source* source,
                   std::string function, bool reports_faults)
    : signature_(signature),
      source_(read_given(source, "implementation.source")),
      function_(std::move(function)) {
  if (source_.format > TENON_PROGRAM_BINARY) {
    refuse_given("source.format", "a TENON_PROGRAM_* value", std::to_string(source_.format));
  }
  if (source_.data == nullptr || source_.bytes == 0 || source_.bytes > TENON_MAX_PROGRAM_BYTES) {
    refuse_given("source.data", "1 to " + std::to_string(TENON_MAX_PROGRAM_BYTES) + " bytes",
                 source_.data == nullptr ? "null" : std::to_string(source_.bytes));
  }
  data_.assign(static_cast<const char*>(source_.data), source_.bytes);
  for (uint32_t i = 0; i < source_.option_count; ++i) {
    if (source_.options == nullptr || source_.options[i] == nullptr) {
      refuse_given("source.options", "text in each entry", "null");
    }
    options_.emplace_back(source_.options[i]);
  }

  for (const Parameter& parameter : signature.parameters) {
    const int64_t bytes = element_bytes(signature.dtypes[parameter.dtype].allowed[0]);
    kinds_.push_back(parameter.is_number ? TENON_VALUE_BYTES(bytes) : TENON_VALUE_ADDRESS);
  }
  kinds_.insert(kinds_.end(), signature.sizes.size(), TENON_VALUE_BYTES(sizeof(int64_t)));
  if (reports_faults) kinds_.insert(kinds_.end(), {TENON_VALUE_ADDRESS, TENON_VALUE_BYTES(4)});
}

tenon_function* Programs::function(tenon_device* device, const std::vector<tenon_dtype>& dtypes) {
  std::unique_lock lock(mutex_);
  Built& built = built_[{device, dtypes}];
  lock.unlock();
  const std::lock_guard building(built.building);
  if (built.function == nullptr) built.function = build(device, dtypes);
  return built.function;
}

tenon_function* Programs::build(tenon_device* device,
                                const std::vector<tenon_dtype>& dtypes) const {
  std::string text;
  for (size_t i = 0; i < dtypes.size() && format() != TENON_PROGRAM_BINARY; ++i) {
    const std::string& variable = signature_.dtypes[i].name;
    if (variable.empty()) continue;
    text += dtype_macros(variable, dtypes[i]);
    if (format() == TENON_PROGRAM_PORTABLE) text += dtype_definitions(variable, dtypes[i]);
  }
  if (!text.empty()) text += "#line 1\n";  // The compiler's log then counts the user's lines.
  text.append(data_, data_.starts_with("\ufeff") ? 3 : 0);  // An editor's byte-order mark.

  std::vector<const char*> options;
  options.reserve(options_.size());
  for (const std::string& option : options_) options.push_back(option.c_str());
  tenon_program_source source = source_;
  source.data = text.data();
  source.bytes = text.size();
  source.options = options.data();

  tenon_program* made = nullptr;
  const tenon_status status = tenon_program_create(device, &source, &made);
  // The device's prelude is missing, or too old.
  check(status == TENON_UNSUPPORTED ? TENON_DECLINED : status);
  tenon::detail::Owned<tenon_program, tenon_program_release> program(made);
  auto* found =
      tenon::detail::fetch<tenon_function*>(tenon_program_function, made, function_.c_str(),
                                            kinds_.data(), static_cast<uint32_t>(kinds_.size()));
  std::ignore = program.release();  // It lasts as long as the kernel does.
  return found;
}

}  // namespace tenon::ops::custom
