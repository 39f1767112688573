#include "simcore/resources/machine_state.h"

namespace batchloop {

NodeSet MachineState::Offline() const {
  NodeSet offline = power_.not_computing();
  offline.Add(outages_.down());
  offline.Add(outages_.drained());
  return offline;
}

void MachineState::Describe(const NodeSet& all, SimulationState& state) const {
  state.down_nodes = outages_.down();
  state.drained_nodes = outages_.drained();
  state.gone_nodes = outages_.gone();
  power_.ForEachPart(
      all, [&state](const NodeSet& part, const NodeGroup& /*group*/, uint32_t power_state) {
        state.power_states.push_back({part, power_state});
      });
}

void MachineState::SetPowerState(const NodeSet& nodes, uint32_t state, double now, Engine& engine) {
  power_.Ask(nodes, state, now, engine);
  ++version_;
}

bool MachineState::Change(double now, Engine& engine, Outbox& outbox) {
  const uint64_t before = version_;
  for (; power_.NextDue() <= now; ++version_) {
    PowerChanged change = power_.FinishNext(now, engine);
    if (!change.nodes.empty()) outbox.Add(origin_ + now, std::move(change));
  }
  NodeSet was_out = outages_.down();
  const NodeSet was_drained = outages_.drained();
  if (!outages_.MoveTo(now)) return version_ != before;
  const auto tell = [&](NodeSet nodes, Availability availability) {
    if (!nodes.empty()) outbox.Add(origin_ + now, NodesChanged{std::move(nodes), availability});
  };
  tell(outages_.down().Without(was_out), Availability::kDown);
  tell(outages_.drained().Without(was_drained), Availability::kDrained);
  was_out.Add(was_drained);
  tell(was_out.Without(outages_.down()).Without(outages_.drained()), Availability::kUp);
  ++version_;
  return true;
}

}  // namespace batchloop
