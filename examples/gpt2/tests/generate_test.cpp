// The model on every device, against a plain reference, and the command around it.
#include <algorithm>
#include <set>
#include <tenon/ops.hpp>

#include "generator.hpp"
#include "support.hpp"

namespace tenon::gpt2 {
namespace {

using nlohmann::json;
using ::testing::HasSubstr;

class Gpt2 : public ::testing::Test {
 protected:
  Weights load(const Stream& stream) const {
    return load_weights(stream, read_config(model_.folder() / "config.json"),
                        Checkpoint(model_.folder()));
  }

  Outcome command(std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(), {"--model", model_.folder(), "--device", "host"});
    return run(arguments);
  }

  TinyModel model_;
};

TEST_F(Gpt2, EveryDeviceGivesTheReferenceTokensForOnePromptAfterAnother) {
  const Ids first = {5, 260, 17, 0, 99};
  const Ids second = {200};
  const Ids expected = model_.greedy(first, TinyModel::kPositions - 5);
  ASSERT_GT(std::set(expected.begin(), expected.end()).size(), 15) << "a dull model checks little";
  for (const Device device : Device::list()) {
    SCOPED_TRACE(device.id());
    const uint64_t fallbacks = device.fallback_count();
    const Stream stream(device);
    Generator generator(stream, load(stream), TinyModel::kPositions);
    EXPECT_EQ(generator.generate(first, std::ssize(expected), {}).ids, expected);
    EXPECT_EQ(generator.generate(second, 6, {}).ids, model_.greedy(second, 6));
    if (device.submodule("compiler") == TENON_SUBMODULE_NATIVE) {
      EXPECT_EQ(device.fallback_count(), fallbacks);
    }
  }
}

TEST_F(Gpt2, UnderAutocastWeightsAreHalvesAndLogitsAreWithinTheirRounding) {
  const Ids prompt = {5, 260, 17, 0, 99};
  const std::vector<double> expected = model_.logits(prompt);
  for (const Device device : Device::list()) {
    // Logits reach about 3, and are a few roundings away from exact.
    for (const auto& [dtype, tolerance] : {std::pair{TENON_BF16, 0x1p-4}, {TENON_F16, 0x1p-7}}) {
      SCOPED_TRACE(device.id() + " " + dtype_name(dtype));
      const AutocastScope scope(device, dtype);
      const Stream stream(device);
      const Model model(stream, load(stream), 5);
      EXPECT_EQ(model.weights().layers[0].mlp_in.dtype(), dtype);
      const Tensor logits = model.forward(
          Activations(stream, model.weights(), 5), Tensor::from_host(stream, {5}, prompt),
          ops::arange(stream, 5), Tensor::from_host(stream, {1}, Ids{5}));
      EXPECT_THAT(logits.to_host<double>(stream),
                  ::testing::Pointwise(::testing::DoubleNear(tolerance), expected));
    }
  }
}

TEST_F(Gpt2, APassCastsNothingUnderAutocast) {
  const Device device("host");
  const AutocastScope scope(device, TENON_BF16);
  const Stream stream(device);
  const Model model(stream, load(stream), 1);
  const Activations work(stream, model.weights(), 1);
  const Tensor numbers = ops::arange(stream, 2);
  // A cast would need memory for its result.
  const uint64_t before = device.memory_stats().allocations;
  model.forward(work, numbers.slice(0, 1), numbers.slice(0, 0, 1), numbers.slice(0, 1));
  EXPECT_EQ(device.memory_stats().allocations, before);
}

TEST_F(Gpt2, TheTextEndsWithTheFirstEndToken) {
  const Stream stream(Device("host"));
  Generator generator(stream, load(stream), TinyModel::kPositions);
  const Ids all = model_.greedy({7}, 40);
  for (const int64_t end : all) {
    EXPECT_EQ(generator.generate(Ids{7}, 40, {end}).ids,
              Ids(all.begin(), std::find(all.begin(), all.end(), end) + 1));
  }
}

TEST_F(Gpt2, JsonHasARunForEachPromptTextsFirst) {
  model_.write_weights("transformer.");
  const Outcome outcome = command({"--ids", "010,2", "[ab,c]", "--prompt=-x", "--json"});
  ASSERT_EQ(outcome.code, 0) << outcome.err;
  const json report = json::parse(outcome.out);
  EXPECT_EQ(report["device"], "host:0");
  EXPECT_EQ(report["host_fallbacks"], 0);
  const std::vector<Ids> prompts = {{'[', 256, ',', 'c', ']'}, {'-', 'x'}, {10, 2}};
  ASSERT_EQ(report["runs"].size(), prompts.size());
  for (size_t i = 0; i < prompts.size(); ++i) {
    EXPECT_EQ(report["runs"][i]["prompt_ids"], prompts[i]);
    EXPECT_EQ(report["runs"][i]["ids"], model_.greedy(prompts[i], 32));
    EXPECT_TRUE(report["runs"][i]["text"].is_string());
  }
}

TEST_F(Gpt2, WithoutATokenizerIdsGoInAndOut) {
  std::filesystem::remove(model_.folder() / "vocab.json");
  const Ids ids = model_.greedy({7}, 2);
  model_.write_config({{"eos_token_id", ids[0]}});
  EXPECT_EQ(command({"--ids=7", "--tokens=2"}).out, std::to_string(ids[0]) + "\n");
  EXPECT_EQ(command({"--ids=7", "--tokens=2", "--ignore-eos"}).out,
            std::to_string(ids[0]) + "," + std::to_string(ids[1]) + "\n");
  EXPECT_THAT(command({"text"}).err, HasSubstr("vocab.json: No such file"));
}

TEST_F(Gpt2, WeightsAreReadTiedOrInShards) {
  const auto ids = [&] {
    const Outcome outcome = command({"--ids=[7, 8]", "--tokens=3", "--dtype=F32", "--json"});
    return outcome.code == 0 ? json::parse(outcome.out)["runs"][0]["ids"] : json(outcome.err);
  };
  model_.write_weights("transformer.", {{"wte.weight", "lm_head.weight"}});
  EXPECT_EQ(ids(), model_.greedy({7, 8}, 3));

  std::filesystem::remove(model_.folder() / "model.safetensors");
  model_.write_weights("transformer.", {{"wpe.weight", ""}}, "one");
  model_.write_weights("transformer.", {{"wte.weight", "lm_head.weight"}, {"ln_f.bias", ""}},
                       "two");
  write_file(model_.folder() / "model.safetensors.index.json",
             R"({"weight_map":{"a":"one","b":"two","c":"one"}})");
  EXPECT_EQ(ids(), model_.greedy({7, 8}, 3));

  std::string untied = testing::read_text(model_.folder() / "two");
  untied.back() ^= 1;  // The table of tokens is the last.
  write_file(model_.folder() / "two", untied);
  EXPECT_THAT(ids().dump(), HasSubstr("expected a tied output layer"));
}

TEST_F(Gpt2, AnyListedEndTokenEndsATextAndTheGenerationConfigWins) {
  const Ids ids = model_.greedy({7}, 3);
  ASSERT_EQ(std::set(ids.begin(), ids.end()).size(), 3);
  const auto count = [&] {
    return json::parse(command({"--ids=7", "--json"}).out)["runs"][0]["ids"].size();
  };
  model_.write_config(
      {{"eos_token_id", {ids[2], ids[1]}}, {"activation_function", "gelu_pytorch_tanh"}});
  EXPECT_EQ(count(), 2);
  write_file(model_.folder() / "generation_config.json", json({{"eos_token_id", ids[2]}}).dump());
  EXPECT_EQ(count(), 3);
}

TEST_F(Gpt2, ControlCharactersAreSpelledOut) {
  EXPECT_THAT(command({"\x1b[2J\u009b\u00e9\n", "--tokens=1"}).out,
              ::testing::StartsWith("\\x1b[2J\\x9b\u00e9\n"));
}

TEST_F(Gpt2, WrongUseExitsWithTwoAndTheCause) {
  const std::vector<std::pair<std::vector<std::string>, std::string>> cases = {
      {{}, "expected a prompt"},
      {{""}, "prompt 1: the prompt is empty"},
      {{"x", "--ids", ""}, "prompt 2: the prompt is empty"},
      {{std::string(17, 'x')}, "at most 48 tokens in all, got 17 and 32 new ones"},
      {{"x", "--tokens=9223372036854775807"}, "too long"},
      {{"x", "--tokens=9223372036854775808"}, "--tokens: expected a 64-bit integer"},
      {{"x", "--tokens=0"}, "--tokens: expected 1 or more, got 0"},
      {{"\xff"}, "expected UTF-8"},
      {{"--ids=261"}, "expected token ids from 0 to 260, got 261"},
      {{"--ids=1,-1"}, "got -1"},
      {{"--ids=1,,2"}, "--ids: expected a 64-bit integer, got \"\""},
      {{"x", "--dtype=f64"}, "--dtype"},
      {{"two", "words"}, "words"},
  };
  for (const auto& [arguments, cause] : cases) {
    const Outcome outcome = command(arguments);
    EXPECT_EQ(outcome.code, 2) << cause;
    EXPECT_THAT(outcome.err, HasSubstr(cause));
    EXPECT_EQ(outcome.out, "");
  }
}

TEST_F(Gpt2, FailedWorkExitsWithOneAndTheCause) {
  const auto expect_failure = [](const Outcome& outcome, const std::string& cause) {
    EXPECT_EQ(outcome.code, 1) << cause;
    EXPECT_THAT(outcome.err, HasSubstr(cause));
    EXPECT_EQ(outcome.out, "");
  };
  expect_failure(run({"x", "--model", model_.folder() / "gone"}), "gone: no such folder");
  expect_failure(run({"x", "--model", model_.folder(), "--device=nowhere"}), "nowhere");
  model_.write_config({{"n_layer", 3}});
  expect_failure(command({"x"}), "\"h.2.ln_1.weight\" is missing");
  model_.write_config({{"n_inner", nullptr}});
  expect_failure(command({"x"}), "expected shape [36,144], got [36,50]");
}

}  // namespace
}  // namespace tenon::gpt2
