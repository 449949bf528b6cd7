// The texts of tenon/ops/custom.h, parsed: signatures, `where` clauses and grids.
#pragma once

#include <tenon/kernel.h>

#include <array>
#include <span>
#include <string>
#include <vector>

namespace tenon::ops::custom {

inline constexpr size_t kNone = SIZE_MAX;

struct SizeName {
  std::string name;
  bool is_run = false;
};

// A dtype that stands in the signature outright is a variable too, with no name and one choice.
struct DtypeVariable {
  std::string name;
  std::vector<tenon_dtype> allowed;
};

// A named size, or else a number.
struct Term {
  size_t size = kNone;
  int64_t number = 0;
};

struct Parameter {
  bool writes() const { return (direction & TENON_PARAM_OUT) != 0; }
  bool reads() const { return (direction & TENON_PARAM_IN) != 0; }

  std::string name;
  uint32_t direction = TENON_PARAM_IN;
  size_t dtype = 0;  // Its variable.
  bool is_number = false;
  tenon_arg default_value{};  // Of a number: an INT or a FLOAT, if it has one.
  std::vector<Term> axes;
};

struct Signature {
  std::string name;
  std::vector<Parameter> parameters;
  std::vector<SizeName> sizes;
  std::vector<DtypeVariable> dtypes;
};

// Each refuses bad text with what it expected, and where.
Signature parse_signature(const char* text);

// The signature's variables, narrowed by a `where` clause, which may be null.
std::vector<DtypeVariable> narrow_dtypes(const Signature& signature, const char* where);

class Grid {
 public:
  Grid(const Signature& signature, const char* text);

  // In blocks, from the value of each named size.
  std::array<int64_t, 3> evaluate(std::span<const int64_t> sizes) const;

 private:
  struct Factor {
    Term term;
    bool divides = false;
  };
  std::array<std::vector<Factor>, 3> axes_;
};

}  // namespace tenon::ops::custom
