#pragma once

#include <deque>
#include <memory>
#include <span>
#include <string>

#include "simcore/environment/member.h"

namespace batchloop {

// Episodes of one scenario that step together.
class Environment {
 public:
  // The arrays of a v1.PlayResponse.
  struct Arrays {
    std::string& filled_slots;
    std::string& observations;
    std::string& masks;
    std::string& rewards;
    std::string& times;
  };

  // No member has an episode yet.
  static absl::StatusOr<std::unique_ptr<Environment>> Open(const EnvironmentOptions& options,
                                                           const LocalSimulation& model);
  explicit Environment(EnvironmentOptions options) : options_(std::move(options)) {}

  const EnvironmentOptions& options() const { return options_; }
  std::deque<Member>& members() { return members_; }

  absl::Status Act(std::span<const uint32_t> actions);
  // Returns false if it has paused.
  absl::StatusOr<bool> Continue(const Pause& pause);
  void Pack(const Arrays& arrays);

 private:
  EnvironmentOptions options_;
  std::deque<Member> members_;
  std::vector<float> rows_;  // scratch
};

}  // namespace batchloop
