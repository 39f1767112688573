#include "simcore/local/local_simulation.h"

#include <utility>

#include "simcore/batch/batch_system.h"
#include "simcore/batch/job_check.h"
#include "simcore/engine/fast/fast_engine.h"
#include "simcore/engine/simgrid/simgrid_engine.h"
#include "simcore/formats/scenario_reader.h"
#include "simcore/machine/flat_machine.h"
#include "simcore/machine/simgrid_machine.h"
#include "simcore/model/status.h"
#include "simcore/results/results.h"

namespace batchloop {

namespace {

class LocalSimulation final : public Simulation {
 public:
  LocalSimulation(std::shared_ptr<const Scenario> scenario, std::shared_ptr<const Machine> machine,
                  std::unique_ptr<Engine> engine, std::vector<std::string> warnings)
      : scenario_(std::move(scenario)),
        machine_(std::move(machine)),
        info_{machine_->info(),
              scenario_->workload.jobs.size(),
              OriginOf(scenario_->workload),
              scenario_->settings.subscriptions,
              scenario_->settings.allow_oversubscription,
              std::move(warnings)},
        batch_(scenario_, machine_, std::move(engine)) {}

  const SimulationInfo& info() const override { return info_; }

  absl::Status Step(std::span<const Decision> decisions, double until, StepReply& reply) override {
    return batch_.Step(decisions, until, reply);
  }

  absl::StatusOr<SimulationState> GetState() override { return batch_.GetState(); }

  absl::StatusOr<Summary> WriteResults(ResultSink& sink) override {
    return WriteAllResults({*scenario_, *machine_, batch_.history(), batch_.now()}, sink);
  }

 private:
  std::shared_ptr<const Scenario> scenario_;
  std::shared_ptr<const Machine> machine_;
  SimulationInfo info_;
  BatchSystem batch_;
};

absl::StatusOr<std::shared_ptr<const Machine>> MakeMachine(const Inputs& inputs) {
  const bool fast = inputs.scenario.engine == EngineKind::kFast;
  if (inputs.platform) {
    if (fast && !inputs.platform->first_trace.empty()) {
      return BadInput("{}: only the simgrid engine follows traces; use --engine simgrid",
                      inputs.platform->first_trace);
    }
    return LoadSimGridMachine(*inputs.platform);
  }
  if (fast) return MakeFlatMachine(inputs.flat_nodes);
  ASSIGN_OR_RETURN(PlatformSpec flat,
                   ReadPlatformText(kFlatMachineName, FlatMachineXml(inputs.flat_nodes)));
  flat.tcp_window_bytes = kNever;
  flat.pfs_read_links = {kFlatMachineReadLink};
  flat.pfs_write_links = {kFlatMachineWriteLink};
  return LoadSimGridMachine(flat);
}

absl::StatusOr<std::unique_ptr<Engine>> MakeEngine(const Scenario& scenario,
                                                   const std::shared_ptr<const Machine>& machine) {
  if (scenario.engine == EngineKind::kFast) return std::make_unique<FastEngine>(machine);
  return MakeSimGridEngine(machine, OriginOf(scenario.workload));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Simulation>> OpenSimulation(const ScenarioSpec& spec,
                                                           InputSource& source) {
  ASSIGN_OR_RETURN(Inputs inputs, ReadInputs(spec, source));
  ASSIGN_OR_RETURN(auto machine, MakeMachine(inputs));
  RETURN_IF_ERROR(CheckWorkload(inputs.scenario.workload, *machine));
  ASSIGN_OR_RETURN(auto engine, MakeEngine(inputs.scenario, machine));
  return std::make_unique<LocalSimulation>(
      std::make_shared<const Scenario>(std::move(inputs.scenario)), std::move(machine),
      std::move(engine), std::move(inputs.warnings));
}

}  // namespace batchloop
