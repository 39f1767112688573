// How the controller follows events. actions.cc has what it does by itself.

#include "simcore/slurm_model/controller.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "simcore/base/overloaded.h"
#include "simcore/model/sbatch_terms.h"

namespace batchloop::slurm_model {

namespace {

// The bridge starts the real slurmctld so long before the run. The same phase of the timers lets
// the two be compared job by job.
constexpr double kBootSeconds = 10;
// A requeued job waits until the credential of its last run has expired.
constexpr double kRequeueDelay = 121;

// The simulation's clock and the input's round differently.
double SnapToSecond(double time) {
  return std::abs(time - std::round(time)) < 1e-6 ? std::round(time) : time;
}

}  // namespace

Controller::Controller(const SimulationInfo& info, std::unique_ptr<Site> site)
    : info_(info),
      site_(std::move(site)),
      clock_(site_->rules.priority, info.start_time - kBootSeconds),
      passes_(site_->rules.passes, info.start_time - kBootSeconds),
      fair_share_(site_->accounts, site_->rules.priority, clock_),
      standings_(*site_, fair_share_, clock_),
      admission_(info, *site_, standings_, complaints_),
      queue_(*site_, fair_share_, clock_),
      occupancy_(*site_),
      selector_(*site_),
      in_service_(site_->layout.partitions.back().nodes) {
  for (const AdvanceReservation& reservation : info.reservations)
    reservations_.push_back({reservation, site_->layout.BitsOf(reservation.nodes)});
  for (const Outage& window : info.maintenance)
    reservations_.push_back({{.name = "\n", .start = window.start, .end = window.end},
                             site_->layout.BitsOf(window.nodes)});
  std::ranges::stable_sort(reservations_, {}, [](const Reservation& it) { return it.terms.start; });
  for (const PastUsage& past : info.past_usage) {
    const Association* level = past.user.empty()
                                   ? &site_->accounts.Account(absl::AsciiStrToLower(past.account))
                                   : &admission_.AssociationOf(past.user, past.account, "");
    const double usage = past.cpu_seconds * clock_.LeftAfter(past.age);
    for (; level != nullptr; level = level->parent) {
      for (const Measure measure : {kCpus, kBilling})
        fair_share_.Of(*level).counter.used[measure] += usage;
    }
  }
}

Job* Controller::FindOrNull(JobIndex index) {
  const auto job = jobs_.find(index);
  return job != jobs_.end() ? &job->second : nullptr;
}

void Controller::AdvanceTo(ClusterView& view) {
  view_ = &view;
  clock_.AdvanceTo(std::max(now(), SnapToSecond(view.now())));
  const auto has_ended = [this](const Reservation& it) { return it.terms.end <= view_->now(); };
  const auto begun = std::ranges::upper_bound(reservations_, now(), {},
                                              [](const Reservation& it) { return it.terms.start; });
  const auto kept = std::remove_if(reservations_.begin(), begun, has_ended);
  if (kept != begun) NoteChange();
  reservations_.erase(kept, begun);
  if (const auto due = releases_.upper_bound(now()); due != releases_.begin()) {
    releases_.erase(releases_.begin(), due);
    NoteChange();
  }
}

double Controller::NextChange() {
  double next = releases_.empty() ? kNever : *releases_.begin();
  for (const Reservation& reservation : reservations_) {
    if (reservation.terms.start >= next) break;
    next = std::min(next, reservation.terms.end);
  }
  return next;
}

void Controller::Follow(const StepReply& reply) {
  if (view_->unusable() != unusable_ids_) {
    unusable_ids_ = view_->unusable();
    in_service_ = site_->layout.partitions.back().nodes;
    in_service_.Remove(site_->layout.BitsOf(unusable_ids_));
    passes_.RequestMain(now());
    NoteChange();
  }
  for (const Event& event : reply.events) {
    const auto* ended = std::get_if<JobEnded>(&event.what);
    if (Job* job = ended != nullptr ? FindOrNull(ended->job) : nullptr)
      job->has_succeeded = ended->outcome == JobOutcome::kCompleted;
  }
  for (const JobIndex job : std::exchange(acted_on_, {})) Reconcile(job);
  for (const Event& event : reply.events) {
    std::visit(Overloaded{[this](const JobSubmitted& submitted) { Submit(submitted); },
                          [this](const JobQueued& queued) { Release(queued); },
                          [this](const JobEnded& ended) { Reconcile(ended.job); },
                          [this](const JobResized& resized) { Reconcile(resized.job); },
                          [](const auto& /*other*/) {}},
               event.what);
  }
  if (reply.gone_nodes.empty()) return;
  // The view has rejected the jobs that can no longer run.
  std::vector<JobIndex> all;
  for (const auto& [index, job] : jobs_) all.push_back(index);
  std::ranges::sort(all);
  for (const JobIndex job : all) Reconcile(job);
}

void Controller::Submit(const JobSubmitted& submitted) {
  if (!view_->job(submitted.job).request) return;
  Job& job = jobs_[submitted.job] = {submitted.job, submitted.request, submitted.eligibility};
  std::string refusal = admission_.Admit(job, submitted.running != nullptr);
  if (!submitted.held && !submitted.running && !admission_.AreDependenciesMet(*job.request))
    refusal = "a dependency can never be met";
  if (!refusal.empty()) {
    complaints_.Add(*job.request, "rejected, since " + refusal);
    admission_.NoteFailure(*job.request);
    jobs_.erase(submitted.job);
    return view_->Reject(submitted.job);
  }
  Standings::Count(*job.choices.front().standing, kSubmittedJobs, 1);
  if (const std::optional<Sibling> part = HeterogeneousPartOf(job.request->id)) {
    std::weak_ptr<std::vector<JobIndex>>& known = parts_[std::string(part->whole)];
    job.parts = known.lock();
    if (!job.parts) known = job.parts = std::make_shared<std::vector<JobIndex>>();
    job.parts->push_back(job.index);
  }
  if (submitted.running) {
    const NodeBits nodes = site_->layout.BitsOf(submitted.running->nodes);
    const auto there = std::ranges::find_if(job.choices, [&nodes](const Choice& choice) {
      return choice.demand->partition->nodes.Contains(nodes);
    });
    job.chosen = there != job.choices.end() ? &*there : &job.choices.front();
    job.start = submitted.running->time;
    job.end = job.start + job.chosen->seconds - info_.launch_delay;
  } else if (!submitted.held || site_->rules.priority.accrues_always) {
    job.aging_since = job.request->submit_time;
  }
  Reconcile(submitted.job);
}

void Controller::Release(const JobQueued& queued) {
  Reconcile(queued.job);
  const Job* job = FindOrNull(queued.job);
  if (job == nullptr) return;
  if (queued.requeued && !job->is_requeued) {
    complaints_.Add(*job->request,
                    "killed after an outage, since JobRequeue or --no-requeue forbids a requeue");
    view_->Kill(queued.job);
  } else if (!admission_.AreDependenciesMet(*job->request)) {
    complaints_.Add(*job->request, "rejected, since a dependency can never be met");
    view_->Reject(queued.job);
  }
  Reconcile(queued.job);
}

void Controller::Requeue(Job& job) {
  job.aging_since = job.earliest_start = std::floor(now()) + kRequeueDelay;
  releases_.insert(job.earliest_start);
}

void Controller::Leave(Job& job) {
  if (job.state == Job::State::kWaiting) queue_.Remove(job);
  if (job.state == Job::State::kRunning) standings_.CountUse(job, -1);
  if (job.state >= Job::State::kRunning) {
    standings_.CountHeld(job, -1);
    occupancy_.Remove(job);
    for (const auto& [tokens, count] : job.tokens) tokens->taken -= count;
    suspended_.erase(job.index);
    malleable_.erase(job.index);
  }
  job.state = Job::State::kHeld;
}

void Controller::Occupy(Job& job, const NodeList& ids, const NodeShares& shares, Job::State state) {
  const Demand& demand = *job.chosen->demand;
  Offers nodes;
  const NodeShares whole = {{static_cast<uint32_t>(ids.size()), {}}};
  ForEachShare(ids, shares.empty() ? whole : shares, [&](NodeRange range, const NodeShare& share) {
    for (uint32_t id = range.begin; id < range.end; ++id) {
      const uint32_t node = site_->layout.node_of_id[id];
      const int64_t all = demand.whole_nodes ? 0 : site_->layout.nodes[node].capacity.cores;
      const int64_t cores = shares.empty() ? all : share.cores;
      // A job that the model has not started may have less than the site's rules would give it.
      nodes.push_back({node, job.granted.empty() || demand.whole_nodes
                                 ? cores
                                 : std::max(cores, demand.least_cores)});
    }
  });
  std::vector<Seat> seats = std::ranges::equal(nodes, job.granted, {}, &Offer::node, &Seat::node)
                                ? job.granted
                                : SeatsOf(demand, nodes);
  const auto is_same = [](const Seat& a, const Seat& b) {
    return a.node == b.node && a.held.cores == b.held.cores;
  };
  const Job::State before = job.state;
  if (before == state && std::ranges::equal(seats, job.seats, is_same)) return;
  Leave(job);
  if (state == Job::State::kSuspended && before != state) job.suspended_at = now();
  if (before == Job::State::kSuspended && before != state) job.end += now() - job.suspended_at;
  job.state = state;
  job.seats = std::move(seats);
  job.held = AmountsOf(*job.chosen, job.seats);
  occupancy_.Add(job);
  standings_.CountHeld(job, 1);
  for (const auto& [tokens, count] : job.tokens) tokens->taken += count;
  if (state == Job::State::kSuspended) {
    suspended_.insert(job.index);
  } else {
    standings_.CountUse(job, 1);
    if (HasSchedulingPoints(job.request->type)) malleable_.insert(job.index);
  }
  if (before >= Job::State::kRunning) passes_.RequestMain(now());
  passes_.NoteChange(now());
  NoteChange();
}

// Makes the job's state that of the view.
void Controller::Reconcile(JobIndex index) {
  Job* job = FindOrNull(index);
  if (job == nullptr) return;
  const ClusterView::Job& seen = view_->job(index);
  if (!seen.nodes.empty()) return Occupy(*job, seen.nodes, seen.shares, Job::State::kRunning);
  if (const auto kept = view_->suspended().find(index); kept != view_->suspended().end())
    return Occupy(*job, kept->second.nodes, kept->second.shares, Job::State::kSuspended);
  if (seen.request && (job->state == Job::State::kWaiting || !view_->queue().Contains(index)))
    return;
  const bool had_nodes = job->state >= Job::State::kRunning;
  Leave(*job);
  passes_.RequestMain(now());
  NoteChange();
  if (!seen.request) {
    Standings::Count(*job->choices.front().standing, kSubmittedJobs, -1);
    if (!job->has_succeeded) admission_.NoteFailure(*job->request);
    jobs_.erase(index);
    return;
  }
  if (had_nodes) Requeue(*job);
  if (job->aging_since == kNever) job->aging_since = now();
  job->state = Job::State::kWaiting;
  queue_.Add(*job);
}

}  // namespace batchloop::slurm_model
