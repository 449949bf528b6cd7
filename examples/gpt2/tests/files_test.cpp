// The readers of a model folder, and the tokenizer.
#include <sys/stat.h>

#include <random>

#include "config.hpp"
#include "safetensors.hpp"
#include "support.hpp"
#include "tokenizer.hpp"
#include "words.hpp"

namespace tenon::gpt2 {
namespace {

using nlohmann::json;
using ::testing::ElementsAre;
using Cases = std::vector<std::pair<std::string, std::string>>;  // An input, and its refusal.

class Gpt2Files : public ::testing::Test {
 protected:
  Safetensors open(const std::string& bytes) const {
    write_file(weights_, bytes);
    return Safetensors(weights_);
  }

  // A file with eight bytes of data, and one tensor.
  static std::string with_entry(const std::string& shape, const std::string& offsets,
                                const std::string& dtype = "F32") {
    return safetensors_bytes(R"({"__metadata__":{"a":"[{"},"x":{"dtype":")" + dtype +
                                 R"(","shape":)" + shape + R"(,"data_offsets":)" + offsets + "}}",
                             "12345678");
  }

  TinyModel model_;
  std::filesystem::path weights_ = model_.folder() / "model.safetensors";
};

TEST_F(Gpt2Files, ATensorIsGivenOnlyWithTheShapeAndKindAskedFor) {
  {
    const Safetensors file = open(with_entry("[2,2]", "[0,8]", "BF16"));
    EXPECT_EQ(file.floats("x", {2, 2}).dtype, TENON_BF16);
    EXPECT_EQ(file.floats("x", {2, 2}).bytes, "12345678");
    EXPECT_THAT([&] { file.floats("x", {4}); }, Refuses("expected shape [4], got [2,2]"));
    EXPECT_THAT([&] { file.floats("y", {4}); }, Refuses("\"y\" is missing"));
  }
  for (const std::string dtype : {"I8", "F8_E4M3"}) {
    const Safetensors file = open(with_entry("[8]", "[0,8]", dtype));
    EXPECT_THAT([&] { file.floats("x", {8}); }, Refuses("got \"" + dtype));
  }
}

TEST_F(Gpt2Files, DamagedWeightsAreRefusedWithTheCause) {
  const std::string entry = R"({"dtype":"U8","shape":[2],"data_offsets":[0,2]})";
  const std::string twins = "{\"x\":" + entry + ",\"y\":" + entry + "}";
  for (const auto& damage : Cases{
           {"<html>Not found</html>", "is not safetensors"},
           {std::string(16, '\xff'), "a header of 18446744073709551615 bytes"},
           {safetensors_bytes("{\"x\":", ""), "not valid JSON"},
           {safetensors_bytes("[]", ""), "expected a JSON object"},
           {safetensors_bytes(std::string(100000, '['), ""), "nests deeper than 32"},
           {safetensors_bytes(std::string(kMaxJsonBytes + 1, ' '), ""), "bytes of JSON"},
           {safetensors_bytes(R"({"x":3})", ""), "expected a dtype, a shape"},
           {safetensors_bytes(twins, "12"), "share data"},
           {with_entry("[2]", "[0]"), "two data_offsets"},
           {with_entry("[2]", "[8,0]"), "end: expected an integer from 8"},
           {with_entry("[2]", "[0,18446744073709551615]"), "end: expected an integer"},
           {with_entry("[3]", "[0,12]"), "cut short"},
           {with_entry("[3]", "[0,8]"), "expected 12 bytes for F32[3], got 8"},
           {with_entry("[-2]", "[0,8]"), "shape: expected an integer"},
           {with_entry("[2.5]", "[0,8]"), "got 2.5"},
           {with_entry("[4611686018427387906]", "[0,8]"), "overflows"},
           {with_entry("[1]", "[4,8]"), "no tensor holds data byte 0"},
           {with_entry("[1]", "[0,4]"), "no tensor holds data byte 4"},
       }) {
    EXPECT_THAT([&] { open(damage.first); }, Refuses(damage.second));
  }
}

