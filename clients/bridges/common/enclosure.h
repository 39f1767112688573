#pragma once

#include <functional>
#include <memory>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "clients/bridges/common/child.h"

namespace batchloop {

// A private folder, and the programs that work in it. The folder is removed and the programs are
// ended when this object is destroyed or this process dies. Every wait fails if a program has ended
// or the watchdog's time is up, and then quotes the logs.
class Enclosure {
 public:
  struct Options {
    std::string main_log;  // The name of the scheduler's own log.
    std::string keep_log;  // Where to copy the main log at the end; empty for nowhere.
    double watchdog_seconds = 0;
    bool for_nobody = false;  // If true and we are root, the folder is handed to kNobody.
    std::function<absl::Status()> check_interrupt;
    std::vector<std::string> log_noise;  // Errors quote no line that contains one of these.
  };

  static absl::StatusOr<std::unique_ptr<Enclosure>> Open(Options options);

  Enclosure(Options options, std::string folder)
      : options_(std::move(options)), folder_(std::move(folder)) {}
  Enclosure(const Enclosure&) = delete;
  Enclosure& operator=(const Enclosure&) = delete;
  ~Enclosure();

  const std::string& folder() const { return folder_; }
  std::string PathOf(const std::string& name) const { return folder_ + "/" + name; }
  absl::Status Write(const std::string& name, std::string_view text) const;
  std::string LogOf(const std::string& name) const;

  // Starts a program that must keep running for as long as this object lives.
  absl::StatusOr<Child*> Launch(const Command& command);
  // Runs a program to its end, and fails unless its exit status is 0.
  absl::Status Run(const Command& command);

  // Sends one line of JSON, and waits for one.
  absl::StatusOr<nlohmann::json> Ask(Child& child, const nlohmann::json& request);
  // The same for a child that reads another form of line.
  absl::StatusOr<nlohmann::json> AskInOwnWords(Child& child, std::string request);
  // The same for one that also answers in another form.
  absl::StatusOr<std::string> AskForLine(Child& child, std::string request);
  absl::Status AwaitFile(Child& maker, const std::string& name);

 private:
  // Calls `done` until it returns true. This does not sleep, so `done` must wait a short while.
  absl::Status Await(const Child& child, absl::FunctionRef<bool()> done);
  absl::Status Failure(const Child& child, const std::string& problem) const;
  std::string EndOfLog(const std::string& name) const;

  Options options_;
  std::string folder_;
  std::unique_ptr<Child> janitor_;
  std::vector<std::unique_ptr<Child>> children_;
};

}  // namespace batchloop
