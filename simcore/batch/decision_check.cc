#include "simcore/batch/decision_check.h"

#include <algorithm>
#include <cmath>

#include "simcore/base/limits.h"
#include "simcore/execution/job_check.h"
#include "simcore/execution/storage_labels.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

// A job as the decisions so far would leave it.
struct Draft {
  JobState state = JobState::kQueued;
  const NodeList* promised = nullptr;  // if starting or running
  uint32_t gpus_per_node = 0;
  Named<double> arguments;
  bool answered = false;
  Wiring wiring;  // with `promised`
};

std::string Describe(CountRange range) {
  if (range.min == range.max) return fmt::format("{}", range.min);
  return fmt::format("{} to {}", range.min, range.max);
}

absl::Status ExpectState(JobState state, JobState expected) {
  constexpr const char* kNames[] = {"is queued", "is about to start", "is running", "has ended"};
  if (state == expected) return absl::OkStatus();
  return WithReason(Reason::kJobState, BadInput("the job {}; expected one that {}",
                                                kNames[Raw(state)], kNames[Raw(expected)]));
}

class Check {
 public:
  Check(const BatchState& state, const JobMaker& make_job, std::vector<Job>& submitted)
      : state_(state), make_job_(make_job), submitted_(submitted) {}

  template <typename Kind>
  absl::Status operator()(const Kind& decision) {
    if constexpr (requires { decision.job; }) {
      const std::vector<JobRecord>& records = state_.recorder.history().jobs;
      if (Raw(decision.job) >= records.size()) {
        return WithReason(Reason::kUnknownJob,
                          BadInput("no job with index {} has been submitted", Raw(decision.job)));
      }
      const absl::Status status =
          Apply(decision, *records[Raw(decision.job)].job, DraftOf(decision.job));
      return status.ok() ? status : WithContext(fmt::format("job {}", Raw(decision.job)), status);
    } else {
      return Apply(decision);
    }
  }

 private:
  Draft& DraftOf(JobIndex job) {
    const auto [entry, added] = drafts_.try_emplace(job);
    Draft& draft = entry->second;
    if (!added) return draft;
    draft.state = state_.jobs.StateOf(job);
    if (draft.state == JobState::kEnded) return draft;
    draft.arguments = state_.jobs[job].arguments();
    if (draft.state != JobState::kQueued) {
      const Allocation& promised = state_.jobs.AttemptOf(job).promised();
      draft.promised = &promised.nodes;
      draft.gpus_per_node = promised.gpus_per_node;
      draft.wiring = WiringOf(state_.machine->info(), promised.nodes, promised.links);
    }
    return draft;
  }

  void Withdraw(Draft& draft) {
    if (draft.promised == nullptr) return;
    const NodeSet nodes(*std::exchange(draft.promised, nullptr));
    draft.wiring = {};
    taken_.Remove(nodes);
    returned_.Add(nodes);
  }

  absl::Status CheckIds(const NodeList& nodes, const NodeSet& set) const {
    const uint32_t count = state_.machine->num_nodes();
    if (set.size() != nodes.size())
      return WithReason(Reason::kBadNodes, BadInput("a node is named twice"));
    if (set.empty()) return WithReason(Reason::kBadNodes, BadInput("expected one or more nodes"));
    if (set.ranges().back().end <= count) return absl::OkStatus();
    return WithReason(Reason::kBadNodes, BadInput("there is no node {}; expected 0 to {}",
                                                  set.ranges().back().end - 1, count - 1));
  }

  absl::Status CheckUsable(const NodeSet& nodes) const {
    const OutageClock& outages = state_.resources.machine_state().outages();
    for (const auto& [unusable, why] : {std::pair{&outages.down(), "down"},
                                        {&outages.drained(), "drained"},
                                        {&sleepers(), "asleep; wake them first"}}) {
      if (!unusable->Overlaps(nodes)) continue;
      return WithReason(
          Reason::kOfflineNodes,
          BadInput("the nodes {} are {}", ToString(unusable->Intersection(nodes).ranges()), why));
    }
    return absl::OkStatus();
  }

  const NodeSet& sleepers() const {
    return sleepers_ ? *sleepers_ : state_.resources.machine_state().power().bound_for_sleep();
  }

  bool AreUnclaimed(const NodeSet& nodes) const {
    const NodeSet& available = state_.resources.nodes().available();
    return !taken_.Overlaps(nodes) &&
           (available.Contains(nodes) || available.Contains(nodes.Without(returned_)));
  }

