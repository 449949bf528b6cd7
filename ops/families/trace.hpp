// What a decomposition makes of one signature: calls of other operators, with no addresses yet.
#pragma once

#include <cstring>
#include <memory>
#include <tenon/cpp/op.hpp>
#include <tenon/helpers/dtype.hpp>
#include <vector>

namespace tenon::ops::decompositions {

// A tensor whose `address` is an offset in bytes from the start of its storage.
struct View {
  enum Storage : uint8_t { kArgument, kTemporary, kConstant, kFaultWord, kFaultCode };

  bool is_host_scalar() const { return tensor.device == nullptr; }

  tenon_tensor tensor;
  Storage storage;
  uint64_t id;        // Which argument or temporary, or the bits of a constant.
  bool cast = false;  // A host scalar of the caller's, which is passed on in another dtype.
};

// The number at `address`, cast from its own dtype.
inline uint64_t bits_as(tenon_dtype dtype, const void* address, tenon_dtype own) {
  uint64_t bits = 0;
  visit_dtype(dtype, [&](auto element) {
    element = load_as<decltype(element)>(address, own);
    std::memcpy(&bits, &element, sizeof(element));
  });
  return bits;
}

// A call of one part.
struct Step {
  struct Operand : View {
    uint32_t arg;
    uint32_t flags;  // TENON_PARAM_*
  };

  Op op;
  std::vector<tenon_arg> args;  // Tensors are null here, and lists point into `lists`.
  std::vector<Operand> operands;
  std::vector<std::shared_ptr<const std::vector<int64_t>>> lists;
};

struct Trace {
  std::vector<Step> steps;
  std::vector<uint64_t> temporaries;  // The bytes of each.
};

}  // namespace tenon::ops::decompositions
