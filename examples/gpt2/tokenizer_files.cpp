#include "tokenizer_files.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "config.hpp"
#include "files.hpp"

namespace tenon::gpt2 {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr const char* kEndOfText = "<|endoftext|>";

int64_t token_id(const fs::path& file, const std::string& token, const json& id) {
  return integer_in(file, "token " + show(token), id, 0, kMaxSize - 1);
}

void add_vocabulary(const json& object, TokenizerFiles& files) {
  for (const auto& item : object.items()) {
    files.vocabulary[item.key()] = token_id(files.vocabulary_file, item.key(), item.value());
  }
}

void add_merge(std::string_view pair, int64_t number, TokenizerFiles& files) {
  const size_t space = pair.find(' ');
  if (space == std::string_view::npos) {
    refuse(files.merges_file, files.place_of(number) + ": expected two tokens, got " + show(pair));
  }
  files.merges.push_back(
      {std::string(pair.substr(0, space)), std::string(pair.substr(space + 1)), number});
}

// One that is listed again keeps the later entry.
void add_token(const fs::path& file, const json& token, const json& id, TokenizerFiles& files) {
  const std::string text = token.at("content");
  require_settings(file, "token " + show(text) + ": ", token, {{"single_word", {false}}});
  if (text.empty()) return;
  std::erase_if(files.added, [&](const AddedToken& known) { return known.text == text; });
  files.added.push_back(
      {text, token_id(file, text, id), token.value("lstrip", false), token.value("rstrip", false)});
}

void add_ids_around(const fs::path& file, const json& processor, TokenizerFiles& files) {
  require_settings(file, "post_processor.", processor,
                   {{"type", {"ByteLevel", "TemplateProcessing", "Sequence"}}});
  std::vector<int64_t>* side = &files.ids_before;
  for (const json& piece : processor.value("single", json::array())) {
    if (piece.contains("Sequence")) {
      side = &files.ids_after;
      continue;
    }
    const std::string name = piece.at("SpecialToken").at("id");
    for (const json& id : processor.at("special_tokens").at(name).at("ids")) {
      side->push_back(token_id(file, name, id));
    }
  }
}

TokenizerFiles read_one_file(const fs::path& file) try {
  json root = read_object(file);
  const json& model = root.at("model");
  const json& splitter = root.at("pre_tokenizer");
  require_settings(file, "", root, {{"normalizer", {nullptr}}});
  require_settings(file, "model.", model,
                   {{"type", {"BPE"}},
                    {"continuing_subword_prefix", {""}},
                    {"end_of_word_suffix", {""}},
                    {"ignore_merges", {false}}});
  require_settings(file, "pre_tokenizer.", splitter,
                   {{"type", {"ByteLevel"}}, {"use_regex", {true}}});

  TokenizerFiles files = {.vocabulary_file = file,
                          .merges_file = file,
                          .adds_space = splitter.value("add_prefix_space", false)};
  add_vocabulary(model.at("vocab"), files);
  int64_t number = 0;
  for (const json& pair : model.at("merges")) {
    if (pair.is_string()) {
      add_merge(pair.get<std::string>(), ++number, files);
    } else {
      files.merges.push_back({pair.at(0), pair.at(1), ++number});
    }
  }
  for (const json& token : root["added_tokens"]) add_token(file, token, token.at("id"), files);
  const json& processor = root["post_processor"];
  if (processor.is_null()) return files;
  for (const json& step : processor.value("processors", json::array({processor})))
    add_ids_around(file, step, files);
  return files;
} catch (const json::exception& error) {
  refuse(file,
         "not a tokenizer as `tokenizers` saves it: " + std::string(error.what()).substr(0, 200));
}

// Removes the first line from `text`, and returns it without its ending.
std::string_view take_line(std::string_view& text) {
  std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  if (line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

// What goes with vocab.json, in files that a folder need not have.
void add_side_files(const fs::path& folder, TokenizerFiles& files) {
  if (const auto end = files.vocabulary.find(kEndOfText); end != files.vocabulary.end()) {
    files.added.push_back({kEndOfText, end->second});
  }
  const fs::path list = folder / "added_tokens.json";
  const json listed = read_object_if_any(list);
  for (const auto& item : listed.items())
    add_token(list, {{"content", item.key()}}, item.value(), files);

  const fs::path file = folder / "tokenizer_config.json";
  json config = read_object_if_any(file);
  try {
    for (const auto& item : config["added_tokens_decoder"].items()) {
      add_token(file, item.value(), json::parse(item.key()), files);
    }
    files.adds_space = config["add_prefix_space"] == true;
    if (config["add_bos_token"] != true) return;
    const json first = config.value("bos_token", json(kEndOfText));
    const std::string text = first.is_object() ? first.at("content") : first;
    const auto token = std::ranges::find(files.added, text, &AddedToken::text);
    if (token == files.added.end()) refuse(file, "bos_token: no added token is " + show(text));
    files.ids_before = {token->id};
  } catch (const json::exception& error) {
    refuse(file, std::string(error.what()).substr(0, 200));
  }
}

TokenizerFiles read_two_files(const fs::path& folder) {
  TokenizerFiles files = {.vocabulary_file = folder / "vocab.json",
                          .merges_file = folder / "merges.txt"};
  add_vocabulary(read_object(files.vocabulary_file), files);
  const MappedFile merges(files.merges_file);
  std::string_view rest = merges.bytes();
  if (rest.starts_with("\ufeff")) rest.remove_prefix(3);
  for (int64_t number = 1; !rest.empty(); ++number) {
    const std::string_view line = take_line(rest);
    if (!line.empty() && (number != 1 || !line.starts_with("#version")))
      add_merge(line, number, files);
  }
  add_side_files(folder, files);
  return files;
}

}  // namespace

std::string TokenizerFiles::place_of(int64_t number) const {
  return (merges_file == vocabulary_file ? "merge " : "line ") + std::to_string(number);
}

bool has_tokenizer(const fs::path& folder) {
  return fs::exists(folder / "tokenizer.json") || fs::exists(folder / "vocab.json");
}

TokenizerFiles read_tokenizer_files(const fs::path& folder) {
  if (!has_tokenizer(folder))
    refuse(folder, "text needs a tokenizer.json, or a vocab.json: No such file");
  const fs::path file = folder / "tokenizer.json";
  return fs::exists(file) ? read_one_file(file) : read_two_files(folder);
}

}  // namespace tenon::gpt2
