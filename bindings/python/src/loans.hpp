// Memory that another library has lent through DLPack. Its owner knows nothing of Tenon's streams
// and graphs, and may reuse the memory as soon as it is back. So it goes back only when they have
// finished with it.
#pragma once

#include <memory>
#include <unordered_set>

#include "interrupts.hpp"
#include "streams.hpp"

namespace tenon::python {

class Loan : public std::enable_shared_from_this<Loan> {
 public:
  // Destroying it gives the memory back.
  using Receipt = std::unique_ptr<void, void (*)(void*)>;

  Loan(Receipt receipt, bool read_only) : receipt_(std::move(receipt)), read_only_(read_only) {}
  // Never blocks. Memory that is still in use is left to return_loans().
  ~Loan();

  bool read_only() const { return read_only_; }

  // Says that work on `stream` is about to use the memory.
  void use_on(const PyStream& stream);

 private:
  Receipt receipt_;
  bool read_only_;
  std::vector<Stream> users_;
};

// The loans that a graph uses.
class GraphLoans {
 public:
  GraphLoans() = default;
  GraphLoans(const GraphLoans&) = delete;
  GraphLoans& operator=(const GraphLoans&) = delete;
  ~GraphLoans() { stop(); }

  // Between these two it keeps each loan that is used on a capturing stream, as any stream may
  // join the capture.
  void collect();
  void stop();
  static bool any_collecting();

  void use_on(const PyStream& stream) const;

 private:
  friend class Loan;
  std::unordered_set<std::shared_ptr<Loan>> loans_;
};

// Gives back the memory whose work has finished since its last tensor died.
void return_loans();

template <class Wait>
void wait_and_return_loans(const Wait& wait) {
  wait_without_gil(wait);
  return_loans();
}

}  // namespace tenon::python
