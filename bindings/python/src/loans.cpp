#include "loans.hpp"

#include <algorithm>
#include <deque>

namespace tenon::python {
namespace {

// A loan whose tensors have died.
struct DueLoan {
  Loan::Receipt receipt;
  std::vector<Stream> users;
  std::vector<Event> ends;  // Of the work of those that have left `users`.

  bool idle() noexcept {
    try {
      std::erase_if(users, [&](const Stream& user) {
        if (user.capturing()) return false;
        if (!user.done()) ends.emplace_back(user.device()).record(user);
        return true;
      });
      std::erase_if(ends, [](const Event& end) { return end.done(); });
      return users.empty() && ends.empty();
    } catch (const Error& error) {
      // Nothing runs on a lost device, or in a forked child. Anything else may pass.
      return error.status() == TENON_DEVICE_LOST || error.status() == TENON_INVALID_STATE;
    } catch (const std::exception&) {
      return false;
    }
  }
};

// Never destroyed: what is still in use at exit stays lent.
std::deque<DueLoan>& due_loans() {
  static auto& loans = *new std::deque<DueLoan>;
  return loans;
}

std::vector<GraphLoans*>& collectors() {
  static auto& graphs = *new std::vector<GraphLoans*>;
  return graphs;
}

// Looks at the oldest few. An owner's deleter may run any Python, which may come back here.
void return_oldest(size_t count) {
  const nb::error_scope unwinding;
  for (auto& due = due_loans(); count > 0 && !due.empty(); --count) {
    DueLoan loan = std::move(due.front());
    due.pop_front();
    if (!loan.idle()) due.push_back(std::move(loan));
  }
}

}  // namespace

Loan::~Loan() {
  due_loans().push_front({std::move(receipt_), std::move(users_), {}});
  return_oldest(3);  // More than were added, so that a loop which never waits stays bounded.
}

void Loan::use_on(const PyStream& stream) {
  if (GraphLoans::any_collecting() && stream.get().capturing()) {
    for (GraphLoans* graph : collectors()) graph->loans_.insert(shared_from_this());
    return;
  }
  // The host's work ends with the call. On a framework's own stream, its own rules hold.
  if (stream.on_host() || stream.wrapped()) return;
  if (std::ranges::find(users_, stream.get()) == users_.end()) users_.push_back(stream.get());
}

void GraphLoans::collect() { collectors().push_back(this); }

void GraphLoans::stop() { std::erase(collectors(), this); }

bool GraphLoans::any_collecting() { return !collectors().empty(); }

void GraphLoans::use_on(const PyStream& stream) const {
  for (const auto& loan : loans_) loan->use_on(stream);
}

void return_loans() { return_oldest(due_loans().size()); }

}  // namespace tenon::python
