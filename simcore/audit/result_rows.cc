#include "simcore/audit/result_rows.h"

#include "simcore/audit/table_cells.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

ResultRow::State StateNamed(std::string_view name) {
  using State = ResultRow::State;
  if (name == "COMPLETED_SUCCESSFULLY") return State::kCompleted;
  if (name == "COMPLETED_WALLTIME_REACHED" || name == "COMPLETED_KILLED") return State::kKilled;
  if (name == "REJECTED") return State::kRejected;
  return name == "COMPLETED_FAILED" ? State::kFailed : State::kUnknown;
}

}  // namespace

absl::StatusOr<std::vector<ResultRow>> ReadResultRows(const InputFile& file) {
  std::vector<ResultRow> rows;
  const auto add = [&rows](TableCells& cells) {
    rows.push_back({.id = cells.Text("job_id"),
                    .start = cells.Number("starting_time"),
                    .finish = cells.Number("finish_time"),
                    .nodes = cells.Nodes("allocated_resources"),
                    .submission = cells.Number("submission_time"),
                    .walltime = cells.Number("requested_time"),
                    .least_nodes = cells.Number("requested_number_of_resources"),
                    .max_nodes = cells.Number("max_number_of_resources"),
                    .dependencies = cells.Text("dependencies"),
                    .state = StateNamed(cells.Raw("final_state")),
                    .size = cells.Number("number_of_resources"),
                    .reconfigurations = cells.Number("reconfigurations"),
                    .requeues = cells.Number("requeues"),
                    .suspensions = cells.NumberOr("suspensions", 0),
                    .suspended_time = cells.NumberOr("suspended_time", 0),
                    .resize_time = cells.NumberOr("resize_time", 0),
                    .earlier_attempts_time = cells.NumberOr("earlier_attempts_time", 0),
                    .execution_time = cells.Number("execution_time"),
                    .wait = cells.Number("waiting_time"),
                    .turnaround = cells.Number("turnaround_time"),
                    .bounded_slowdown = cells.Number("bounded_slowdown"),
                    .work_time = cells.NumberOr("work_time", cells.Number("execution_time")),
                    .recorded_wait = cells.Number("recorded_waiting_time"),
                    .communication_time = cells.Number("communication_time"),
                    .communication_slowdown = cells.Number("communication_slowdown"),
                    .ran_at_start = cells.Raw("at_start") == "running",
                    .waited_at_start = cells.Raw("at_start") == "waiting",
                    .is_after_window = cells.Raw("at_start") == "after_window"});
  };
  RETURN_IF_ERROR(TableCells::ForEachRow(
      file, {"job_id", "starting_time", "finish_time", "allocated_resources"}, add));
  return rows;
}

}  // namespace batchloop
