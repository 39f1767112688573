#include "simcore/results/wait_tables.h"

#include <algorithm>
#include <map>
#include <vector>

#include "simcore/model/result_files.h"
#include "simcore/model/status.h"
#include "simcore/results/table_headers.h"

namespace batchloop {

namespace {

absl::Status WriteDemands(const WaitRecord& waits, ResultSink& sink) {
  CsvFile file(sink, kDemandsFile);
  file.Cell(kDemandsHeader).EndRow();
  for (const std::shared_ptr<const Eligibility>& demand : waits.eligibilities) {
    if (!demand) continue;
    for (const auto& [count, share] : demand->shares) {
      file.Count(demand->id).Nodes(demand->nodes).Count(demand->lack.empty() ? 1 : 0);
      file.Count(demand->whole_nodes ? 1 : 0);
      file.CountIfAny(demand->equal_shares ? 0 : demand->widest_spread);
      file.Count(count).Count(share.cores).Count(share.memory).Count(share.gpus).EndRow();
    }
  }
  return file.Finish();
}

absl::Status WriteHolds(const RunRecord& run, ResultSink& sink) {
  const std::vector<JobRecord>& jobs = run.history.jobs;
  std::vector<uint32_t> rows(jobs.size());  // Only the jobs that have ended are in jobs.csv.
  for (size_t job = 1; job < jobs.size(); ++job)
    rows[job] = rows[job - 1] + (jobs[job - 1].ended() ? 1 : 0);
  CsvFile file(sink, kHoldsFile);
  file.Cell(kHoldsHeader).EndRow();
  for (const HeldBack& hold : run.history.waits.holds) {
    const JobRecord& record = jobs[Raw(hold.job)];
    if (!record.ended()) continue;
    file.Text(record.job->request.id).Count(rows[Raw(hold.job)]);
    file.Number(run.InputTime(hold.start)).Number(run.InputTime(hold.end));
    file.Cell(hold.cause == WaitCause::kDependency ? "dependency" : "starting").EndRow();
  }
  return file.Finish();
}

// Turns the changes into spans. A row has the nodes that went and came back together.
absl::Status WriteOffline(const RunRecord& run, ResultSink& sink) {
  const std::vector<OfflineChange>& changes = run.history.waits.offline_changes;
  CsvFile file(sink, kOfflineFile);
  file.Cell(kOfflineHeader).EndRow();
  std::vector<uint32_t> began_with(run.machine.num_nodes());  // by node, a place in `changes`
  const auto write_spans = [&](const NodeSet& nodes, double end) {
    std::map<uint32_t, NodeList> by_beginning;
    ForEachNode(nodes, [&](uint32_t node) {
      by_beginning[began_with[node]].Append(NodeRange{node, node + 1});
    });
    for (const auto& [beginning, together] : by_beginning) {
      constexpr std::string_view kStates[] = {"down", "drained", "off"};
      const OfflineChange& first = changes[beginning];
      file.Number(run.InputTime(first.time)).NumberIf(end != kNever, run.InputTime(end));
      file.Nodes(NodeSet(together)).Cell(kStates[Raw(first.kind)]).EndRow();
    }
  };
  NodeSet offline;
  for (uint32_t place = 0; place < changes.size(); ++place) {
    const OfflineChange& change = changes[place];
    if (change.begins) {
      ForEachNode(change.nodes, [&](uint32_t node) { began_with[node] = place; });
      offline.Add(change.nodes);
    } else {
      write_spans(change.nodes, change.time);
      offline.Remove(change.nodes);
    }
  }
  write_spans(offline, kNever);
  return file.Finish();
}

absl::Status WriteReservations(const RunRecord& run, ResultSink& sink) {
  CsvFile file(sink, kReservationsFile);
  file.Cell(kReservationsHeader).EndRow();
  uint32_t index = 0;
  for (const MadeReservation& made : run.history.waits.reservations) {
    const AdvanceReservation& reservation = *made.reservation;
    const auto begin_row = [&](const NodeSet& nodes) -> CsvFile& {
      file.Count(index).Text(reservation.name).Number(run.InputTime(made.made));
      file.Number(reservation.start).NumberIf(reservation.end != kNever, reservation.end);
      return file.NumberIf(made.cancelled != kNever, run.InputTime(made.cancelled)).Nodes(nodes);
    };
    if (reservation.shares.empty()) {
      begin_row(NodeSet(reservation.nodes)).Cell(",,").EndRow();
    } else {
      ForEachShare(reservation.nodes, reservation.shares,
                   [&](NodeRange nodes, const NodeShare& share) {
                     begin_row(NodeSet(nodes)).Count(share.cores).Count(share.memory);
                     file.Count(share.gpus).EndRow();
                   });
    }
    ++index;
  }
  return file.Finish();
}

}  // namespace

absl::Status WriteWaitTables(const RunRecord& run, ResultSink& sink) {
  const WaitRecord& waits = run.history.waits;
  if (!waits.eligibilities.empty()) RETURN_IF_ERROR(WriteDemands(waits, sink));
  if (!waits.holds.empty()) RETURN_IF_ERROR(WriteHolds(run, sink));
  if (!waits.offline_changes.empty()) RETURN_IF_ERROR(WriteOffline(run, sink));
  return waits.reservations.empty() ? absl::OkStatus() : WriteReservations(run, sink);
}

void WaitColumns::WriteHeader(CsvFile& file) const {
  if (!waits_.eligibilities.empty()) file.Cell(kJobsDemandColumn);
  if (!waits_.reservations.empty()) file.Cell(kJobsReservationsColumn);
}

void WaitColumns::WriteCells(size_t job_index, const JobRequest& request, CsvFile& file) {
  const std::vector<uint32_t>& ids = waits_.eligibility_ids;
  if (!waits_.eligibilities.empty()) file.CountIfAny(job_index < ids.size() ? ids[job_index] : 0);
  if (!waits_.reservations.empty()) file.Nodes(ReservationsOwnedBy(request));
}

const NodeSet& WaitColumns::ReservationsOwnedBy(const JobRequest& request) {
  const std::string* named = FindOrNull(request.attributes, kReservationAttribute);
  const auto [entry, added] =
      owned_.try_emplace(std::tuple(request.user, request.account, named != nullptr ? *named : ""));
  for (uint32_t index = 0; added && index < waits_.reservations.size(); ++index) {
    if (waits_.reservations[index].reservation->IsOwnedBy(request))
      entry->second.Add(NodeSet(NodeRange{index, index + 1}));
  }
  return entry->second;
}

}  // namespace batchloop
