#include "command.hpp"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>
#include <iomanip>
#include <nlohmann/json.hpp>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "files.hpp"
#include "generator.hpp"
#include "plugin_api/text/typed.hpp"
#include "tokenizer.hpp"

namespace tenon::gpt2 {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using Ids = std::vector<int64_t>;

struct Options {
  std::vector<std::string> texts;
  std::vector<std::string> id_lists;
  std::optional<std::string> model;
  std::optional<std::string> device;
  std::string dtype = "f32";
  std::string tokens = "32";
  bool ignore_eos = false;
  bool json = false;
};

struct WrongUse : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Spells out control characters, so that no model, file or prompt can command the terminal.
std::string printable(std::string_view text) {
  std::string result;
  for (size_t i = 0; i < text.size(); ++i) {
    auto point = static_cast<unsigned char>(text[i]);
    const bool high_control = point == 0xc2 && i + 1 < text.size() && (text[i + 1] & 0xe0) == 0x80;
    if (high_control) point = static_cast<unsigned char>(text[++i]);
    if (high_control || point == 0x7f || (point < 0x20 && point != '\n' && point != '\t')) {
      absl::StrAppend(&result, "\\x", absl::Hex(point, absl::kZeroPad2));
    } else {
      result += text[i];
    }
  }
  return result;
}

// Strictly decimal. CLI11 would read "010" as 8.
int64_t parse_integer(const char* option, std::string_view text) {
  text = text::trimmed(text);
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) {
    throw WrongUse(std::string(option) + ": expected a 64-bit integer, got " + show(text));
  }
  return value;
}

Ids parse_ids(std::string_view list) {
  list = text::bare(list);
  // As Python prints them.
  if (list.starts_with('[') && list.ends_with(']')) list = list.substr(1, list.size() - 2);
  Ids ids;
  if (list.empty()) return ids;
  for (const auto id : absl::StrSplit(std::string(list), ',')) {
    ids.push_back(parse_integer("--ids", {id.data(), id.size()}));
  }
  return ids;
}

// All are checked before the weights are read.
std::vector<Ids> read_prompts(const Options& options, int64_t count, const Config& config,
                              const std::optional<Tokenizer>& tokenizer) {
  std::vector<Ids> prompts;
  const auto add = [&](const auto& read) {
    try {
      Ids ids = read();
      check_prompt(ids, count, config.vocabulary, config.positions);
      prompts.push_back(std::move(ids));
    } catch (const Error& error) {
      throw WrongUse("prompt " + std::to_string(prompts.size() + 1) + ": " + error.what());
    }
  };
  if (tokenizer) {
    for (const std::string& text : options.texts) add([&] { return tokenizer->encode(text); });
  }
  for (const std::string& list : options.id_lists) add([&] { return parse_ids(list); });
  return prompts;
}

void generate(const Options& options, std::ostream& out, std::ostream& err) {
  if (options.texts.empty() && options.id_lists.empty()) {
    throw WrongUse("expected a prompt, as text or with --ids");
  }
  const int64_t count = parse_integer("--tokens", options.tokens);
  if (count < 1) throw WrongUse("--tokens: expected 1 or more, got " + options.tokens);

  const fs::path folder =
      options.model ? typed_folder("--model", *options.model) : default_model_folder();
  if (!fs::is_directory(folder)) {
    refuse(folder, "no such folder. Name one with --model, or run scripts/fetch-gpt2.sh");
  }
  const Config config = read_config(folder / "config.json");
  std::optional<Tokenizer> tokenizer;
  if (!options.texts.empty() || has_tokenizer(folder)) tokenizer.emplace(folder);
  const std::vector<Ids> prompts = read_prompts(options, count, config, tokenizer);
  int64_t longest = 0;
  for (const Ids& prompt : prompts) longest = std::max(longest, std::ssize(prompt));

  const Device device = options.device ? Device(*options.device) : Device::current();
  const uint64_t earlier_fallbacks = device.fallback_count();
  const tenon_dtype dtype = parse_dtype(options.dtype);
  const auto autocast = is_half(dtype) ? AutocastScope(device, dtype) : AutocastScope::off(device);
  const Stream stream(device);
  Generator generator(stream, load_weights(stream, config, Checkpoint(folder)), longest + count);

  json runs = json::array();
  for (const Ids& prompt : prompts) {
    const auto [ids, prefill_seconds, rate] =
        generator.generate(prompt, count, options.ignore_eos ? Ids() : config.end_tokens);
    if (options.json) {
      runs.push_back({{"prompt_ids", prompt},
                      {"ids", ids},
                      {"text", tokenizer ? json(tokenizer->decode(ids)) : json()},
                      {"prefill_seconds", prefill_seconds},
                      {"tokens_per_second", rate ? json(*rate) : json()}});
      continue;
    }
    out << (tokenizer ? printable(tokenizer->decode(prompt) + tokenizer->decode(ids))
                      : absl::StrJoin(ids, ","))
        << '\n'
        << std::flush;
    err << '[' << printable(device.id()) << ", " << options.dtype << ", ";
    if (rate) err << std::fixed << std::setprecision(1) << *rate << " tokens/s, ";
    err << device.fallback_count() - earlier_fallbacks << " host fallbacks]\n";
  }
  if (options.json) {
    const json report = {{"device", device.id()},
                         {"dtype", options.dtype},
                         {"host_fallbacks", device.fallback_count() - earlier_fallbacks},
                         {"runs", runs}};
    out << report.dump(-1, ' ', /*ensure_ascii=*/true, json::error_handler_t::replace) << '\n';
  }
  if (!out.flush()) throw Error(TENON_FAILED, "could not write the output");
}

// Empty if all that was asked for is help.
std::optional<Options> parse_options(int argc, const char* const* argv, std::ostream& out) {
  Options options;
  CLI::App app("Continues text with GPT-2, greedily, on any Tenon device.", "tenon-gpt2");
  // Without allow_extra_args(false), CLI11 would split a prompt such as "[a,b]" into a list.
  app.add_option("prompt,--prompt", options.texts, "Text to continue. --prompt may be repeated")
      ->allow_extra_args(false);
  app.add_option("--ids", options.id_lists, "A prompt as token ids: 464,1266. May be repeated")
      ->allow_extra_args(false);
  app.add_option("--model", options.model,
                 "The model's folder. By default TENON_GPT2_DIR, or ~/.cache/tenon-gpt2");
  app.add_option("--device", options.device, "As `tenon devices` lists it. By default, the best");
  app.add_option("--dtype", options.dtype, "Halves run under autocast")
      ->transform([](const std::string& given) { return text::typed_word(given); })
      ->check(CLI::IsMember({"f32", "bf16", "f16"}))
      ->capture_default_str();
  app.add_option("--tokens", options.tokens, "The most new tokens for each prompt")
      ->type_name("INT")
      ->capture_default_str();
  app.add_flag("--ignore-eos", options.ignore_eos, "Go on past the end-of-text token");
  app.add_flag("--json", options.json, "Print one JSON object");
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    out << app.help();
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw WrongUse(error.what());
  }
  return options;
}

}  // namespace

int run_command(int argc, const char* const* argv, std::ostream& out, std::ostream& err) {
  try {
    if (const auto options = parse_options(argc, argv, out)) generate(*options, out, err);
    return 0;
  } catch (const WrongUse& error) {
    err << "tenon-gpt2: " << printable(error.what()) << "\nSee tenon-gpt2 --help.\n";
    return 2;
  } catch (const std::exception& error) {
    err << "tenon-gpt2: " << printable(error.what()) << '\n';
    return 1;
  }
}

}  // namespace tenon::gpt2
