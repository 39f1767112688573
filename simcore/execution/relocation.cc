#include "simcore/execution/relocation.h"

#include <utility>

#include "simcore/model/status.h"

namespace batchloop {

namespace {

// Restates the work of one placement for another of the same size, in which each node is a cohort.
class Translator {
 public:
  Translator(const Placement& before, const Machine& machine, const Allocation& held)
      : before_(before) {
    ForEachNode(before.team(TeamId::kAll).nodes,
                [this](uint32_t node) { positions_.emplace(node, positions_.size()); });
    std::vector<uint32_t> ids;
    ForEachNode(held.nodes, [&ids](uint32_t node) { ids.push_back(node); });
    NodeList added;
    ForEachNode(before.team(TeamId::kAdded).nodes, [&](uint32_t node) {
      const uint32_t id = ids[positions_.at(node)];
      added.Append(NodeRange{id, id + 1});
    });
    auto after = std::make_shared<Placement>(Place(machine, {}, held.nodes, NodeSet(added),
                                                   {.own_cores = before.own_cores,
                                                    .separate_ranks = true,
                                                    .ranks_per_node = before.ranks_per_node}));
    after->contention = before.contention;
    after->throttle = before.throttle;
    after->layout = held.links;
    after_ = std::move(after);
  }

  const std::shared_ptr<const Placement>& after() const { return after_; }
  const Cohort& InPlaceOf(uint32_t node) const { return after_->cohorts[positions_.at(node)]; }

  Cohort Translate(Cohort cohort) const {
    decltype(cohort.members) members;
    cohort.ForEachMember([&](ResourceId node) {
      members.push_back({Raw(InPlaceOf(Raw(node)).host), 1});
    });
    cohort.members = std::move(members);
    const Cohort& first = InPlaceOf(Raw(cohort.host));
    cohort.host = first.host;
    cohort.kind = first.kind;
    return cohort;
  }

  // Calls `visit(const Work&)` for each activity that takes the place of `kept`.
  template <typename Visitor>
  void Translate(const KeptWork& kept, Visitor visit) const {
    Work work = kept.work;
    std::vector<double> flops;
    std::vector<HostId> receivers;
    if (auto* round = std::get_if<RoundWork>(&work)) round->round = &kept.round;
    if (auto* traffic = std::get_if<TrafficWork>(&work)) {
      flops = FlopsOfEachNode(traffic->team, kept.flops);
      traffic->flops = flops;
    }
    if (auto* message = std::get_if<MessageWork>(&work)) {
      for (const HostId host : kept.receivers) receivers.push_back(InPlaceOf(Raw(host)).host);
      message->receivers = receivers;
    }
    std::visit(
        [&](auto& each) {
          if constexpr (requires { each.cohort; }) {
            before_.cohorts[each.cohort].ForEachMember([&](ResourceId node) {
              each.cohort = positions_.at(Raw(node));
              visit(work);
            });
          } else {
            visit(work);
          }
        },
        work);
  }

 private:
  std::vector<double> FlopsOfEachNode(TeamId id, const std::vector<double>& by_cohort) const {
    const Team& team = before_.team(id);
    std::vector<double> flops(by_cohort.empty() ? 0 : team.size());
    for (size_t i = 0; i < by_cohort.size(); ++i) {
      before_.cohorts[team.cohorts[i]].ForEachMember(
          [&](ResourceId node) { flops[Raw(InPlaceOf(Raw(node)).rank(id))] = by_cohort[i]; });
    }
    return flops;
  }

  const Placement& before_;
  std::shared_ptr<const Placement> after_;
  absl::flat_hash_map<uint32_t, uint32_t> positions_;  // of the old nodes, in their list
};

}  // namespace

KeptWork Keep(WorkHandle handle, const Work& work) {
  KeptWork kept{std::move(handle), work};
  if (auto* round = std::get_if<RoundWork>(&kept.work))
    kept.round = *std::exchange(round->round, nullptr);
  if (auto* traffic = std::get_if<TrafficWork>(&kept.work)) {
    kept.flops.assign(traffic->flops.begin(), traffic->flops.end());
    traffic->flops = {};
  }
  if (auto* message = std::get_if<MessageWork>(&kept.work)) {
    kept.receivers.assign(message->receivers.begin(), message->receivers.end());
    message->receivers = {};
  }
  return kept;
}

absl::StatusOr<std::shared_ptr<const Relocation>> Relocation::Make(const Program& program,
                                                                   const Allocation& held,
                                                                   const Machine& machine,
                                                                   Engine& engine) {
  const Translator translator(*program.nodes, machine, held);
  auto relocation = std::make_shared<Relocation>();
  relocation->nodes_ = translator.after();
  for (const Cohort& cohort : program.placement->cohorts) {
    relocation->cohorts_.push_back(translator.Translate(cohort));
    cohort.ForEachMember([&](ResourceId node) {
      relocation->keeps_hardware_ &= translator.InPlaceOf(Raw(node)).kind == cohort.kind;
    });
  }
  absl::Status status;
  for (const KeptWork& kept : program.engine_work) {
    std::vector<WorkHandle>& parts = relocation->work_[kept.handle.get()];
    translator.Translate(kept, [&](const Work& work) {
      absl::StatusOr<WorkHandle> part = engine.Prepare(translator.after(), work);
      status.Update(part.status());
      if (!part.ok()) return;
      relocation->origins_[part->get()] = {kept.handle.get(), parts.size()};
      parts.push_back(*std::move(part));
    });
  }
  RETURN_IF_ERROR(status);
  return relocation;
}

}  // namespace batchloop
