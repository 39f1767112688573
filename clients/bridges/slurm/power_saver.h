#pragma once

#include <vector>

#include "clients/bridges/slurm/controller.h"
#include "clients/bridges/slurm/timed_calls.h"

namespace batchloop {

// Powers idle hosts down and up by the rules of slurm.conf. Slurm's own power saving runs programs
// in real time and waits for each slurmd to register, so the bridge stands in for it. It makes a
// host that is down heavier, so that Slurm takes it last, as it would.
class PowerSaver {
 public:
  // `hosts` are those of HostsOf. The agenda's actions add their decisions to `due`. A host that
  // has no sleep state takes `resume_seconds` to power up.
  PowerSaver(Controller& controller, const Machine& machine, const std::vector<NodeRange>& hosts,
             double resume_seconds, TimedCalls& agenda, std::vector<Decision>& due);

  // At the start of the run, once the jobs that run by then hold their nodes.
  void Begin(double now);

  // The nodes are in use, or out of service, until as many calls of LetGo.
  void Hold(const NodeSet& nodes);
  void LetGo(const NodeSet& nodes, double now);
  // Returns when all of them are up.
  absl::StatusOr<double> Wake(const NodeSet& nodes, double now, std::vector<Decision>& decisions);

 private:
  struct HostState {
    uint32_t holds = 0;
    double idle_since = 0;
    bool is_down = false;
    double settles_at = -kNever;  // when it has finished powering down or up
  };

  void PlanPowerDown(const std::vector<uint32_t>& hosts, double now);
  absl::Status PowerDown(const std::vector<uint32_t>& hosts, double now);
  // Tells Slurm and the simulation of the state that those hosts now have.
  absl::Status Announce(const std::vector<uint32_t>& hosts, std::vector<Decision>& decisions);
  const PowerProfile& ProfileOf(uint32_t host) const;

  Controller& controller_;
  const PowerRules& rules_;
  const Machine& machine_;
  const std::vector<NodeRange>& hosts_;
  double resume_seconds_;
  TimedCalls& agenda_;
  std::vector<Decision>& due_;
  std::vector<HostState> states_;  // empty without power saving
};

}  // namespace batchloop
