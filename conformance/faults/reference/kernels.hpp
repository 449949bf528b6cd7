// The reference plugin's own operators. They are plain and slow, and decline what they do not know.
#pragma once

#include <tenon/kernel.h>

#include <map>
#include <string>

#include "conformance/faults/reference/chip.hpp"
#include "conformance/faults/reference/view.hpp"

namespace tenon::reference {

// One call, with all that it borrowed copied, so that it can run later. Each vector has an entry
// for each argument.
struct Job {
  std::vector<View> views;
  std::vector<std::vector<int64_t>> integers;
  std::vector<std::optional<double>> reals;
  std::shared_ptr<std::array<uint64_t, TENON_MAX_ARGS>> scalars;  // Host scalars' views point here.
  uint32_t* fault_word = nullptr;
  uint32_t fault_code = 0;

  void report_fault() const { *fault_word = fault_code; }
};

struct Operator {
  std::function<void(Job&)> compute;
  bool (*accepts)(const tenon_call& call);
  bool can_fault = false;
};

using Operators = std::map<std::string, Operator>;
Operators reference_operators();

// The body of a binary operator, computed in f32.
void combine(const Job& job, float (*apply)(float, float));

using Row = std::span<double>;
double total(Row row);

// The bodies of operators whose third argument gives axes of the input. Each row along those
// becomes one element of the output, or one row.
void reduce(const Job& job, double (*of_row)(Row));
void transform_rows(const Job& job, void (*transform)(Row));

// The body of layer_norm.
void normalize_layers(const Job& job, double (*variance)(Row, double mean));

Job make_job(const Operator& op, const tenon_call& call);

void prepare_kernel(Operator& op, const tenon_call* call, void** state);
void run_kernel(Operator& op, void* state, const tenon_call* call);

}  // namespace tenon::reference
