#include "generator.hpp"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/EmptyTensor.h>
#include <tenon/helpers/philox.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "graphs.hpp"
#include "memory.hpp"
#include "tensors.hpp"

namespace tenon::bridge {
namespace {

class Philox final : public c10::GeneratorImpl {
 public:
  Philox(c10::Device device, PhiloxState state)
      : GeneratorImpl(device, c10::DispatchKeySet(c10::DispatchKey::PrivateUse1)),
        state_(std::make_shared<PhiloxState>(state)) {}

  PhiloxState& state() const { return *state_; }

 private:
  void set_current_seed(uint64_t seed) override { *state_ = {seed, 0}; }
  uint64_t current_seed() const override { return state_->seed; }
  void set_offset(uint64_t offset) override { state_->counter = offset; }
  uint64_t get_offset() const override { return state_->counter; }
  uint64_t seed() override {
    set_current_seed(c10::detail::getNonDeterministicRandom(true));
    return state_->seed;
  }
  c10::intrusive_ptr<c10::TensorImpl> get_state() const override {
    const at::TensorBase bytes = at::detail::empty_cpu({sizeof(PhiloxState)}, at::kByte);
    std::memcpy(bytes.mutable_data_ptr(), state_.get(), sizeof(PhiloxState));
    return bytes.getIntrusivePtr();
  }
  void set_state(const c10::TensorImpl& bytes) override {
    at::detail::check_rng_state(bytes);
    TORCH_CHECK(bytes.numel() == sizeof(PhiloxState), "The RNG state of a tenon generator has ",
                sizeof(PhiloxState), " bytes, but got ", bytes.numel());
    std::memcpy(state_.get(), bytes.data(), sizeof(PhiloxState));
  }
  // These two share a state among generators, so that a graph can follow it.
  void graphsafe_set_state(const c10::intrusive_ptr<GeneratorImpl>& other) override {
    TORCH_CHECK(other->device().type() == kTenon, "Expected a tenon generator, but got one on ",
                other->device());
    state_ = static_cast<const Philox&>(*other).state_;
  }
  c10::intrusive_ptr<GeneratorImpl> graphsafe_get_state() const override {
    auto sharing = c10::make_intrusive<Philox>(device(), PhiloxState{});
    sharing->state_ = state_;
    return sharing;
  }
  Philox* clone_impl() const override { return new Philox(device(), *state_); }