TEST_F(Gpt2Files, WeightsCutAtAnyByteAreRefused) {
  const std::string whole = with_entry("[2]", "[0,8]");
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_THAT([&] { open(whole.substr(0, size)); }, Refuses("cut short")) << size;
  }
}

TEST_F(Gpt2Files, WhatIsNoFileIsRefusedWithoutWaiting) {
  const auto pipe = model_.folder() / "pipe";
  EXPECT_THAT([&] { read_config(pipe); }, Refuses("pipe: No such file"));
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  EXPECT_THAT([&] { read_config(pipe); }, Refuses("expected a regular file"));
  EXPECT_THAT([&] { read_config(model_.folder()); }, Refuses("expected a regular file"));
}

TEST_F(Gpt2Files, AConfigThatCannotBeComputedIsRefusedByKey) {
  for (const auto& [change, cause] : Cases{
           {R"({"n_layer":null})", "n_layer: expected an integer from 1 to 16777216, got null"},
           {R"({"n_head":0})", "n_head: expected an integer"},
           {R"({"n_head":5})", "expected a multiple of n_head (5), got 36"},
           {R"({"vocab_size":"many"})", "got \"many\""},
           {R"({"n_inner":1e30})", "n_inner: expected an integer"},
           {R"({"layer_norm_epsilon":-1})", "expected a positive number"},
           {R"({"model_type":"llama"})", R"(expected "gpt2", got "llama")"},
           {R"({"activation_function":"relu"})", "activation_function"},
           {R"({"tie_word_embeddings":false})", "tie_word_embeddings"},
       }) {
    model_.write_config(json::parse(change));
    EXPECT_THAT([&] { read_config(model_.folder() / "config.json"); }, Refuses(cause));
  }
}

TEST_F(Gpt2Files, ADamagedTokenizerIsRefusedWithTheCause) {
  const auto expect_refusals = [&](const char* file, const Cases& cases) {
    for (const auto& [text, cause] : cases) {
      write_file(model_.folder() / file, text);
      EXPECT_THAT([&] { Tokenizer(model_.folder()); }, Refuses(cause));
    }
  };
  expect_refusals("merges.txt", {{"a b\nab\n", "line 2: expected two tokens"},
                                 {"a zz\n", "line 1: \"zz\" is not in vocab.json"},
                                 {"c a\n", "\"ca\" is not in vocab.json"}});
  expect_refusals("vocab.json", {{R"({"a":0})", "no token stands for byte 0"},
                                 {R"({"a":0,"b":0})", "two tokens have the id 0"},
                                 {R"({"a":-1})", "token \"a\": expected an integer"},
                                 {R"({"a b":0})", "stands for no byte"}});
}

TEST(Gpt2Words, ASpaceJoinsTheWordAfterIt) {
  EXPECT_THAT(split_words("We've  12 oaks!?\n\nOK "),
              ElementsAre("We", "'ve", " ", " 12", " oaks", "!?", "\n", "\n", "OK", " "));
}

TEST(Gpt2Words, LettersAndDigitsAreThoseOfUnicode16) {
  EXPECT_THAT(split_words("a\U00031350\U000105C01\U0001E5F1!"),
              ElementsAre("a\U00031350\U000105C0", "1\U0001E5F1", "!"));
}

TEST_F(Gpt2Files, MergesGoByRankAndThenFromTheLeft) {
  const Tokenizer tokenizer(model_.folder());
  EXPECT_THAT(tokenizer.encode("abc"), ElementsAre(257));
  EXPECT_THAT(tokenizer.encode("aab"), ElementsAre('a', 256));
  EXPECT_THAT(tokenizer.encode("aaa bc"), ElementsAre(258, 'a', ' ', 259));
  EXPECT_THAT(tokenizer.encode("a<|endoftext|>b"), ElementsAre('a', 260, 'b'));
  EXPECT_EQ(tokenizer.encode(std::string(100000, 'a')), Ids(50000, 258));
}

