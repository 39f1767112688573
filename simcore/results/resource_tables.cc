#include "simcore/results/resource_tables.h"

#include <absl/strings/str_join.h>

#include <algorithm>

#include "simcore/model/result_files.h"
#include "simcore/model/status.h"
#include "simcore/results/csv_file.h"
#include "simcore/results/held_nodes.h"
#include "simcore/results/period_shares.h"
#include "simcore/results/table_headers.h"

namespace batchloop {

namespace {

absl::Status WriteMachine(const RunRecord& run, ResultSink& sink) {
  const Machine& machine = run.machine;
  const bool is_split = !machine.parts().host_ends.empty();
  CsvFile file(sink, kMachineFile);
  file.Cell(kMachineHeader).EndRow();
  for (uint32_t host = 0; host < machine.num_hosts(); ++host) {
    const NodeSet ids = machine.NodesOfHosts(NodeSet(NodeRange{host, host + 1}));
    const HostKind& kind = machine.KindOf(HostId{ids.ranges().front().begin});
    file.Text(is_split ? machine.parts().node_names[host] : machine.NameOf(ResourceId{host}));
    file.Nodes(ids).Count(uint64_t{kind.cores} * ids.size());
    file.CountIfAny(is_split ? kind.host_memory : kind.memory_bytes);
    file.Count(is_split ? kind.host_gpus : kind.gpus).Text(kind.gpu_type);
    std::vector<std::string> partitions;
    for (const Partition& partition : machine.info().partitions) {
      if (partition.nodes.Contains(ids)) partitions.push_back(partition.name);
    }
    file.Text(absl::StrJoin(kind.features, ",")).Text(absl::StrJoin(partitions, ",")).EndRow();
  }
  return file.Finish();
}

// The cells that the rows of both tables below begin with.
CsvFile& BeginRow(const RunRecord& run, JobIndex job, double start, double end,
                  const NodeSet& nodes, CsvFile& file) {
  file.Text(run.history.jobs[Raw(job)].job->request.id);
  return file.Number(run.InputTime(start)).Number(run.InputTime(end)).Nodes(nodes);
}

absl::Status WriteShares(const RunRecord& run, ResultSink& sink) {
  CsvFile file(sink, kSharesFile);
  file.Cell(kSharesHeader).EndRow();
  HeldNodes held;
  PeriodShares shares(run);
  for (uint32_t index = 0; index < run.history.periods.size(); ++index) {
    const Period& period = run.history.periods[index];
    const NodeSet& nodes = held.In(period);
    if (period.end == kNever) continue;
    for (const HeldShare& part : shares.In(index, nodes)) {
      BeginRow(run, period.job, period.start, period.end, part.nodes, file);
      file.Count(part.share.cores).Count(part.share.memory).Count(part.share.gpus);
      file.Count(index).EndRow();
    }
  }
  return file.Finish();
}

absl::Status WriteSuspensions(const RunRecord& run, ResultSink& sink) {
  CsvFile file(sink, kSuspensionsFile);
  file.Cell(kSuspensionsHeader).EndRow();
  for (size_t index = 0; index < run.history.suspensions.size(); ++index) {
    const SuspendedSpan& span = run.history.suspensions[index];
    if (span.end == kNever) continue;
    ForEachKeptMemory(span, [&](const NodeSet& nodes, uint64_t bytes) {
      BeginRow(run, span.job, span.start, span.end, nodes, file);
      file.Count(bytes).Count(Raw(span.job)).Count(index).EndRow();
    });
  }
  return file.Finish();
}

}  // namespace

absl::Status WriteResourceTables(const RunRecord& run, ResultSink& sink) {
  if (!run.has_resources()) return absl::OkStatus();
  RETURN_IF_ERROR(WriteMachine(run, sink));
  if (!run.counts_cores()) RETURN_IF_ERROR(WriteShares(run, sink));
  return run.history.suspensions.empty() ? absl::OkStatus() : WriteSuspensions(run, sink);
}

}  // namespace batchloop
