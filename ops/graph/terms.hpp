// What a value is at each element, written out down to the memory that it reads.
//
// Views leave no trace here but in the strides of loads, and neither does the order in which a
// graph spelled them. Equal terms are one term.
#pragma once

#include <map>

#include "ops/families/catalog.hpp"
#include "ops/graph/shapes.hpp"

namespace tenon::ops::fusion {

using TermId = int32_t;
inline constexpr TermId kNoTerm = -1;

// A tensor in one of a Schedule's buffers.
struct Access {
  // The same tensor, along the axes that `map` takes to its own.
  Access before(const AxisMap& map) const;

  int32_t buffer = 0;
  tenon_dtype dtype = TENON_NO_DTYPE;
  Strides strides{};

  auto operator<=>(const Access&) const = default;
};

struct Term {
  enum Kind : uint8_t {
    kLoad,      // `payload` names an Access.
    kScalar,    // Likewise, of a host scalar, which the host casts to `dtype`.
    kConstant,  // `payload` is the element.
    kSpread,    // Its operand, taken to have `axes`, as the result of `full` does.
    kCast,
    kApply,  // `payload` is a place in kPointwise. The operands are cast, and none is a half.
  };

  // A loose half is an f32 that has not been rounded yet.
  tenon_dtype held() const { return loose ? tenon_dtype{TENON_F32} : dtype; }
  bool applies(std::string_view function) const {
    return kind == kApply && catalog::kPointwise[payload].name == function;
  }
  auto operator<=>(const Term&) const = default;

  Kind kind = kLoad;
  bool loose = false;
  tenon_dtype dtype = TENON_NO_DTYPE;
  AxisSet axes = 0;  // Those that it has. Along the rest it is broadcast.
  std::array<TermId, 3> operands = {kNoTerm, kNoTerm, kNoTerm};
  uint64_t payload = 0;
};

class Terms {
 public:
  // A copy, as terms move when more are made.
  Term operator[](TermId id) const { return terms_[id]; }
  // Of a load or a scalar.
  Access access(TermId id) const { return accesses_[terms_[id].payload]; }

  // `dtype` is that of `access`, or a half for an f32 that is loose.
  TermId load(const Access& access, tenon_dtype dtype);
  TermId load(const Access& access) { return load(access, access.dtype); }
  TermId scalar(const Access& access);
  TermId constant(tenon_dtype dtype, uint64_t bits);
  TermId number(tenon_dtype dtype, double value);
  TermId spread(TermId id, AxisSet axes);
  // A result that is a half is loose.
  TermId apply(std::string_view function, std::array<TermId, 3> operands, tenon_dtype result);

  // No longer loose.
  TermId round(TermId id);
  // Rounded to its own dtype, and then cast.
  TermId convert(TermId id, tenon_dtype dtype);
  // The half that a term only widens, or that it is once it is rounded. Any other term stays.
  TermId narrow(TermId id);

  TermId remap(TermId id, const AxisMap& map);

  // These and all that they are made of, each after its operands.
  std::vector<TermId> closure(std::span<const TermId> roots) const;
  std::vector<TermId> closure(TermId root) const { return closure({&root, 1}); }

  // Those of the load in it that has the most axes. They say which way it is best walked.
  Strides leading_strides(TermId id) const;

 private:
  TermId intern(const Term& term);
  uint64_t intern(const Access& access);
  TermId cast_held(TermId id, tenon_dtype dtype);

  std::vector<Term> terms_;
  std::map<Term, TermId> term_ids_;
  std::vector<Access> accesses_;
  std::map<Access, uint64_t> access_ids_;
};

}  // namespace tenon::ops::fusion
