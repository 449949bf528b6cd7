#include "core/src/dispatch/overlap.hpp"

#include <algorithm>
#include <numeric>
#include <tenon/helpers/dtype.hpp>

namespace tenon::core {
namespace {

constexpr size_t kMostPaired = 16;  // Operands. Their pairs take up to 4 KB of a plan.

// Calls `visit(out, other)` once for each two operands of which the first is an output.
template <class Visit>
void for_each_pair(std::span<const Operand> operands, const Visit& visit) {
  for (size_t out = 0; out < operands.size(); ++out) {
    if (!operands[out].writes()) continue;
    for (size_t other = 0; other < operands.size(); ++other) {
      if (other > out || !operands[other].writes()) visit(out, other);
    }
  }
}

class OverlapCheck {
 public:
  OverlapCheck(const Op& op, std::span<const Operand> operands, Args args)
      : op_(op), operands_(operands), args_(args) {}

  std::vector<size_t> run() && {
    if (operands_.size() <= TENON_MAX_ARGS) [[likely]] {
      compare_all();
    } else {
      compare_by_clusters();
    }
    return std::move(endangered_);
  }

 private:
  // Where an operand lies: among addresses, or among addresses modulo some period.
  struct Shadow {
    uint64_t begin;
    uint64_t end;
    size_t operand;
  };

  const tenon_tensor& tensor(size_t i) const { return operands_[i].in(args_); }
  uint64_t begin(size_t i) const { return operands_[i].first_byte(args_); }
  uint64_t end(size_t i) const { return begin(i) + operands_[i].extent.bytes(); }
  bool meet(size_t a, size_t b) const { return begin(a) < end(b) && begin(b) < end(a); }

  // For two operands that meet. True if `other` has turned out to be endangered.
  [[gnu::noinline]] bool compare(size_t out, size_t other) {
    const Operand& operand = operands_[other];
    const bool in_place = !operand.writes() && (operand.flags & TENON_PARAM_IN_PLACE) != 0;
    if (in_place && same_view(tensor(out), tensor(other))) return false;
    if (interleave(tensor(out), tensor(other))) return false;
    if (operand.writes()) {
      refuse_argument(
          op_, operand.arg, operand.item, "an output of its own",
          "one that overlaps " + argument_name(op_, operands_[out].arg, operands_[out].item));
    }
    endangered_.push_back(other);
    return true;
  }

  void compare_all() {
    for_each_pair(operands_, [&](size_t out, size_t other) {
      if (meet(out, other)) compare(out, other);
    });
  }

  [[gnu::noinline]] void compare_by_clusters() {
    for_each_cluster(operands_, args_, [&](std::span<const size_t> cluster, uint64_t bytes) {
      if (cluster.size() > 1) sweep(shadows(cluster, best_period(cluster, bytes)));
    });
  }

  // Among addresses all the columns of a matrix meet, and modulo its pitch none do. Gives the
  // stride at which the fewest shadows lie on top of each other, or 0 if none is of help.
  int64_t best_period(std::span<const size_t> cluster, uint64_t span) const {
    constexpr size_t kSamples = 4;
    std::vector<int64_t> periods;
    for (size_t sample = 0; sample < kSamples; ++sample) {
      const tenon_tensor& one = tensor(cluster[sample * (cluster.size() - 1) / (kSamples - 1)]);
      for (uint32_t axis = 0; axis < one.rank; ++axis) {
        const int64_t period = period_of(one, axis);
        if (period != 0 && std::ranges::count(periods, period) == 0) periods.push_back(period);
      }
    }
    const auto depth = [&](int64_t period) {
      double covered = 0;
      for (const Shadow& shadow : shadows(cluster, period)) {
        covered += static_cast<double>(shadow.end - shadow.begin);
      }
      return covered / static_cast<double>(period != 0 ? period : span);
    };
    std::pair best(depth(0), int64_t{0});
    for (const int64_t period : periods) best = std::min(best, {depth(period), period});
    return best.second;
  }

  // A shadow that wraps around the period comes as two.
  std::vector<Shadow> shadows(std::span<const size_t> cluster, int64_t period) const {
    std::vector<Shadow> all;
    all.reserve(cluster.size());
    for (const size_t i : cluster) {
      if (period == 0) {
        all.push_back({begin(i), end(i), i});
        continue;
      }
      const Arc arc(tensor(i), period);
      const auto whole = static_cast<uint64_t>(period);
      const auto from = static_cast<uint64_t>(arc.start);
      const uint64_t to = from + static_cast<uint64_t>(std::min(arc.length, period));
      all.push_back({from, std::min(to, whole), i});
      if (to > whole) all.push_back({0, to - whole, i});
    }
    return all;
  }

  // Compares the operands whose shadows intersect. An endangered input needs no second reason.
  void sweep(std::vector<Shadow> all) {
    std::ranges::sort(all, {}, &Shadow::begin);
    std::vector<Shadow> outputs;
    std::vector<Shadow> inputs;
    const auto endangers = [&](const Shadow& out, const Shadow& other) {
      return meet(out.operand, other.operand) && compare(out.operand, other.operand);
    };
    for (const Shadow& next : all) {
      const auto passed = [&](const Shadow& shadow) { return shadow.end <= next.begin; };
      std::erase_if(outputs, passed);
      if (std::ranges::any_of(outputs, [&](const Shadow& out) { return endangers(out, next); })) {
        continue;
      }
      if (operands_[next.operand].writes()) {
        std::erase_if(inputs, [&](const Shadow& in) { return passed(in) || endangers(next, in); });
        outputs.push_back(next);
      } else {
        inputs.push_back(next);
      }
    }
  }

  const Op& op_;
  const std::span<const Operand> operands_;
  const Args args_;
  std::vector<size_t> endangered_;
};

}  // namespace

void for_each_cluster(std::span<const Operand> operands, Args args,
                      const std::function<void(std::span<const size_t>, uint64_t)>& visit) {
  const auto begin = [&](size_t i) { return operands[i].first_byte(args); };
  const auto end = [&](size_t i) { return begin(i) + operands[i].extent.bytes(); };
  std::vector<size_t> order(operands.size());
  std::iota(order.begin(), order.end(), size_t{0});
  std::ranges::sort(order, {}, begin);
  for (auto first = order.begin(), last = first; first != order.end(); first = last) {
    uint64_t reach = end(*last++);
    while (last != order.end() && begin(*last) < reach) reach = std::max(reach, end(*last++));
    visit({first, last}, reach - begin(*first));
  }
}

std::vector<size_t> endangered_inputs(const Op& op, std::span<const Operand> operands, Args args) {
  return OverlapCheck(op, operands, args).run();
}

QuickOverlap::QuickOverlap(std::span<const Operand> operands)
    : has_every_pair_(operands.size() <= kMostPaired) {
  if (!has_every_pair_) return;
  for_each_pair(operands, [&](size_t out, size_t other) {
    const Extent& first = operands[out].extent;
    const Extent& second = operands[other].extent;
    pairs_.push_back({operands[out], operands[other],
                      static_cast<uint64_t>(second.end) - static_cast<uint64_t>(first.begin) - 1,
                      first.bytes() + second.bytes() - 1});
  });
}

}  // namespace tenon::core