TEST_F(Gpt2Files, OneTokenizerFileStandsForAllTheOthers) {
  json saved = json::parse(R"({
    "added_tokens": [{"id": 260, "content": "<|endoftext|>"},
                     {"id": 261, "content": "<a b>", "lstrip": true, "rstrip": true}],
    "normalizer": null,
    "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false, "use_regex": true},
    "post_processor": {"type": "ByteLevel", "add_prefix_space": true},
    "model": {"type": "BPE", "merges": [["a", "b"], "ab c"]}})");
  saved["model"]["vocab"] = read_object(model_.folder() / "vocab.json");
  std::filesystem::remove(model_.folder() / "vocab.json");
  const auto with = [&](const char* changes) {
    json changed = saved;
    changed.merge_patch(json::parse(changes));
    write_file(model_.folder() / "tokenizer.json", changed.dump());
    return Tokenizer(model_.folder());
  };
  EXPECT_THAT(with("{}").encode("abc  <a b> aa<|endoftext|>"),
              ElementsAre(257, 261, 'a', 'a', 260));
  EXPECT_EQ(with("{}").decode(Ids{257, 261}), "abc<a b>");
  EXPECT_THAT(with(R"({"pre_tokenizer": {"add_prefix_space": true}, "post_processor": {
                       "type": "TemplateProcessing", "special_tokens": {"s": {"ids": [260]}},
                       "single": [{"SpecialToken": {"id": "s"}}, {"Sequence": {}}]}})")
                  .encode("ab"),
              ElementsAre(260, ' ', 256));
  for (const auto& damage :
       Cases{{R"({"normalizer": {"type": "NFC"}})", "normalizer: expected null"},
             {R"({"model": {"type": "WordPiece"}})", "model.type"},
             {R"({"pre_tokenizer": {"type": "Split"}})", "pre_tokenizer.type"},
             {R"({"model": {"merges": ["a b", "c a"]}})", "merge 2: \"ca\""},
             {R"({"model": {"merges": [3]}})", "tokenizer.json: not a tokenizer"}}) {
    EXPECT_THAT([&] { with(damage.first.c_str()); }, Refuses(damage.second));
  }
}

TEST_F(Gpt2Files, TokensAddedBesideAVocabularyAreNeverSplit) {
  write_file(model_.folder() / "merges.txt", "\ufeff#version: 0.2\r\na b\r\n");
  write_file(model_.folder() / "added_tokens.json", R"({"[PAD]": 261})");
  write_file(model_.folder() / "tokenizer_config.json",
             R"({"add_bos_token": true, "added_tokens_decoder": {"262": {"content": "[PAD]!"}}})");
  EXPECT_THAT(Tokenizer(model_.folder()).encode("ab[PAD][PAD]!"), ElementsAre(260, 256, 261, 262));
}

TEST_F(Gpt2Files, DecodingUndoesEncoding) {
  const Tokenizer tokenizer(model_.folder());
  const std::vector<std::string> pieces = {
      "a", "b",  "c",      " ",      "\n",     "'s",         std::string(1, '\0'),
      "7", "<|", "\u00a0", "\u00ad", "\u65e5", "\U0001f600", "<|endoftext|>"};
  std::mt19937 random(2);
  for (int round = 0; round < 200; ++round) {
    std::string text;
    for (int i = 0; i < round % 20; ++i) text += pieces[random() % pieces.size()];
    EXPECT_EQ(tokenizer.decode(tokenizer.encode(text)), text);
  }
}

TEST_F(Gpt2Files, TextThatIsNotUtf8IsRefusedAtItsByte) {
  const Tokenizer tokenizer(model_.folder());
  for (const std::string bad : {"\xff", "\xc3", "\xc0\x80", "\xed\xa0\x80", "\xf4\x90\x80\x80"}) {
    EXPECT_THAT([&] { tokenizer.encode("<|endoftext|>x " + bad); }, Refuses("at byte 15"));
  }
}

}  // namespace
}  // namespace tenon::gpt2
