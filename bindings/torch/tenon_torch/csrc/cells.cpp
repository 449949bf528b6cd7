#include "cells.hpp"

#include <map>
#include <mutex>

namespace tenon::bridge {
namespace {

using Values = std::vector<fusion::Value>;

struct CellStep {
  Values states;
  Values gradients;  // The outputs of Cell::backward.
};

// `after` has the gradients of the new states, or nothing.
CellStep step_of_lstm(const Values& terms, const Values& before, const Values& after) {
  const auto write = sigmoid(terms[0]), keep = sigmoid(terms[1]), read = sigmoid(terms[3]);
  const auto candidate = tanh(terms[2]);
  const auto cell = keep * before[1] + write * candidate, squashed = tanh(cell);
  if (after.empty()) return {{read * squashed, cell}, {}};
  const auto d_cell = after[1] + after[0] * read * (1 - squashed * squashed);
  return {{},
          {d_cell * candidate * write * (1 - write), d_cell * before[1] * keep * (1 - keep),
           d_cell * write * (1 - candidate * candidate), after[0] * squashed * read * (1 - read),
           d_cell * keep}};
}

CellStep step_of_gru(const Values& terms, const Values& before, const Values& after) {
  const auto reset = sigmoid(terms[0] + terms[3]), keep = sigmoid(terms[1] + terms[4]);
  const auto fresh = tanh(terms[2] + reset * terms[5]);
  if (after.empty()) return {{fresh + keep * (before[0] - fresh)}, {}};
  const auto d_fresh = after[0] * (1 - keep) * (1 - fresh * fresh);
  const auto d_keep = after[0] * (before[0] - fresh) * keep * (1 - keep);
  const auto d_reset = d_fresh * terms[5] * reset * (1 - reset);
  return {{}, {d_reset, d_keep, d_fresh, d_reset, d_keep, d_fresh * reset, after[0] * keep}};
}

CellStep step_of(CellKind kind, const Values& terms, const Values& before, const Values& after) {
  if (kind == CellKind::kLstm) return step_of_lstm(terms, before, after);
  if (kind == CellKind::kGru) return step_of_gru(terms, before, after);
  const auto state = kind == CellKind::kTanh ? tanh(terms[0]) : relu(terms[0]);
  if (after.empty()) return {{state}, {}};
  if (kind == CellKind::kTanh) return {{}, {after[0] * (1 - state * state)}};
  return {{}, {where(le(state, 0), 0, after[0])}};
}

// Halves are widened as they are read, and rounded only as they are stored.
void define_cell(Cell& cell, CellKind kind, ScalarType type) {
  const tenon_dtype stored = dtype_of(type), wide = type == at::kDouble ? TENON_F64 : TENON_F32;
  const auto read = [&](fusion::Fusion& from, int64_t count) {
    Values values;
    while (std::ssize(values) < count) values.push_back(from.input(stored, 2).cast(wide));
    return values;
  };
  const auto write = [&](fusion::Fusion& to, const Values& values) {
    for (const fusion::Value& value : values) to.output(value.cast(stored));
  };

  Values terms = read(cell.forward, cell.products * cell.gates);
  Values before = read(cell.forward, cell.states);
  const Values states = step_of(kind, terms, before, {}).states;
  for (const Values& part : {states, {states[0]}, before}) write(cell.forward, part);

  terms = read(cell.backward, cell.products * cell.gates);
  before = read(cell.backward, cell.states);
  Values after = read(cell.backward, cell.states);
  after[0] = after[0] + read(cell.backward, 1)[0];
  write(cell.backward, step_of(kind, terms, before, after).gradients);
}

}  // namespace

const Cell& Cell::of(CellKind kind, ScalarType type) {
  static std::mutex mutex;
  static auto& cells = *new std::map<std::pair<CellKind, ScalarType>, Cell>;
  const std::lock_guard lock(mutex);
  if (const auto found = cells.find({kind, type}); found != cells.end()) return found->second;
  Cell cell;
  if (kind == CellKind::kLstm) cell.gates = 4, cell.states = 2, cell.carries = true;
  if (kind == CellKind::kGru) cell.gates = 3, cell.products = 2, cell.carries = true;
  define_cell(cell, kind, type);
  return cells.emplace(std::pair(kind, type), std::move(cell)).first->second;
}

void run(const fusion::Fusion& fusion, std::span<const tenon_tensor> outputs,
         std::span<const tenon_tensor> inputs) {
  const tenon_fusion_args args = {.size = sizeof(args),
                                  .input_count = static_cast<uint32_t>(inputs.size()),
                                  .output_count = static_cast<uint32_t>(outputs.size()),
                                  .inputs = inputs.data(),
                                  .outputs = outputs.data()};
  check_accepted(tenon_fusion_run(fusion.get(), current_stream(), &args));
}

}  // namespace tenon::bridge
