#include "clients/bridges/slurm/reservations.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <set>

#include "simcore/formats/text/spelling.h"

namespace batchloop {

namespace {

// Slurm goes through all its reservations for each job that it tries, and a series can have very
// many windows. So it learns of a further one whenever one ends.
constexpr size_t kWindowsAhead = 100;

constexpr const char* kKeptFlags[] = {"ANY_NODES", "FLEX", "MAGNETIC", "MAINT"};

std::string NameOfStandIn(JobIndex job) { return fmt::format("batchloop_job_{}", Raw(job)); }

}  // namespace

absl::Status SlurmReservations::MakeAll() {
  for (const AdvanceReservation& reservation : info_.reservations) {
    if (reservation.end > info_.start_time && !reservation.nodes.empty())
      RETURN_IF_ERROR(Make(reservation));
  }
  for (size_t made = 0; made < kWindowsAhead; ++made)
    RETURN_IF_ERROR(MakeNextWindow(info_.start_time));
  return absl::OkStatus();
}

// Its lists may have names that this Slurm does not know, so it gets those of the jobs that own it.
absl::Status SlurmReservations::Make(const AdvanceReservation& reservation) {
  in_simulation_.push_back(&reservation);
  nlohmann::json call = CallFor(reservation.name, NodeSet(reservation.nodes), reservation.start,
                                reservation.end, info_.start_time);
  std::set<std::string> users;
  std::set<std::string> accounts;
  for (const Job& job : context_.jobs) {
    if (!reservation.IsOwnedBy(job.request)) continue;
    users.insert(controller_.UserOf(job.request));
    accounts.insert(controller_.AccountOf(job.request));
  }
  if (users.empty()) {
    call["users"] = "root";
  } else if (!reservation.accounts.empty() && !accounts.contains("")) {
    call["accounts"] = fmt::format("{}", fmt::join(accounts, ","));
  } else {
    call["users"] = fmt::format("{}", fmt::join(users, ","));
  }
  for (const char* flag : kKeptFlags) call[flag] = reservation.HasFlag(flag);
  if (!reservation.shares.empty())
    context_.warn(fmt::format("in Slurm, the reservation {} has the whole of its nodes",
                              Quoted(reservation.name)));
  return controller_.Demand(call);
}

absl::Status SlurmReservations::StandInFor(const ManagedJob& job) {
  stood_in_for_[job.index] = NodeSet(job.running->nodes);
  nlohmann::json call = CallFor(
      NameOfStandIn(job.index), NodeSet(job.running->nodes), info_.start_time,
      std::max(info_.start_time, job.running->time + job.request->walltime) + 1, info_.start_time);
  call["users"] = "root";
  return controller_.Demand(call);
}

absl::StatusOr<NodeSet> SlurmReservations::NoteEnd(JobIndex job) {
  auto kept = stood_in_for_.extract(job);
  if (kept.empty()) return NodeSet();
  // It may have ended by itself.
  RETURN_IF_ERROR(controller_.Call({{"call", "unreserve"}, {"name", NameOfStandIn(job)}}).status());
  return std::move(kept.mapped());
}

void SlurmReservations::MakeWayFor(const JobRequest& request, const NodeList& nodes, double now,
                                   std::vector<Decision>& decisions) {
  std::erase_if(in_simulation_, [&](const AdvanceReservation* reservation) {
    if (reservation->end <= now) return true;
    if (now + info_.launch_delay + request.walltime <= reservation->start ||
        reservation->IsOwnedBy(request) || !NodeSet(reservation->nodes).Overlaps(NodeSet(nodes)))
      return false;
    decisions.emplace_back(CancelReservation{reservation->name});
    return true;
  });
}

absl::Status SlurmReservations::MakeNextWindow(double now) {
  const std::vector<Outage>& windows = info_.maintenance;
  while (next_window_ < windows.size() &&
         (windows[next_window_].end <= now || windows[next_window_].nodes.empty()))
    ++next_window_;
  if (next_window_ == windows.size()) return absl::OkStatus();
  const Outage& window = windows[next_window_++];
  // A job needs its launch delay on top of its time limit.
  nlohmann::json call = CallFor(fmt::format("batchloop_maintenance_{}", next_window_), window.nodes,
                                window.start - info_.launch_delay, window.end, now);
  call.update({{"users", "root"}, {"MAINT", true}});
  agenda_.Add(window.end, [this, end = window.end] { return MakeNextWindow(end); });
  return controller_.Demand(call);
}

nlohmann::json SlurmReservations::CallFor(const std::string& name, const NodeSet& nodes,
                                          double start, double end, double now) const {
  nlohmann::json call = {
      {"call", "reserve"},
      {"name", name},
      {"nodes", controller_.conf().NamesOf(hosts_, nodes)},
      {"start", std::llround(std::floor(controller_.UnixTimeOf(std::max(now, start))))}};
  if (end != kNever) call["end"] = std::llround(std::ceil(controller_.UnixTimeOf(end)));
  return call;
}

}  // namespace batchloop
