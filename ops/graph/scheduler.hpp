// Adds the stages that put terms in memory.
#pragma once

#include "ops/graph/schedule.hpp"

namespace tenon::ops::fusion {

// A longer expression is split, so that no kernel takes long to build.
inline constexpr size_t kMaxTerms = 256;

class Scheduler {
 public:
  Terms& terms() { return terms_; }

  int32_t add_buffer(const Buffer& buffer);
  // Room for `shape`, which is dense in these strides.
  Access scratch(tenon_dtype dtype, const Shape& shape, const Strides& strides);
  Access scratch(tenon_dtype dtype, const Shape& shape) {
    return scratch(dtype, shape, dense_strides(shape));
  }
  // The stage is left out if its output has no elements.
  void add(Stage stage);

  // Whether one kernel can store these terms over `shape`.
  bool fits(std::span<const TermId> roots, const Shape& shape, size_t most_terms = kMaxTerms) const;

  // Stores a term along the axes that it has, and returns what loads it. It stays as loose as it
  // was, so splitting an expression never changes a result.
  TermId store(TermId id, const Shape& shape);

  struct Write {
    Access to;
    TermId from;
  };
  // One stage for all of them. If there are several, they must fit.
  void write(const std::vector<Write>& writes, const Shape& shape);

  // `to` is laid out along the same axes as `id`. Each reduced axis has two elements or more.
  void reduce(Reducer reducer, const Access& to, TermId id, const Shape& shape, AxisSet reduced);

  // Along the axes of `shape` whose size is not 1, in their order.
  static StageOperand operand(const Access& access, const Shape& shape);
  // Along its last `rank` axes.
  static StageOperand operand(const Access& access, const Shape& shape, uint32_t rank);

  Schedule finish() &&;

 private:
  // A term that a kernel over `shape` can evaluate.
  TermId fitted(TermId id, const Shape& shape);
  // The load that `id` is, or that it only casts to `dtype`. Otherwise kNoTerm.
  TermId plain_load(TermId id, tenon_dtype dtype) const;
  // Gives a loop that has its outputs its shape, its inputs and its code.
  void compile(Stage& stage, std::span<const TermId> roots, const Shape& shape,
               const std::vector<int>& axes) const;

  Terms terms_;
  Schedule schedule_;
};

}  // namespace tenon::ops::fusion
