#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>

namespace batchloop {

// Renews the temporary simulations of one connection from a thread of its own. Thread-safe.
class Leases {
 public:
  // Returns the seconds that a lease lasts, or nothing if the server has not answered.
  using Renew = std::function<std::optional<double>(const std::set<std::string>&)>;

  explicit Leases(Renew renew) : renew_(std::move(renew)) {}

  void Hold(const std::string& id);
  void Release(const std::string& id);

 private:
  void Run(const std::stop_token& stop);

  const Renew renew_;
  std::mutex mutex_;
  std::multiset<std::string> ids_;  // two objects can stand for one simulation
  std::jthread thread_;             // from the first Hold() on
};

}  // namespace batchloop