  absl::Status Claim(const NodeList& before, const NodeList& nodes) {
    const auto [lost, gained] = MovesBetween(before, nodes);
    const bool shared = state_.resources.nodes().shared();
    const bool unclaimed = !shared && AreUnclaimed(gained);
    // Unclaimed nodes exist, and are none of those that the job keeps. That saves sorting them all.
    if (!unclaimed || before.size() - lost.size() + gained.size() != nodes.size())
      RETURN_IF_ERROR(CheckIds(nodes, NodeSet(nodes)));
    RETURN_IF_ERROR(CheckUsable(gained));
    if (shared) return absl::OkStatus();
    if (!unclaimed) {
      NodeSet busy = gained.Without(returned_).Without(state_.resources.nodes().available());
      busy.Add(taken_.Intersection(gained));
      return WithReason(Reason::kBusyNodes,
                        BadInput("expected free nodes, but another job holds or is promised {}",
                                 ToString(busy.ranges())));
    }
    taken_.Remove(lost);
    returned_.Add(lost);
    taken_.Add(gained);
    returned_.Remove(gained);
    return absl::OkStatus();
  }

  absl::Status PromisePorts(Draft& draft, const NodeList& nodes, const LinkLayout& links) {
    Wiring wiring = WiringOf(state_.machine->info(), nodes, links);
    RETURN_IF_ERROR(WithReason(Reason::kBadLinks, CheckLayout(state_.machine->info(), wiring)));
    if (wiring.groups.empty()) return absl::OkStatus();
    // The lowest group and job, so that the message does not depend on the order of the drafts.
    std::optional<std::pair<uint32_t, JobIndex>> clash;
    const auto compare = [&](JobIndex other, const Wiring& theirs) {
      const std::optional<uint32_t> group = wiring.ClashWith(theirs);
      if (group && (!clash || std::pair(*group, other) < *clash)) clash = {*group, other};
    };
    for (const auto& [other, its_draft] : drafts_) compare(other, its_draft.wiring);
    state_.resources.ports().ForEachPromise([&](JobIndex other, const Wiring& theirs) {
      if (!drafts_.contains(other)) compare(other, theirs);
    });
    if (clash)
      return WithReason(Reason::kBusyPorts,
                        BadInput("job {} holds or is promised the ports of group {}",
                                 Raw(clash->second), clash->first));
    draft.wiring = std::move(wiring);
    return absl::OkStatus();
  }

  template <typename Kind>
  absl::Status Promise(const Job& job, Draft& draft, const Kind& decision, uint32_t usual_gpus) {
    const NodeList& nodes = decision.nodes;
    const uint32_t gpus = decision.gpus_per_node.value_or(usual_gpus);
    if (!job.request.nodes.Contains(nodes.size())) {
      return WithReason(Reason::kSize, BadInput("expected {} nodes, found {}",
                                                Describe(job.request.nodes), nodes.size()));
    }
    if (!job.request.gpus_per_node.Contains(gpus)) {
      return WithReason(Reason::kSize, BadInput("expected {} GPUs per node, found {}",
                                                Describe(job.request.gpus_per_node), gpus));
    }
    const NodeList none;
    RETURN_IF_ERROR(Claim(draft.promised != nullptr ? *draft.promised : none, nodes));
    draft.wiring = {};
    draft.promised = &nodes;
    draft.gpus_per_node = gpus;
    RETURN_IF_ERROR(PromisePorts(draft, nodes, decision.links));
    return WithReason(Reason::kHardware, CheckHardware(*state_.machine, job, nodes, gpus));
  }

  absl::Status CheckFormulas(JobIndex index, const Job& job, const Draft& draft) const {
    if (draft.promised == nullptr || !job.application) return absl::OkStatus();
    std::optional<uint32_t> added;
    if (draft.state == JobState::kRunning) {
      added = MovesBetween(state_.jobs.AttemptOf(index).held.nodes, *draft.promised).gained.size();
    }
    return WithReason(Reason::kFormula, CheckSize({job, draft.arguments,
                                                   static_cast<uint32_t>(draft.promised->size()),
                                                   draft.gpus_per_node},
                                                  added));
  }

  absl::Status Apply(const StartJob& start, const Job& job, Draft& draft) {
    RETURN_IF_ERROR(ExpectState(draft.state, JobState::kQueued));
    if (state_.jobs[start.job].unmet_dependencies > 0)
      return WithReason(Reason::kDependency, BadInput("a job that it depends on has not ended"));
    if (!start.storage.empty() || state_.scenario->options.scheduler_maps_storage)
      RETURN_IF_ERROR(
          WithReason(Reason::kHardware, CheckStorage(job, *state_.machine, start.storage)));
    draft.state = JobState::kStarting;
    RETURN_IF_ERROR(Promise(job, draft, start, job.request.gpus_per_node.min));
    return CheckFormulas(start.job, job, draft);
  }

