#include "loader/failure.hpp"

#include <pthread.h>

#include <array>
#include <cstdlib>
#include <cstring>

namespace tenon::loader {
namespace {

constexpr size_t kMaxMessageBytes = size_t{1} << 16;  // A compiler's log may be long.

// Neither has a destructor, so failing works in other thread-local destructors and during exit.
thread_local tenon_status unclaimed = TENON_OK;
pthread_key_t message_key() {
  static const pthread_key_t key = [] {
    pthread_key_t created{};
    pthread_key_create(&created, std::free);
    return created;
  }();
  return key;
}

}  // namespace

tenon_status fail(tenon_status status, const char* message) noexcept {
  void* previous = pthread_getspecific(message_key());  // `message` may point into it.
  pthread_setspecific(
      message_key(), strndup(message != nullptr ? message : status_name(status), kMaxMessageBytes));
  std::free(previous);
  unclaimed = status;
  return status;
}

const char* last_error() noexcept {
  const void* message = pthread_getspecific(message_key());
  return message != nullptr ? static_cast<const char*>(message) : "";
}

const char* status_name(tenon_status status) noexcept {
  static constexpr std::array kNames = {
      "ok",          "not ready",      "declined",      "invalid argument", "invalid state",
      "not found",   "already exists", "out of memory", "unsupported",      "kernel fault",
      "device lost", "failed",         "interrupted"};
  return static_cast<size_t>(status) < kNames.size() ? kNames[status] : "unknown status";
}

void forget_cause() noexcept { unclaimed = TENON_OK; }

std::string take_cause(tenon_status status) {
  const bool given = unclaimed == status;
  unclaimed = TENON_OK;
  return given ? last_error() : std::string(status_name(status)) + ", with no cause given";
}

tenon_status as_failure(tenon_status status) noexcept {
  return status > TENON_DECLINED && status <= TENON_INTERRUPTED ? status : TENON_FAILED;
}

void throw_failure(tenon_status status, std::string_view what) {
  throw Error(as_failure(status), std::string(what) + ": " + take_cause(status));
}

}  // namespace tenon::loader
