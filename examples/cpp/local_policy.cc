// Simulates in this process, without a server, under a policy of its own.
// usage: local_policy WORKLOAD [PLATFORM]

#include <cstdio>

#include "simcore/local/local_simulation.h"
#include "simcore/model/status.h"
#include "simcore/policy/drive.h"
#include "simcore/scheduling/policy.h"

namespace {

// Starts every waiting job that fits.
class FirstFit final : public batchloop::Policy {
  void Schedule(const batchloop::StepReply& /*reply*/, batchloop::ClusterView& view) override {
    for (const batchloop::JobIndex job : view.queue().First(100)) StartIfItFits(job, view);
  }
};

absl::Status Simulate(const std::string& workload, const std::string& platform) {
  batchloop::ScenarioSpec spec;
  spec.workload = workload;
  spec.platform = platform;  // Without one, the machine is flat, and of the workload's own size.
  batchloop::DiskSource files;
  ASSIGN_OR_RETURN(const auto simulation, batchloop::OpenSimulation(spec, files));
  FirstFit policy;
  RETURN_IF_ERROR(Drive(*simulation, policy));
  ASSIGN_OR_RETURN(const batchloop::SimulationState end, simulation->GetState());
  fmt::print("{} jobs have completed by time {}\n", end.counts.completed, end.time);
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status = argc == 2 || argc == 3
                                  ? Simulate(argv[1], argc == 3 ? argv[2] : "")
                                  : absl::InvalidArgumentError("expected WORKLOAD [PLATFORM]");
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.ToString().c_str());
  return status.ok() ? 0 : 1;
}
