// llama-generate MODEL THREADS COUNT ID...: the peer of row C3. llama_cpp.py compiles it.
// It continues the ids greedily in f32, twice, and prints the second time's steps per second after
// the first token, and then its tokens.
#include <llama.h>

#include <algorithm>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <vector>

#include "stopwatch.hpp"

namespace {

llama_context* load(const char* file, int threads) {
  llama_log_set(
      [](ggml_log_level level, const char* text, void*) {
        if (level == GGML_LOG_LEVEL_ERROR) std::fputs(text, stderr);
      },
      nullptr);
  llama_backend_init();
  llama_model_params placing = llama_model_default_params();
  placing.n_gpu_layers = 0;
  llama_model* model = llama_model_load_from_file(file, placing);
  llama_context_params options = llama_context_default_params();
  options.n_threads = options.n_threads_batch = threads;
  options.type_k = options.type_v = GGML_TYPE_F32;
  llama_context* context = model != nullptr ? llama_init_from_model(model, options) : nullptr;
  if (context == nullptr) throw std::runtime_error("llama.cpp cannot load the model");
  return context;
}

llama_token next_after(llama_context* context, std::vector<llama_token> ids) {
  if (llama_decode(context, llama_batch_get_one(ids.data(), static_cast<int>(ids.size()))) != 0)
    throw std::runtime_error("llama_decode failed");
  const float* scores = llama_get_logits_ith(context, -1);
  const int words = llama_vocab_n_tokens(llama_model_get_vocab(llama_get_model(context)));
  return static_cast<llama_token>(std::max_element(scores, scores + words) - scores);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 5) throw std::invalid_argument("expected MODEL THREADS COUNT ID...");
  llama_context* context = load(argv[1], std::stoi(argv[2]));
  std::vector<llama_token> prompt, made;
  for (int i = 4; i < argc; ++i) prompt.push_back(std::stoi(argv[i]));
  double seconds = 0;
  for (int turn = 0; turn < 2; ++turn) {
    llama_memory_clear(llama_get_memory(context), true);
    made = {next_after(context, prompt)};
    seconds = tenon::bench::seconds_each(
        std::stoi(argv[3]) - 1, [&] { made.push_back(next_after(context, {made.back()})); });
  }
  std::printf("%g", 1 / seconds);
  for (const llama_token id : made) std::printf(" %d", id);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
