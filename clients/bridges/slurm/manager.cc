#include "clients/bridges/slurm/manager.h"

#include "clients/bridges/common/hosts.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

using Json = nlohmann::json;

bool HasDependencies(const Job& job) {
  return !job.request.dependencies.empty() ||
         FindOrNull(job.request.attributes, "dependency") != nullptr;
}

// The higher it is, the more likely a job that is stuck waits only because of another, and will
// start once that is gone. A heterogeneous job whose parts never fit together holds up all others.
int InnocenceOf(const SlurmJob& job, const std::string& reason) {
  if (reason == "Dependency") return 3;
  if (job.name.is_part()) return 0;
  if (reason == "Priority") return 2;
  return reason == "Resources" || reason == "ReqNodeNotAvail" ? 1 : 0;
}

}  // namespace

SlurmManager::SlurmManager(Controller& controller, const BridgeContext& context,
                           double resume_seconds)
    : controller_(controller),
      context_(context),
      hosts_(HostsOf(context.machine)),
      power_(controller, context.machine, hosts_, resume_seconds, agenda_, due_),
      keeps_book_(std::ranges::any_of(context.jobs, HasDependencies)) {}

absl::Status SlurmManager::Release(const ManagedJob& managed, std::vector<Decision>& decisions) {
  return BeginIfReady(managed.index, decisions);
}

absl::Status SlurmManager::Settle(std::vector<Decision>& decisions) {
  if (!std::exchange(has_begun_, true)) {
    RETURN_IF_ERROR(AwaitAdopted());
    RETURN_IF_ERROR(reservations_.MakeAll());
    power_.Begin(now_);
  }
  RETURN_IF_ERROR(Flush());
  for (const JobIndex job : std::exchange(refused_, {})) decisions.emplace_back(RejectJob{job});
  for (const SlurmResizer::Stop& stop : std::exchange(stops_, {})) {
    ASSIGN_OR_RETURN(const bool may_have_changed, resizer_.Decide(stop, now_, offline_));
    if (may_have_changed)
      RETURN_IF_ERROR(Reconcile(decisions, stop.requested > 0 ? &stop.job : nullptr));
  }
  return absl::OkStatus();
}

absl::Status SlurmManager::End(const JobEnded& ended) {
  RETURN_IF_ERROR(Flush());
  RETURN_IF_ERROR(EndStandIn(ended.job));
  std::erase(refused_, ended.job);
  const bool succeeded = ended.outcome == JobOutcome::kCompleted;
  SlurmJob* job = jobs_.FindOrNull(ended.job);
  if (const auto id = ids_.extract(ended.job)) {
    book_.NoteEnd(id.mapped(), job != nullptr ? job->name.Text() : "",
                  job != nullptr ? job->name.TextOfWhole() : "", succeeded);
  }
  if (job == nullptr) return absl::OkStatus();
  const bool cancelled = ended.outcome == JobOutcome::kKilled ||
                         ended.outcome == JobOutcome::kRejected || job->nodes.empty();
  return Withdraw(*job, cancelled, succeeded);
}

absl::Status SlurmManager::ChangeNodes(const NodesChanged& change) {
  constexpr const char* kStates[] = {"resume", "drain", "down"};
  Json request = {{"call", "nodes"}, {"state", "resume"}};
  // A node that is to be drained no more, or down no more, must be resumed first.
  if (const NodeSet offline = offline_.Intersection(change.nodes);
      !offline.empty() && change.availability != Availability::kDown) {
    request["nodes"] = NamesOf(offline);
    RETURN_IF_ERROR(controller_.Demand(request));
    offline_.Remove(offline);
    power_.LetGo(offline, now_);
  }
  if (change.availability == Availability::kUp) return absl::OkStatus();
  power_.Hold(change.nodes.Without(offline_));
  offline_.Add(change.nodes);
  unseen_changes_ = true;
  request.update({{"state", kStates[Raw(change.availability)]}, {"nodes", NamesOf(change.nodes)}});
  return controller_.Demand(request);
}

// Slurm does the same by itself, once it has heard of the nodes. But what stands for a job that
// was running before the run is tied to its nodes, so that job is submitted anew.
absl::Status SlurmManager::Requeue(const ManagedJob& managed, std::vector<Decision>& decisions) {
  RETURN_IF_ERROR(EndStandIn(managed.index));
  SlurmJob* job = jobs_.FindOrNull(managed.index);
  if (job != nullptr && job->pieces.empty()) {
    Vacate(*job);
    return absl::OkStatus();
  }
  if (job != nullptr) {
    if (keeps_book_) book_.Forget(managed.request->id, job->name.Text());
    RETURN_IF_ERROR(Withdraw(*job, /*cancelled=*/true, false));
  }
  return Enqueue(managed, decisions);
}

bool SlurmManager::Resizes() const { return controller_.has_resizer(); }

void SlurmManager::NoteSchedulingPoint(const SchedulingPoint& point) {
  stops_.push_back({point.job, point.progress});
}

absl::Status SlurmManager::Answer(const ResizeRequested& request,
                                  std::vector<Decision>& /*later*/) {
  stops_.push_back({request.job, request.progress, request.num_nodes});
  return absl::OkStatus();
}

absl::StatusOr<double> SlurmManager::Think(double limit, std::vector<Decision>& decisions) {
  while (true) {
    if (!unseen_changes_) RETURN_IF_ERROR(agenda_.RunUpTo(now_));
    if (!due_.empty()) {
      decisions = std::exchange(due_, {});
      return now_;
    }
    const double until = unseen_changes_ ? now_ : std::min(limit, agenda_.next_time());
    ASSIGN_OR_RETURN(const Controller::Reached reached, controller_.RunUntil(until));
    now_ = reached.time;
    if (std::exchange(unseen_changes_, false) || reached.acted) {
      RETURN_IF_ERROR(Reconcile(decisions));
      if (!decisions.empty()) return now_;
    } else if (now_ >= limit) {
      return now_;
    }
  }
}

absl::Status SlurmManager::GiveUp(std::vector<Decision>& decisions) {
  if (controller_.conf().longest_dependency_delay > 0 &&
      now_ < last_start_ + controller_.conf().longest_dependency_delay + kMaxIdleSeconds) {
    decisions.emplace_back(WakeAt{now_});
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const Json reports, Reports(true));
  std::multimap<int, std::pair<const SlurmJob*, std::string>> waiting;
  for (const Json& report : reports) {
    const std::string reason = report.at("reason");
    for (const SlurmJob* job : jobs_.InReport(report)) {
      if (job->nodes.empty()) waiting.insert({InnocenceOf(*job, reason), {job, reason}});
    }
  }
  for (const auto& [innocence, entry] : waiting) {
    if (innocence > waiting.begin()->first) break;
    Complain(
        entry.first->request(),
        "rejected after an hour of waiting on an idle machine; Slurm's reason is " + entry.second);
    decisions.emplace_back(RejectJob{entry.first->index()});
  }
  return absl::OkStatus();
}

std::string SlurmManager::NamesOf(const NodeSet& nodes) const {
  return controller_.conf().NamesOf(hosts_, nodes);
}

}  // namespace batchloop
