// From a graph and the sizes of a run to a Schedule.
//
// Each node becomes a term. Nothing is stored until it must be: the result of a reduction or a
// product, the operands and result of an operator that is called, an expression that outgrows one
// kernel, and at last the outputs. A pointwise value that several stages need is computed again in
// each, which costs less than a trip through memory.
#pragma once

#include "ops/graph/product.hpp"

namespace tenon::ops::fusion {

class Lowering {
 public:
  Lowering(const Graph& graph, const Run& run, uint32_t call_flags);

  Schedule schedule() &&;

 private:
  struct Value {
    TermId term = kNoTerm;
    TermId stored = kNoTerm;  // What loads it, once a call has needed it in memory.
    int32_t uses = 0;
    std::optional<Access> home;  // The output that it ends up as, if only views lie between.
    // It may be a product, of which its one user is a part: a bias, or a sum over more axes. That
    // user lowers it.
    bool waits = false;
    // It is a half that later arithmetic takes unrounded, so a sum or a product is stored in f32.
    bool stays_loose = false;
  };

  // A bias that a product may add, and where the sum of the two is then wanted.
  struct Addend {
    TermId bias = kNoTerm;
    std::optional<Access> home;
    bool added = false;
  };

  Terms& terms() { return scheduler_.terms(); }
  // Whether every result of this dtype is rounded.
  bool always_rounds(tenon_dtype dtype) const {
    return is_half(dtype) && (call_flags_ & TENON_CALL_COMPUTE_IN_HALF) != 0;
  }

  // In lowering.cpp.
  void bind_arguments();
  void find_uses_and_homes();
  void find_loose_values();
  TermId lower(int32_t number);
  TermId expression(int32_t number);
  TermId evaluate(int32_t number);
  TermId pointwise(const Node& node);
  // A stage that calls the node's operator as it is.
  TermId call(int32_t number);
  // Where such a call reads a value, which is stored if it is not in memory.
  Access in_memory(int32_t number);
  void write_outputs();
  std::vector<std::pair<size_t, tenon_dtype>> narrowed_scalars() const;
  // For a node that adds little to the term of an operand: the term, or else a load of it.
  TermId bounded(TermId id, int32_t number);
  // Its home, or else scratch memory.
  Access place_for(int32_t number);

  // In contraction.cpp: reductions and products.
  void find_waiting_products();
  TermId contract(int32_t number, Addend& addend);
  // Lowers the operand that waits for this node, if any. Returns the node's term if that did it
  // all.
  TermId add_to_product(int32_t number);
  TermId matmul(int32_t number, Addend& addend);
  // kNoTerm if the sum or mean is no matmul.
  TermId summed_product(int32_t number, Addend& addend);
  TermId multiply_as(int32_t number, const Product& product, tenon_dtype dtype, Addend& addend);
  // The product in f32, as a loose half of the node's dtype.
  TermId multiply_loosely(int32_t number, const Product& product);
  TermId reduce(int32_t number);
  // What a reduction makes of the term of its operand, before it reduces.
  TermId reduced_term(const Node& node);

  const Graph& graph_;
  const std::vector<Node>& nodes_;
  const Run& run_;
  const uint32_t call_flags_;
  const std::vector<Shape> shapes_;
  std::vector<Value> values_;  // By node.
  Scheduler scheduler_;
  StageOperand state_{};
};

}  // namespace tenon::ops::fusion
