#include "simcore/audit/resource_rows.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <tuple>

#include "simcore/audit/table_cells.h"
#include "simcore/model/result_files.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

ResourceAmounts AmountsIn(TableCells& cells) {
  return {cells.NumberOr("cores", 0), cells.NumberOr("memory", 0), cells.NumberOr("gpus", 0)};
}

absl::Status ReadHosts(TableOpener open, std::vector<HostRows>& hosts) {
  ASSIGN_OR_RETURN(const InputFile file, open(kMachineFile));
  const auto hardware = [](const HostRows& rows) {
    return std::tie(rows.each, rows.gpu_type, rows.features, rows.partitions);
  };
  RETURN_IF_ERROR(TableCells::ForEachRow(
      file, {"resources", "cores", "memory", "gpus", "gpu_type", "features", "partitions"},
      [&](TableCells& cells) {
        HostRows row{.each = AmountsIn(cells),
                     .gpu_type = absl::AsciiStrToLower(cells.Text("gpu_type")),
                     .features = NamesInCell(cells.Text("features")),
                     .partitions = NamesInCell(cells.Text("partitions"))};
        const NodeSet ids = cells.Nodes("resources");
        for (const NodeRange range : ids.ranges()) {
          row.ids = range;
          if (!hosts.empty() && hosts.back().ids.end == range.begin &&
              hardware(hosts.back()) == hardware(row)) {
            hosts.back().ids.end = range.end;
          } else {
            hosts.push_back(row);
          }
        }
      }));
  std::ranges::sort(hosts, {}, [](const HostRows& rows) { return rows.ids.begin; });
  return absl::OkStatus();
}

absl::Status ReadRequests(TableOpener open, std::vector<RequestRow>& jobs) {
  ASSIGN_OR_RETURN(const InputFile file, open(kJobsFile));
  return TableCells::ForEachRow(file, {"job_id", "job_index"}, [&jobs](TableCells& cells) {
    const auto amount = [&cells](std::string_view column) { return cells.NumberOr(column, 0); };
    jobs.push_back(
        {.id = cells.Text("job_id"),
         .index = cells.Index("job_index"),
         .start = cells.Number("starting_time"),
         .finish = cells.Number("finish_time"),
         .total = {amount("requested_cores"), 0, amount("requested_gpus")},
         .per_node = {amount("requested_cores_per_node"), amount("requested_memory_per_node"),
                      amount("requested_gpus_per_node")},
         .memory_per_core = amount("requested_memory_per_core"),
         .gpu_type = cells.Text("gpu_type"),
         .features = cells.Text("features"),
         .partition = cells.Text("partition"),
         .exclusive = amount("exclusive") != 0,
         .allocated = {amount("allocated_cores"), amount("allocated_memory"),
                       amount("allocated_gpus")},
         .suspensions = amount("suspensions"),
         .suspended_time = amount("suspended_time")});
  });
}

absl::Status ReadHoldings(TableOpener open, const char* name, std::vector<HoldingRow>& rows) {
  ASSIGN_OR_RETURN(const InputFile file, open(name));
  const bool names_job = std::string_view(name) != kSharesFile;
  const char* index =
      std::string_view(name) == kSuspensionsFile ? "suspension_index" : "allocation_index";
  RETURN_IF_ERROR(TableCells::ForEachRow(
      file, {"job_id", "starting_time", "finish_time", "allocated_resources", index},
      [&](TableCells& cells) {
        rows.push_back({.id = cells.Text("job_id"),
                        .start = cells.NumberOr("starting_time", 0),
                        .finish = cells.NumberOr("finish_time", 0),
                        .nodes = cells.Nodes("allocated_resources"),
                        .each = AmountsIn(cells),
                        .job = names_job ? cells.Index("job_index") : 0,
                        .index = cells.Index(index),
                        .whole_nodes = cells.NumberOr("whole_nodes", 0) != 0});
      }));
  if (!std::ranges::is_sorted(rows, {}, &HoldingRow::index))
    std::ranges::stable_sort(rows, {}, &HoldingRow::index);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ResourceRows> ReadResourceRows(TableOpener open, bool has_shares,
                                              bool has_suspensions) {
  ResourceRows rows;
  RETURN_IF_ERROR(ReadHosts(open, rows.hosts));
  RETURN_IF_ERROR(ReadRequests(open, rows.jobs));
  RETURN_IF_ERROR(ReadHoldings(open, kAllocationsFile, rows.allocations));
  if (has_shares) RETURN_IF_ERROR(ReadHoldings(open, kSharesFile, rows.shares));
  if (has_suspensions) RETURN_IF_ERROR(ReadHoldings(open, kSuspensionsFile, rows.suspensions));
  return rows;
}

std::vector<std::string> NamesInCell(const std::string& cell) {
  std::vector<std::string> names;
  for (const absl::string_view name : absl::StrSplit(cell, ',', absl::SkipWhitespace()))
    names.push_back(absl::AsciiStrToLower(absl::StripAsciiWhitespace(name)));
  return names;
}

}  // namespace batchloop
