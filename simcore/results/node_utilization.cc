#include "simcore/results/node_utilization.h"

#include <algorithm>

#include "absl/container/inlined_vector.h"
#include "simcore/results/table_headers.h"

namespace batchloop {

namespace {

using Jobs = absl::InlinedVector<JobIndex, 1>;
using Kind = NodeChange::Kind;

struct NodeState {
  Jobs running;
  Jobs expected;

  bool operator==(const NodeState&) const = default;

  void Apply(const NodeChange& change) {
    Jobs& jobs =
        change.kind == Kind::kAcquire || change.kind == Kind::kRelease ? running : expected;
    if (change.kind == Kind::kAcquire || change.kind == Kind::kReserve) {
      jobs.push_back(change.job);
    } else {
      jobs.erase(std::find(jobs.begin(), jobs.end(), change.job));
    }
  }
};

std::string IdsOf(const RunRecord& run, const Jobs& jobs) {
  if (jobs.empty()) return "none";
  std::string ids;
  for (const JobIndex job : jobs) ids += run.history.jobs[Raw(job)].job->request.id + ';';
  ids.pop_back();
  // ElastiSim does not quote its lists of numbers.
  return ids.find_first_not_of("0123456789;") == std::string::npos ? ids : CsvCell(ids);
}

std::string CellsOf(const RunRecord& run, const NodeState& node) {
  const char* unheld = node.expected.empty() ? "free" : "reserved";
  return fmt::format("{},{},{}", node.running.empty() ? unheld : "allocated",
                     IdsOf(run, node.running), IdsOf(run, node.expected));
}

}  // namespace

void WriteNodeUtilization(const RunRecord& run, const std::vector<std::string>& names,
                          CsvFile& file) {
  file.Cell(kNodeUtilizationHeader).EndRow();
  NodeState shown;
  std::string cells = CellsOf(run, shown);
  for (const std::string& name : names) file.Cell("0").Cell(name).Cell(cells).EndRow();

  std::vector<NodeState> nodes(names.size());
  for (const NodeChange& change : run.history.node_changes) {
    const std::string time = fmt::format("{}", run.InputTime(change.time));
    for (NodeRange range : change.nodes.ranges()) {
      for (uint32_t node = range.begin; node < range.end; ++node) {
        nodes[node].Apply(change);
        if (nodes[node] != shown) {
          shown = nodes[node];
          cells = CellsOf(run, shown);
        }
        file.Cell(time).Cell(names[node]).Cell(cells).EndRow();
      }
    }
  }
}

}  // namespace batchloop
