#include "tokenizer.hpp"

#include <algorithm>
#include <functional>
#include <nlohmann/json.hpp>
#include <queue>
#include <utility>

#include "config.hpp"
#include "files.hpp"
#include "words.hpp"

namespace tenon::gpt2 {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSpace = " \t\n\v\f\r";

int64_t pair_key(int64_t left, int64_t right) { return left * kMaxSize + right; }

// The files spell each byte as one visible character, in UTF-8. A byte that is visible in Latin-1
// stands for itself, and the others take the code points from 256 up.
std::array<std::string, 256> byte_spellings() {
  std::array<std::string, 256> spellings;
  int spare = 256;
  for (int byte = 0; byte < 256; ++byte) {
    const bool visible = (byte > 0x20 && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
    const int point = visible ? byte : spare++;
    if (point < 0x80) {
      spellings[byte] = {static_cast<char>(point)};
    } else {
      spellings[byte] = {static_cast<char>(0xc0 | point >> 6),
                         static_cast<char>(0x80 | (point & 0x3f))};
    }
  }
  return spellings;
}

}  // namespace

Tokenizer::Tokenizer(const fs::path& folder) {
  const TokenizerFiles files = read_tokenizer_files(folder);
  added_ = files.added;
  adds_space_ = files.adds_space;
  ids_before_ = files.ids_before;
  ids_after_ = files.ids_after;
  std::ranges::stable_sort(added_, std::greater(),
                           [](const AddedToken& token) { return token.text.size(); });
  index_vocabulary(files);
  index_merges(files);
}

void Tokenizer::index_vocabulary(const TokenizerFiles& files) {
  const fs::path& file = files.vocabulary_file;
  const auto spellings = byte_spellings();
  std::unordered_map<std::string_view, char> byte_of;
  for (int byte = 0; byte < 256; ++byte) byte_of[spellings[byte]] = static_cast<char>(byte);

  // An added token is written as it is, and may be in the vocabulary too.
  std::unordered_map<int64_t, std::string> added;
  for (const AddedToken& token : added_) added[token.id] = token.text;
  for (const auto& [token, id] : files.vocabulary) {
    if (added.contains(id)) continue;
    std::string bytes;
    for (std::string_view rest = token; !rest.empty();) {
      const auto found = byte_of.find(rest.substr(0, (rest[0] & 0x80) != 0 ? 2 : 1));
      if (found == byte_of.end()) {
        refuse(file, "token " + show(token) + " has a character that stands for no byte");
      }
      bytes += found->second;
      rest.remove_prefix(found->first.size());
    }
    if (!bytes_.emplace(id, std::move(bytes)).second) {
      refuse(file, "two tokens have the id " + std::to_string(id));
    }
  }
  bytes_.merge(added);
  for (int byte = 0; byte < 256; ++byte) {
    const auto found = files.vocabulary.find(spellings[byte]);
    if (found == files.vocabulary.end())
      refuse(file, "no token stands for byte " + std::to_string(byte));
    byte_tokens_[byte] = found->second;
  }
}

void Tokenizer::index_merges(const TokenizerFiles& files) {
  for (const TokenizerFiles::Merge& merge : files.merges) {
    const auto id_of = [&](const std::string& token) {
      const auto found = files.vocabulary.find(token);
      if (found != files.vocabulary.end()) return found->second;
      refuse(files.merges_file, files.place_of(merge.number) + ": " + show(token) + " is not in " +
                                    files.vocabulary_file.filename().string());
    };
    const int64_t key = pair_key(id_of(merge.left), id_of(merge.right));
    merges_[key] = {.rank = merge.number, .result = id_of(merge.left + merge.right)};
  }
}

std::vector<int64_t> Tokenizer::encode(std::string_view text) const {
  require_utf8(text);
  std::vector<int64_t> ids = ids_before_;
  for (size_t at = 0; at < text.size();) {
    const auto token = std::ranges::find_if(
        added_, [&](const AddedToken& added) { return text.substr(at).starts_with(added.text); });
    if (token == added_.end()) {
      ++at;
      continue;
    }
    const std::string_view before = text.substr(0, at);
    encode_plain(
        before.substr(0, token->takes_space_before ? before.find_last_not_of(kSpace) + 1 : at),
        ids);
    ids.push_back(token->id);
    text.remove_prefix(std::exchange(at, 0) + token->text.size());
    if (token->takes_space_after)
      text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  }
  encode_plain(text, ids);
  ids.insert(ids.end(), ids_after_.begin(), ids_after_.end());
  return ids;
}

void Tokenizer::encode_plain(std::string_view text, std::vector<int64_t>& ids) const {
  if (text.empty()) return;
  const std::string spaced = (adds_space_ && !text.starts_with(' ') ? " " : "") + std::string(text);
  for (const std::string_view word : split_words(spaced)) encode_word(word, ids);
}

// A linked list of tokens and a heap of possible merges keep a long word from taking square time.
void Tokenizer::encode_word(std::string_view word, std::vector<int64_t>& ids) const {
  constexpr int64_t kNone = -1;
  struct Piece {
    int64_t id;  // kNone once merged into the piece before.
    int64_t previous;
    int64_t next;
  };
  const auto count = std::ssize(word);
  std::vector<Piece> pieces(count);
  for (int64_t i = 0; i < count; ++i) {
    pieces[i] = {byte_tokens_[static_cast<unsigned char>(word[i])], i - 1,
                 i + 1 < count ? i + 1 : kNone};
  }

  const auto merge_at = [&](int64_t i) -> const Merge* {
    if (i == kNone || pieces[i].id == kNone || pieces[i].next == kNone) return nullptr;
    const auto found = merges_.find(pair_key(pieces[i].id, pieces[pieces[i].next].id));
    return found != merges_.end() ? &found->second : nullptr;
  };
  using Candidate = std::pair<int64_t, int64_t>;  // A rank, and where the pair starts.
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
  const auto offer = [&](int64_t i) {
    if (const Merge* merge = merge_at(i)) candidates.emplace(merge->rank, i);
  };

  for (int64_t i = 0; i < count; ++i) offer(i);
  while (!candidates.empty()) {
    const auto [rank, i] = candidates.top();
    candidates.pop();
    const Merge* merge = merge_at(i);
    if (merge == nullptr || merge->rank != rank) continue;  // One of the pair has merged since.
    Piece& left = pieces[i];
    Piece& right = pieces[left.next];
    left.id = merge->result;
    left.next = right.next;
    right.id = kNone;
    if (left.next != kNone) pieces[left.next].previous = i;
    offer(left.previous);
    offer(i);
  }
  for (const Piece& piece : pieces) {
    if (piece.id != kNone) ids.push_back(piece.id);
  }
}

std::string Tokenizer::decode(std::span<const int64_t> ids) const {
  std::string text;
  for (const int64_t id : ids) {
    if (const auto found = bytes_.find(id); found != bytes_.end()) text += found->second;
  }
  return text;
}

}  // namespace tenon::gpt2
