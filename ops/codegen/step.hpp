// One launch of a portable kernel: its source, its parameters and its grid.
#pragma once

#include <tenon/device_info.h>
#include <tenon/helpers/layout.hpp>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ops/families/description.hpp"

namespace tenon::ops::portable {

// Loops over the operands of a kernel, of which it uses the first few. An operand may be a counter
// and no tensor: with a stride along one axis only, its offset is the place on that axis.
inline constexpr size_t kMaxOperands = 16;
using Nest = Loops<kMaxOperands>;

constexpr int64_t ceil_div(int64_t a, int64_t b) { return a / b + (a % b != 0 ? 1 : 0); }

// What planning knows of a device.
struct Target {
  explicit Target(const tenon_device_info& info);

  // Makes blocks no larger than this.
  void limit_threads(int64_t most);

  // Declines unless the device can compute on `dtype`.
  void require(tenon_dtype dtype) const;

  // Whether so much work on `dtype` is worth a program of its own, with its dtypes built in and
  // wide accesses. The rest shares a few programs that read their dtypes at run time.
  bool specializes(int64_t elements, tenon_dtype dtype) const;

  // The least power of two that is at least `wanted`, within the size of a block.
  int64_t group_for(int64_t wanted) const;

  // Whether the matrix units multiply `dtype`, in blocks of so many threads and tiles of so many
  // elements.
  bool has_units(tenon_dtype dtype) const;
  bool fits_units(int64_t block_threads, int64_t elements) const;
  bool multiplies_in_background() const { return matrix_threads > lanes; }

  // Enough threads to keep the whole device busy.
  int64_t busy_threads() const { return compute_units * threads * (is_cpu ? 1 : 8); }
  // Whether so many accesses are worth a program in which each thread of a GPU makes several.
  bool is_plenty(int64_t accesses) const { return !is_cpu && accesses >= 4 * busy_threads(); }

  std::span<const tenon_dtype> dtypes;
  bool is_cpu;  // It runs a block's threads one after the other, and compiles slowly.
  bool has_few_registers;
  int64_t compute_units;
  int64_t shared_bytes;
  int64_t lanes;
  int64_t matrix_threads;  // 0 without matrix units.
  int64_t tile_bytes;
  int64_t threads;       // Per block: a power of two, with 64 bytes of shared memory for each.
  int64_t most_threads;  // The same for a kernel that gains by larger blocks.
};

// Where a kernel's parameter gets its value, which differs from one call to the next.
struct Binding {
  enum Kind : uint8_t {
    kNull,
    kAddress,    // Of tensor `arg`, plus `offset` bytes.
    kScratch,    // The call's scratch memory, plus `offset` bytes.
    kFaultWord,  // Its address.
    kFaultCode,  // This and the rest are passed as a tn_u64.
    kZero,
    kDirection,   // 1 unless the thread's last launch got a 1.
    kScalar,      // Host scalar `arg`, cast to `dtype`.
    kComplement,  // The same for 1 less that scalar.
    kScalarBits,  // Its bits from byte `offset` on, as many as `dtype` has.
  };
  bool is_address() const { return kind < kFaultCode; }

  Kind kind = kNull;
  uint32_t arg = 0;
  int64_t offset = 0;
  tenon_dtype dtype = TENON_NO_DTYPE;
  uint32_t entry = 0;  // Where `arg` is a list.
};

using kernels::holder_of;

// What kernel text calls a standard dtype: "BF16".
std::string dtype_macro(tenon_dtype dtype);

// Kernel text refers to what a Step defines by name. A constant is built into the program. Anything
// else is an argument, so that calls of every size share the program.
class Step {
 public:
  static constexpr size_t kMaxBindings = 3 * kMaxOperands;
  static constexpr size_t kMaxParameterBytes = 1024;

  // `name` is what a profiler shows, after "tenon_". With `wide`, indices have 64 bits.
  Step(std::string_view name, const Target& target, bool specialized, bool wide);

  // How many axes inside the outermost the parameters of a nest have room for.
  static size_t nest_room(size_t operands, size_t inner_axes);

  bool specialized() const { return specialized_; }

  Step& constant(std::string_view name, int64_t value);
  Step& macro(std::string_view name, std::string_view text);
  Step& size(std::string_view name, int64_t value);  // An index_t.
  Step& word(std::string_view name, int64_t value);  // A tn_i64.
  Step& real(std::string_view name, double value);   // Its bits as a HOLDER.
  // A constant in a specialized program, and otherwise an argument.
  Step& setting(std::string_view name, int64_t value);
  // For LOCATE. It also defines NAME_COUNT. If it `is_fixed`, its number of axes is built into the
  // program, so that LOCATE has no branch.
  Step& nest(const std::string& name, const Nest& loops, size_t operands, bool is_fixed = false);
  Step& fixed_nest(const std::string& name, const Nest& loops, size_t operands) {
    return nest(name, loops, operands, true);
  }
  // For group.tn, which it adds. `threads` is a power of two.
  Step& group(int64_t threads);
  // Defines COMBINE and IDENTITY, on value_t.
  Step& fold(const kernels::Fold& fold);
  // Adds total.tn, for a kernel that computes in floats.
  Step& totals();
  // Adds shifted.tn.
  Step& shifts();
  // Adds units.tn, for a kernel that multiplies `dtype` and declares TILE_ELEMENTS for its tiles.
  Step& units(tenon_dtype dtype, int64_t tile_elements);
  Step& parameter(std::string_view name, const Binding& binding);

  // Adds the usual operators on the holder of `dtype`, and more_math.tn if that has `function`.
  Step& math(tenon_dtype dtype, std::string_view function = {});
  // Adds the usual ones, and makes that holder the kernel's HOLDER and value_t.
  Step& compute_in(tenon_dtype dtype);
  // Adds text after the library's. The last defines the kernel, which is called KERNEL.
  Step& text(std::string_view kernel_text);

  // Sets the grid. Blocks have the target's number of threads, unless `threads` is given.
  void launch(int64_t blocks, int64_t threads = 0);
  // Enough blocks for `count` threads.
  void launch_threads(int64_t count) { launch(ceil_div(count, target_.threads)); }

  const std::string& name() const { return name_; }  // Of the kernel.
  std::string source() const;
  const std::vector<Binding>& bindings() const { return bindings_; }
  // The kernel's last parameter, `args`.
  const std::vector<int64_t>& words() const { return words_; }
  int64_t blocks() const { return blocks_; }
  int64_t threads() const { return threads_; }
  int64_t shared_bytes() const { return shared_bytes_; }  // Of its tiles.

 private:
  Step& argument(std::string_view name, std::string_view type, int64_t value);
  Step& math_once(tenon_dtype holder, std::string_view functions);

  std::string name_;
  Target target_;
  bool specialized_;
  tenon_dtype holder_ = TENON_NO_DTYPE;
  std::vector<std::pair<tenon_dtype, const char*>> math_;  // Each text that a holder has.
  std::string macros_;
  std::string parameters_;
  std::string text_;
  std::vector<Binding> bindings_;
  std::vector<int64_t> words_;
  int64_t blocks_ = 0;
  int64_t threads_ = 0;
  int64_t shared_bytes_ = 0;
};

}  // namespace tenon::ops::portable