  std::shared_ptr<PhiloxState> state_;
};

// No graph draws as many blocks, and no generator counts up to the first mark.
constexpr uint64_t kMarkSpacing = uint64_t{1} << 44;
constexpr uint64_t kFirstMark = uint64_t{1} << 63;
constexpr size_t kStatesInPage = 256;

PhiloxState& philox_of(const at::Generator& generator) { return generator.get<Philox>()->state(); }

at::Generator checked_generator(const std::optional<at::Generator>& generator) {
  at::Generator source = generator && generator->defined() ? *generator : default_generator(-1);
  TORCH_CHECK(source.device().type() == kTenon,
              "Expected a 'tenon' device type for generator but found '", source.device().type(),
              "'");
  return source;
}

std::vector<at::Generator>& default_generators() {
  static auto& generators = *[] {
    auto* made = new std::vector<at::Generator>;
    for (c10::DeviceIndex index = 0; index < kMaxDevices; ++index) {
      made->push_back(at::make_generator<Philox>(c10::Device(kTenon, index), PhiloxState{}));
    }
    return made;
  }();
  return generators;
}

c10::DeviceIndex generator_index(c10::DeviceIndex index) {
  return index >= 0 && index < kMaxDevices ? index : checked_index(index);
}

}  // namespace

at::Generator new_generator(c10::DeviceIndex index) {
  return at::make_generator<Philox>(c10::Device(kTenon, generator_index(index)),
                                    PhiloxState{c10::default_rng_seed_val, 0});
}

const at::Generator& default_generator(c10::DeviceIndex index) {
  return default_generators()[generator_index(index)];
}

void seed_all(uint64_t seed) {
  for (at::Generator& generator : default_generators()) {
    const std::lock_guard lock(generator.mutex());
    generator.set_current_seed(seed);
  }
}

PhiloxState draw(const std::optional<at::Generator>& generator, uint64_t blocks) {
  at::Generator source = checked_generator(generator);
  const std::lock_guard lock(source.mutex());
  const PhiloxState state = {source.current_seed(), source.get_offset()};
  source.set_offset(state.counter + blocks);
  return state;
}

Tensor draw_on_device(const std::optional<at::Generator>& generator, uint64_t blocks) {
  tenon_stream* stream = current_stream();
  if (is_capturing(stream))
    return capture_of(stream)->draws.add(checked_generator(generator), blocks);
  const PhiloxState state = draw(generator, blocks);
  Tensor uploaded = new_tensor({2}, at::kLong);
  check(
      tenon_copy(stream, device_at(), uploaded.mutable_data_ptr(), nullptr, &state, sizeof(state)));
  return uploaded;
}

// Seeding the Mersenne Twister would keep only 32 bits, so the whole of its state is filled.
at::Generator cpu_generator(const std::optional<at::Generator>& generator) {
  const PhiloxState state = draw(generator, 1);
  const auto own = std::bit_cast<PhiloxState>(tenon_philox(state.seed, state.counter));
  at::mt19937 engine;
  at::mt19937_data_pod twister = engine.data();
  for (size_t word = 0; word < twister.state_.size(); word += 4) {
    std::ranges::copy(tenon_philox(own.seed, own.counter + word).at, &twister.state_[word]);
  }
  engine.set_data(twister);
  at::Generator made = at::detail::createCPUGenerator();
  made.get<at::CPUGeneratorImpl>()->set_engine(engine);
  return made;
}

void CapturedDraws::begin() { source_for(default_generator(-1)); }

size_t CapturedDraws::source_for(const at::Generator& generator) {
  static std::atomic<uint64_t> last_mark = 0;
  PhiloxState& state = philox_of(generator);
  for (size_t i = 0; i < sources_.size(); ++i) {
    if (&philox_of(sources_[i].generator) == &state) return i;
  }
  sources_.push_back(
      {generator.graphsafe_get_state(), state, kFirstMark | (last_mark += kMarkSpacing)});
  state.counter = sources_.back().mark;
  return sources_.size() - 1;
}

void CapturedDraws::end() noexcept {
  for (const Source& source : sources_) {
    PhiloxState& state = philox_of(source.generator);
    if (state.counter - source.mark < kMarkSpacing) state = source.before;
  }
}

Tensor CapturedDraws::add(const at::Generator& generator, uint64_t blocks) {
  const size_t index = source_for(generator);
  Source& source = sources_[index];
  const uint64_t offset = philox_of(generator).counter - source.mark;
  TORCH_CHECK(offset < kMarkSpacing,
              "During a graph capture, random numbers cannot be drawn from a generator that was "
              "seeded in it, or given a state from outside it");
  const size_t place = draws_.size() % kStatesInPage;
  if (place == 0) pages_.push_back(unpooled_storage(kStatesInPage * sizeof(PhiloxState)));
  draw(generator, blocks);
  source.blocks = std::max(source.blocks, offset + blocks);
  draws_.push_back({index, offset});
  return view_into(pages_.back(), new_tensor({2}, at::kLong), static_cast<int64_t>(2 * place));
}

void CapturedDraws::refresh(tenon_stream* stream) {
  std::vector<PhiloxState> starts, states;
  for (const Source& source : sources_) starts.push_back(draw(source.generator, source.blocks));
  for (const auto& [source, offset] : draws_) {
    states.push_back({starts[source].seed, starts[source].counter + offset});
  }
  for (size_t first = 0; first < states.size(); first += kStatesInPage) {
    check(tenon_copy(stream, device_at(), pages_[first / kStatesInPage].mutable_data(), nullptr,
                     &states[first],
                     std::min(kStatesInPage, states.size() - first) * sizeof(PhiloxState)));
  }
}

}  // namespace tenon::bridge
