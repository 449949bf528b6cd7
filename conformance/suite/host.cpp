#include "conformance/suite/host.hpp"

#include <sys/mman.h>
#include <tenon/core/runtime.h>
#include <unistd.h>

#include "conformance/suite/device.hpp"
#include "conformance/suite/invocation.hpp"
#include "loader/failure.hpp"

namespace tenon::conform {
namespace {

// Enough to overrun a plugin that copies `size` bytes into a struct of its own.
constexpr uint32_t kLaterFieldBytes = 512;
constexpr uint16_t kLaterMinors = 7;

// Plain data, because plugins also fail while a thread ends.
thread_local Answer* answer_in_progress = nullptr;

tenon_status keep_failure(tenon_status status, const char* message) {
  if (answer_in_progress != nullptr)
    answer_in_progress->message = message != nullptr ? message : "";
  return loader::fail(status, message);
}

void print_log(tenon_log_level level, const char* message) {
  if (level <= TENON_LOG_WARN && message != nullptr) std::fprintf(stderr, "log: %s\n", message);
}

const char* id_of(const tenon_device* handle) {
  return handle != nullptr ? reinterpret_cast<const Device*>(handle)->id.c_str() : "host memory";
}

}  // namespace

Skew& skew() {
  static Skew chosen = Skew::kNone;
  return chosen;
}

std::shared_ptr<void> skewed_copy(const void* original, uint32_t bytes) {
  std::shared_ptr<void> copy;
  if (skew() == Skew::kNone || skew() == Skew::kLonger) {
    copy.reset(std::calloc(1, bytes + kLaterFieldBytes), std::free);
  } else {
    const size_t page = getpagesize();
    auto* pages = static_cast<char*>(
        mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    if (pages == MAP_FAILED || mprotect(pages + page, page, PROT_NONE) != 0) throw std::bad_alloc();
    copy.reset(pages + page - bytes, [=](void*) { munmap(pages, 2 * page); });
  }
  std::memcpy(copy.get(), original, bytes);
  const uint32_t size = bytes + (skew() == Skew::kLonger ? kLaterFieldBytes : 0);
  std::memcpy(copy.get(), &size, sizeof(size));
  return copy;
}

const tenon_host* host_table() {
  static const auto* const kept = [] {
    tenon_host host = {TENON_SIZED(tenon_host),
                       .abi_major = TENON_ABI_MAJOR,
                       .abi_minor = TENON_ABI_MINOR,
                       .fail = keep_failure,
                       .log = print_log,
                       .device_id = id_of,
                       .scratch = Invocation::scratch,
                       .fault_word = Invocation::fault_word};
    if (skew() == Skew::kLonger) host.abi_minor += kLaterMinors;
    if (skew() == Skew::kShortHost) host.size = offsetof(tenon_host, scratch);
    return new std::shared_ptr<void>(skewed_copy(&host, host.size));
  }();
  return static_cast<const tenon_host*>(kept->get());
}

std::string Answer::text() const {
  const bool known = status >= TENON_OK && status <= TENON_FAILED;
  return absl::StrCat(known ? loader::status_name(status) : absl::StrCat("status ", status),
                      message.empty() || ok() ? "" : ": ", ok() ? "" : message);
}

Answer attempt(const char* what, const std::function<tenon_status()>& call) {
  step(what);
  Answer answer;
  Answer* outer = std::exchange(answer_in_progress, &answer);
  try {
    answer.status = call();
  } catch (const std::exception& error) {
    breach(what, "a status", std::string("an exception: ") + error.what());
  } catch (...) {
    breach(what, "a status", "an exception");
  }
  answer_in_progress = outer;
  if (answer.status > TENON_NOT_READY && route() == kCore) answer.message = tenon_last_error();
  return answer;
}

void expect_status(const std::string& what, tenon_status wanted, const Answer& answer) {
  if (answer.status != wanted) breach(what, loader::status_name(wanted), answer.text());
}

bool is_ready(const char* what, const std::function<tenon_status()>& query) {
  const Answer answer = attempt(what, query);
  if (!answer.ok() && answer.status != TENON_NOT_READY) {
    breach(what, "ok or not ready", answer.text());
  }
  return answer.ok();
}

}  // namespace tenon::conform
