#include "generator.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <string>
#include <tenon/ops.hpp>
#include <utility>

namespace tenon::gpt2 {
namespace {

using Clock = std::chrono::steady_clock;
using std::to_string;

// The host waits this often to look for the end token. Steps that ran past it are dropped.
constexpr int64_t kStepsPerWait = 16;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

void refuse_prompt(const std::string& cause) { throw Error(TENON_INVALID_ARGUMENT, cause); }

}  // namespace

void check_prompt(std::span<const int64_t> prompt, int64_t count, int64_t vocabulary,
                  int64_t capacity) {
  if (count < 1) refuse_prompt("expected 1 or more new tokens, got " + to_string(count));
  if (prompt.empty()) refuse_prompt("the prompt is empty: expected at least one token");
  if (count > capacity - std::ssize(prompt)) {
    refuse_prompt("the prompt is too long: expected at most " + to_string(capacity) +
                  " tokens in all, got " + to_string(prompt.size()) + " and " + to_string(count) +
                  " new ones");
  }
  for (const int64_t id : prompt) {
    if (id < 0 || id >= vocabulary) {
      refuse_prompt("expected token ids from 0 to " + to_string(vocabulary - 1) + ", got " +
                    to_string(id));
    }
  }
}

Generator::Generator(const Stream& stream, Weights weights, int64_t capacity)
    : stream_(stream),
      model_(stream, std::move(weights), capacity),
      step_work_(stream, model_.weights(), 1),
      sequence_(Tensor::empty(stream, {capacity}, TENON_I64)),
      token_(Tensor::empty(stream, {1}, TENON_I64)),
      cursor_(Tensor::empty(stream, {2}, TENON_I64)) {}

// Queues a pass over `tokens`, which end the sequence, and appends the likeliest next one.
void Generator::advance(const Activations& work, const Tensor& tokens,
                        const Tensor& positions) const {
  const Tensor length = cursor_.slice(0, 1);
  ops::argmax_out(stream_, token_, model_.forward(work, tokens, positions, length));
  ops::scatter_rows(stream_, sequence_, token_, length);
  ops::add_out(stream_, cursor_, cursor_, 1);
}

Generation Generator::generate(std::span<const int64_t> prompt, int64_t count,
                               const std::vector<int64_t>& end_tokens) {
  const Config& config = model_.weights().config;
  check_prompt(prompt, count, config.vocabulary, std::min(sequence_.size(0), config.positions));
  const int64_t given = std::ssize(prompt);
  Generation result;

  // Waits for the first `made` new tokens, and says whether the text goes on.
  const auto collect = [&](int64_t made) {
    result.ids = sequence_.slice(0, given, given + made).to_host<int64_t>(stream_);
    const auto end = std::ranges::find_first_of(result.ids, end_tokens);
    if (end == result.ids.end()) return made < count;
    result.ids.erase(end + 1, result.ids.end());
    return false;
  };

  stream_.synchronize();  // The weights may still be on their way.
  auto start = Clock::now();
  const Tensor tokens = sequence_.slice(0, 0, given);
  tokens.upload(stream_, prompt);
  cursor_.upload(stream_, std::array{given - 1, given});
  advance(Activations(stream_, model_.weights(), given), tokens, ops::arange(stream_, given));
  const bool goes_on = collect(1);
  result.prefill_seconds = seconds_since(start);
  if (!goes_on) return result;

  if (!step_) {
    step_ = Graph::capture(stream_, [&] { advance(step_work_, token_, cursor_.slice(0, 0, 1)); });
  }
  start = Clock::now();
  int64_t made = 1;
  do {
    const int64_t goal = end_tokens.empty() ? count : std::min(count, made + kStepsPerWait);
    for (; made < goal; ++made) step_.launch(stream_);
  } while (collect(made));
  result.tokens_per_second = static_cast<double>(made - 1) / seconds_since(start);
  return result;
}

}  // namespace tenon::gpt2
