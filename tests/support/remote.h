#pragma once

#include "clients/cpp/client.h"
#include "tests/support/matchers.h"
#include "tests/support/process.h"
#include "tests/support/scenarios.h"

namespace batchloop {

// SimGrid allows a process one platform. The workers of a server can each have another.
class AnyPlatform {
 public:
  absl::StatusOr<std::unique_ptr<RemoteSimulation>> TryOpen(const TestScenario& scenario) const {
    return client_.Create(scenario.spec, scenario.files);
  }
  std::unique_ptr<Simulation> Open(const TestScenario& scenario) const {
    return Must(TryOpen(scenario));
  }
  Results Simulate(const TestScenario& scenario, const std::string& policy = "fcfs") const {
    return RunPolicy(*Open(scenario), policy);
  }

 private:
  ServerProcess server_;
  Client client_ = Must(Client::Connect(server_.address()));
};

inline TestScenario OnPlatform(const std::string& platform, const std::string& workload,
                               EngineKind engine = EngineKind::kFast) {
  return {{.platform = "platform", .workload = "workload", .engine = engine},
          {{"platform", platform}, {"workload", workload}}};
}

}  // namespace batchloop