  absl::Status Apply(const ResizeJob& resize, const Job& job, Draft& draft) {
    if (draft.state != JobState::kStarting)
      RETURN_IF_ERROR(ExpectState(draft.state, JobState::kRunning));
    if (!HasSchedulingPoints(job.request.type)) {
      return WithReason(Reason::kJobType,
                        BadInput("the job is {}; expected a malleable or adaptive one",
                                 NameOf(job.request.type)));
    }
    RETURN_IF_ERROR(Promise(job, draft, resize, draft.gpus_per_node));
    return CheckFormulas(resize.job, job, draft);
  }

  absl::Status Apply(const AnswerRequest& answer, const Job& job, Draft& draft) {
    RETURN_IF_ERROR(ExpectState(draft.state, JobState::kRunning));
    const Attempt& attempt = state_.jobs.AttemptOf(answer.job);
    const uint32_t requested = attempt.requested_nodes();
    if (requested == 0 || std::exchange(draft.answered, true)) {
      return WithReason(Reason::kJobState, BadInput("the job has no open request"));
    }
    if (answer.nodes.empty()) return absl::OkStatus();
    const uint32_t held = attempt.held.size();
    const CountRange allowed{std::min(held, requested), std::max(held, requested)};
    if (!allowed.Contains(answer.nodes.size())) {
      return WithReason(Reason::kSize,
                        BadInput("the job holds {} nodes and asks for {}; expected {}, found {}",
                                 held, requested, Describe(allowed), answer.nodes.size()));
    }
    RETURN_IF_ERROR(Promise(job, draft, answer, draft.gpus_per_node));
    return CheckFormulas(answer.job, job, draft);
  }

  absl::Status Apply(const KillJob& /*kill*/, const Job& /*job*/, Draft& draft) {
    Withdraw(draft);
    draft.state = JobState::kEnded;
    return absl::OkStatus();
  }

  static absl::Status Apply(const RejectJob& /*reject*/, const Job& /*job*/, Draft& draft) {
    return ExpectState(std::exchange(draft.state, JobState::kEnded), JobState::kQueued);
  }

  absl::Status Apply(const RequeueJob& /*requeue*/, const Job& /*job*/, Draft& draft) {
    if (draft.state != JobState::kStarting) {
      RETURN_IF_ERROR(ExpectState(draft.state, JobState::kRunning));
    }
    Withdraw(draft);
    draft.state = JobState::kQueued;
    return absl::OkStatus();
  }

  absl::Status Apply(const SetArguments& set, const Job& job, Draft& draft) const {
    if (draft.state == JobState::kEnded)
      return WithReason(Reason::kJobState, BadInput("the job has ended"));
    const std::vector<std::string_view> built_in = BuiltInVariables(true);
    for (const auto& [name, value] : set.arguments) {
      if (!std::isfinite(value)) return BadInput("expected a finite value for \"{}\"", name);
      if (std::find(built_in.begin(), built_in.end(), name) != built_in.end()) {
        return BadInput("\"{}\" is a built-in variable", name);
      }
    }
    if (draft.arguments.size() + set.arguments.size() > limits::kArguments) {
      return PastLimit("the job is", "{} runtime arguments", limits::kArguments);
    }
    Override(draft.arguments, set.arguments);
    return CheckFormulas(set.job, job, draft);
  }

  absl::Status Apply(const ThrottleJob& to, const Job& /*job*/, const Draft& draft) const {
    if (draft.state == JobState::kEnded)
      return WithReason(Reason::kJobState, BadInput("the job has ended"));
    return CheckBandwidthShare(to.share, state_.scenario->options.engine == EngineKind::kFast);
  }

  absl::Status Apply(const ThrottleLinks& to) const {
    return CheckBandwidthShare(to.share, state_.scenario->options.engine == EngineKind::kFast);
  }

  absl::Status Apply(const WakeAt& wake) const {
    if (wake.time >= state_.input_time() && wake.time <= limits::kSeconds) return absl::OkStatus();
    return BadInput("expected a time from now ({}) to {}, found {}", state_.input_time(),
                    limits::kSeconds, wake.time);
  }

