#include "ops/codegen/step.hpp"

#include <tenon/helpers/dtype.hpp>
#include <tenon/helpers/guard.hpp>

#include <algorithm>
#include <bit>
#include <cctype>

namespace tenon::ops::portable {
namespace {

constexpr std::string_view kLibrary =
#include "library.tn.inc"
    ;
constexpr std::string_view kIntegerMath =
#include "integer_math.tn.inc"
    ;
constexpr std::string_view kFloatMath =
#include "float_math.tn.inc"
    ;
constexpr std::string_view kMoreMath =
#include "more_math.tn.inc"
    ;
constexpr std::string_view kGroup =
#include "group.tn.inc"
    ;
constexpr std::string_view kUnits =
#include "units.tn.inc"
    ;
constexpr std::string_view kTotal =
#include "total.tn.inc"
    ;
constexpr std::string_view kShifted =
#include "shifted.tn.inc"
    ;

// A launch with more can fail for lack of registers where the compiler is not told of them.
constexpr int64_t kMaxThreads = 256;
constexpr int64_t kMaxCpuThreads = 64;
constexpr int64_t kSharedBytesPerThread = 64;
constexpr int64_t kLargeWork = 16384;  // Elements.
// Nests with up to so many axes inside the outermost share a program, if they have few operands.
// With more, the parameters have no room to spare.
constexpr size_t kInnerAxes = 3;
constexpr size_t kFewOperands = 6;

// What `divide` in library.tn needs to divide any index below 2^31 by `size`.
int64_t divider(int64_t size) {
  if (size > INT32_MAX) return 0;
  const auto divisor = static_cast<uint64_t>(size);
  const uint64_t shift = std::bit_width(divisor - 1);
  const uint64_t multiplier = (((uint64_t{1} << shift) - divisor) << 32) / divisor + 1;
  return static_cast<int64_t>(shift << 32 | multiplier);
}

}  // namespace

Target::Target(const tenon_device_info& info)
    : dtypes(info.dtypes, info.dtype_count),
      is_cpu((info.flags & TENON_DEVICE_CPU) != 0),
      has_few_registers((info.flags & TENON_DEVICE_FEW_REGISTERS) != 0),
      compute_units(info.compute_units),
      shared_bytes(info.max_shared_bytes),
      lanes(info.lane_width),
      matrix_threads(info.matrix_threads),
      tile_bytes(info.max_tile_bytes),
      threads(is_cpu ? kMaxCpuThreads : kMaxThreads),
      most_threads(is_cpu ? threads : 2 * threads) {
  limit_threads(std::min(int64_t{info.max_block_threads}, shared_bytes / kSharedBytesPerThread));
}

void Target::limit_threads(int64_t most) {
  most_threads = static_cast<int64_t>(
      std::bit_floor(static_cast<uint64_t>(std::clamp<int64_t>(most, 1, most_threads))));
  threads = std::min(threads, most_threads);
}

void Target::require(tenon_dtype dtype) const {
  if (std::ranges::find(dtypes, dtype) == dtypes.end()) {
    throw Error(TENON_DECLINED, "the device cannot compute on " + dtype_name(dtype));
  }
}

bool Target::specializes(int64_t elements, tenon_dtype dtype) const {
  return elements >= kLargeWork || (!is_cpu && holder_of(dtype) == TENON_F32);
}

bool Target::has_units(tenon_dtype dtype) const { return matrix_threads != 0 && is_half(dtype); }

bool Target::fits_units(int64_t block_threads, int64_t elements) const {
  return block_threads <= threads && block_threads % std::max<int64_t>(matrix_threads, 64) == 0 &&
         2 * elements <= tile_bytes;
}

int64_t Target::group_for(int64_t wanted) const {
  return static_cast<int64_t>(
      std::bit_ceil(static_cast<uint64_t>(std::clamp<int64_t>(wanted, 1, threads))));
}

std::string dtype_macro(tenon_dtype dtype) {
  std::string name = dtype_name(dtype);
  for (char& letter : name) letter = static_cast<char>(std::toupper(letter));
  return name;
}

Step::Step(std::string_view name, const Target& target, bool specialized, bool wide)
    : name_("tenon_" + std::string(name)), target_(target), specialized_(specialized) {
  macro("KERNEL", name_).macro("index_t", wide ? "tn_i64" : "tn_i32");
  for (const tenon_dtype dtype : kStandardDtypes) constant(dtype_macro(dtype), dtype);
}

size_t Step::nest_room(size_t operands, size_t inner_axes) {
  return operands <= kFewOperands ? std::max(inner_axes, kInnerAxes) : inner_axes;
}

Step& Step::macro(std::string_view name, std::string_view text) {
  macros_.append("#define ").append(name).append(" ").append(text).append("\n");
  return *this;
}

Step& Step::constant(std::string_view name, int64_t value) {
  return macro(name, std::to_string(value));
}

Step& Step::argument(std::string_view name, std::string_view type, int64_t value) {
  macro(name, "((" + std::string(type) + ")args.word[" + std::to_string(words_.size()) + "])");
  words_.push_back(value);
  return *this;
}

Step& Step::size(std::string_view name, int64_t value) { return argument(name, "index_t", value); }

Step& Step::word(std::string_view name, int64_t value) { return argument(name, "tn_i64", value); }

Step& Step::real(std::string_view name, double value) {
  if (holder_ == TENON_I64) return word(name, cast<int64_t>(value));
  return word(name, holder_ == TENON_F64 ? std::bit_cast<int64_t>(value)
                                         : std::bit_cast<uint32_t>(static_cast<float>(value)));
}

Step& Step::setting(std::string_view name, int64_t value) {
  return specialized_ ? constant(name, value) : argument(name, "tn_i32", value);
}

// The words are the number of inner axes, the strides of the outermost axis, and then for each
// inner axis, innermost first, its size, its divider and its strides.
Step& Step::nest(const std::string& name, const Nest& loops, size_t operands, bool is_fixed) {
  const int64_t count = loops.count();
  const uint32_t inner = count == 0 || loops.rank == 0 ? 0 : loops.rank - 1;
  const auto room = is_fixed ? inner : static_cast<uint32_t>(nest_room(operands, inner));
  const auto add_strides = [&](const Nest::Axis& axis) {
    for (size_t i = 0; i < operands; ++i) words_.push_back(axis.strides[i]);
  };
  size(name + "_COUNT", count);
  constant(name, static_cast<int64_t>(words_.size()));
  constant(name + "_OPERANDS", static_cast<int64_t>(operands)).constant(name + "_ROOM", room);
  constant(name + "_FIXED", is_fixed);
  words_.push_back(inner);
  add_strides(loops.rank == 0 ? Nest::Axis{} : loops.axes[0]);
  for (uint32_t i = 0; i < room; ++i) {
    const Nest::Axis axis = i < inner ? loops.axes[inner - i] : Nest::Axis{};
    words_.push_back(axis.size);
    words_.push_back(divider(axis.size));
    add_strides(axis);
  }
  return *this;
}

Step& Step::group(int64_t threads) {
  return argument("GROUP_BITS", "int", std::countr_zero(static_cast<uint64_t>(threads)))
      .text(kGroup);
}

Step& Step::fold(const kernels::Fold& fold) {
  return macro("COMBINE", "V(" + std::string(fold.function) + ")")
      .macro("IDENTITY", "V(" + std::string(fold.identity) + ")()");
}

Step& Step::totals() { return text(kTotal); }

Step& Step::shifts() { return text(kShifted); }

Step& Step::units(tenon_dtype dtype, int64_t tile_elements) {
  shared_bytes_ = 2 * tile_elements;
  constant("HALF", dtype).constant("TILE_ELEMENTS", tile_elements);
  return constant("IN_BACKGROUND", target_.multiplies_in_background()).text(kUnits);
}

Step& Step::parameter(std::string_view name, const Binding& binding) {
  parameters_.append(binding.is_address() ? "Memory " : "tn_u64 ").append(name).append(", ");
  bindings_.push_back(binding);
  return *this;
}

Step& Step::math_once(tenon_dtype holder, std::string_view functions) {
  const std::pair added(holder, functions.data());
  if (std::ranges::find(math_, added) != math_.end()) return *this;
  math_.push_back(added);
  if (holder == TENON_I64) {
    text("#define integer_t tn_i64\n#define unsigned_t tn_u64\n#define INTEGER(name) name##_i64");
    return text(functions);
  }
  target_.require(holder);
  const std::string name = dtype_name(holder);
  text("#define real_t tn_" + name + "\n#define REAL(name) name##_" + name);
  return text(holder == TENON_F32 ? "#define LITERAL(x) x##F" : "#define LITERAL(x) x")
      .text(functions);
}

Step& Step::math(tenon_dtype dtype, std::string_view function) {
  const tenon_dtype holder = holder_of(dtype);
  if (holder == TENON_I64) return math_once(holder, kIntegerMath);
  math_once(holder, kFloatMath);
  // A comma follows a name only where it is defined.
  const bool needs_more = !function.empty() && kMoreMath.find("REAL(" + std::string(function) +
                                                              "),") != std::string_view::npos;
  return needs_more ? math_once(holder, kMoreMath) : *this;
}

Step& Step::compute_in(tenon_dtype dtype) {
  holder_ = holder_of(dtype);
  const std::string name = dtype_name(holder_);
  constant("HOLDER", holder_).macro("value_t", "tn_" + name).macro("V(name)", "name##_" + name);
  return math(dtype);
}

Step& Step::text(std::string_view kernel_text) {
  text_.append(kernel_text).append("\n");
  return *this;
}

void Step::launch(int64_t blocks, int64_t threads) {
  if ((bindings_.size() + words_.size()) * sizeof(int64_t) > kMaxParameterBytes) {
    throw Error(TENON_DECLINED, "the strides of the call do not fit a kernel's parameters");
  }
  blocks_ = blocks;
  threads_ = threads == 0 ? target_.threads : threads;
  constant("THREADS", threads_).macro("PARAMS", parameters_ + "const Args args");
}

std::string Step::source() const {
  std::string source = macros_;
  source += "typedef struct { tn_i64 word[" + std::to_string(words_.size()) + "]; } Args;\n";
  return source.append(kLibrary).append(text_);
}

}  // namespace tenon::ops::portable