  static absl::Status Apply(const Subscribe& subscribe) {
    const Subscriptions& to = subscribe.subscriptions;
    if (to.interval != 0 &&
        !(to.interval >= limits::kShortestCallInterval && to.interval <= limits::kSeconds)) {
      return BadInput("expected an interval of 0, or from {} to {} s, found {}",
                      limits::kShortestCallInterval, limits::kSeconds, to.interval);
    }
    if (!(to.min_interval >= 0 && to.min_interval <= limits::kSeconds)) {
      return BadInput("expected a min_interval from 0 to {} s, found {}", limits::kSeconds,
                      to.min_interval);
    }
    return absl::OkStatus();
  }

  absl::Status Apply(const SubmitJob& submit) {
    const uint32_t max_jobs = state_.scenario->limits.jobs;
    if (state_.recorder.history().num_jobs + submitted_.size() >= max_jobs) {
      return PastLimit("the simulation is", "{} jobs (--max-jobs)", max_jobs);
    }
    if (const double time = submit.request.submit_time; time != 0) {
      RETURN_IF_ERROR(WithContext("submit_time", Apply(WakeAt{time})));
    }
    ASSIGN_OR_RETURN(Job job, make_job_(submit));
    return CheckJob(submitted_.emplace_back(std::move(job)), *state_.machine,
                    state_.scenario->options.scheduler_maps_storage);
  }

  absl::Status Apply(const SetPowerState& to) {
    const NodeSet nodes(to.nodes);
    RETURN_IF_ERROR(CheckIds(to.nodes, nodes));
    if (state_.resources.nodes().shared())
      return BadInput("power states cannot change where jobs may share nodes");
    if (!sleepers_) sleepers_ = sleepers();
    for (const NodeGroup& group : state_.machine->info().groups) {
      const NodeSet part = group.nodes.Intersection(nodes);
      if (part.empty()) continue;
      const std::vector<PowerState>& states = group.power.states;
      if (to.state >= states.size() || states[to.state].role == PowerRole::kTransition ||
          (states[to.state].role == PowerRole::kComputing &&
           states[to.state].flops_per_second <= 0)) {
        return WithReason(Reason::kHardware,
                          BadInput("node {} has no power state {} to compute or sleep in",
                                   part.ranges().front().begin, to.state));
      }
      if (group.HostsAround(part) != part)
        return WithReason(Reason::kBadNodes, BadInput("expected all cores of each host"));
      if (states[to.state].role != PowerRole::kSleep) {
        sleepers_->Remove(part);
        continue;
      }
      if (taken_.Overlaps(part) || !state_.resources.nodes().Free().Contains(part)) {
        return WithReason(
            Reason::kBusyNodes,
            BadInput("expected nodes that no job has held or been promised in this step"));
      }
      sleepers_->Add(part);
    }
    return absl::OkStatus();
  }

  template <typename Kind, typename... Rest>
  static absl::Status Apply(const Kind& /*decision*/,
                            Rest&&... /*rest*/) requires(std::is_same_v<Kind, SuspendJob> ||
                                                         std::is_same_v<Kind, ResumeJob> ||
                                                         std::is_same_v<Kind, MakeReservation> ||
                                                         std::is_same_v<Kind, CancelReservation>) {
    return BadInput("this decision is not supported");
  }

  absl::Status Apply(const TakeTime& delay) {
    time_taken_ += delay.seconds;
    if (delay.seconds >= 0 && state_.input_time() + time_taken_ <= limits::kSeconds)
      return absl::OkStatus();
    return BadInput("expected 0 or more seconds, that end by time {}, found {}", limits::kSeconds,
                    delay.seconds);
  }

  const BatchState& state_;
  const JobMaker& make_job_;
  std::vector<Job>& submitted_;
  double time_taken_ = 0;
  std::optional<NodeSet> sleepers_;  // once a decision has changed them
  absl::flat_hash_map<JobIndex, Draft> drafts_;
  // What the decisions so far take from the ledger's available nodes, and give back.
  NodeSet taken_;
  NodeSet returned_;
};

}  // namespace

Verdict CheckDecisions(const BatchState& state, std::span<const Decision> decisions,
                       const JobMaker& make_job) {
  Verdict verdict;
  Check check(state, make_job, verdict.submitted);
  for (size_t i = 0; i < decisions.size(); ++i) {
    const absl::Status status = std::visit(check, decisions[i]);
    if (!status.ok())
      return {WithContext(fmt::format("decision {} ({})", i, NameOf(decisions[i])), status), i};
  }
  return verdict;
}

}  // namespace batchloop
