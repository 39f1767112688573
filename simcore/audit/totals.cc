#include "simcore/audit/totals.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "simcore/model/result_files.h"

namespace batchloop {

namespace {

using Rows = std::span<const ResultRow>;

class Totals {
 public:
  Totals(const JsonValue& summary, bool exact, Audit& audit)
      : summary_(summary),
        figure_error_(exact ? 1e-12 : 1e-5),
        time_error_(exact ? 4 * std::numeric_limits<double>::epsilon() : 1e-9),
        audit_(audit) {}

  void CheckSummaryItself() {
    for (const char* key : {"format_version", "engine", "seed", "allow_oversubscription",
                            "kill_grace_seconds", "skipped_rows"}) {
      if (!summary_[key].present()) ReportMissing(key);
    }
    double skipped = 0;
    if (const JsonValue reasons = summary_["skipped_rows"]; reasons.present()) {
      reasons.ForEachElement([&skipped](const JsonValue& rows) {
        skipped += rows["count"].NumberIfAny().value_or(0);
      });
    }
    Expect("skipped", skipped, 0, "its skipped_rows");
  }

  void CheckCounts(Rows jobs) {
    const auto count = [jobs](ResultRow::State state) {
      return static_cast<double>(std::ranges::count(jobs, state, &ResultRow::state));
    };
    Expect("jobs", static_cast<double>(jobs.size() + audit_.unfinished), 0,
           "its unfinished ones and the rows of jobs.csv");
    Expect("completed", count(ResultRow::State::kCompleted));
    Expect("killed", count(ResultRow::State::kKilled));
    Expect("rejected", count(ResultRow::State::kRejected));
    Expect("failed", count(ResultRow::State::kFailed));
    if (!summary_["unfinished"].present()) ReportMissing("unfinished");
    // These include the jobs that have not ended.
    if (audit_.unfinished > 0) return;
    for (const auto& [key, column] : {std::pair{"reconfigurations", &ResultRow::reconfigurations},
                                      {"requeues", &ResultRow::requeues}}) {
      double sum = 0;
      for (const ResultRow& job : jobs) sum += job.*column;
      Expect(key, sum);
    }
  }

  void CheckMeans(Rows jobs) {
    const struct {
      const char* key;
      double ResultRow::*column;
      bool is_optional;
    } means[] = {{"mean_waiting_time", &ResultRow::wait, false},
                 {"mean_turnaround_time", &ResultRow::turnaround, false},
                 {"mean_bounded_slowdown", &ResultRow::bounded_slowdown, false},
                 {"mean_recorded_waiting_time", &ResultRow::recorded_wait, true},
                 {"mean_communication_time", &ResultRow::communication_time, true},
                 {"mean_communication_slowdown", &ResultRow::communication_slowdown, true}};
    for (const auto& [key, column, is_optional] : means) {
      if (is_optional && !summary_[key].present()) continue;
      double sum = 0;
      double count = 0;
      for (const ResultRow& job : jobs) {
        if (!job.has_run() || std::isnan(job.*column)) continue;
        sum += job.*column;
        ++count;
      }
      const double mean = sum / std::max(1.0, count);
      // Each addition may round.
      Expect(key, mean, mean * (figure_error_ + count * std::numeric_limits<double>::epsilon()));
    }
  }

  void CheckUse(Rows jobs, Rows allocations) {
    // The allocations of jobs that still run are in no table.
    if (audit_.unfinished > 0 || jobs.empty()) return;
    const double first = std::ranges::min(jobs, {}, &ResultRow::submission).submission;
    double last = first;
    double node_seconds = 0;
    double sizes = 0;
    for (const ResultRow& period : allocations) {
      last = std::max(last, period.finish);
      node_seconds += (period.finish - period.start) * period.nodes.size();
      sizes += period.nodes.size();
    }
    const double rounding = 2 * time_error_ * std::max(std::abs(first), std::abs(last));
    Expect("makespan", last - first, rounding, "the tables");
    const double capacity = Stated("makespan") * Stated("nodes");
    if (!(capacity > 0)) return Expect("utilization", 0, 0, "the tables");
    const double utilization = node_seconds / capacity;
    Expect("utilization", utilization, 1e-9 * utilization + sizes * rounding / capacity,
           "the tables");
  }

 private:
  double Stated(const char* key) const {
    return summary_[key].NumberIfAny().value_or(std::nan(""));
  }

  void ReportMissing(const char* key) { audit_.Add(fmt::format("{} lacks {}", kSummaryFile, key)); }

  void Expect(const char* key, double found, double tolerance = 0,
              const char* witness = "the rows of jobs.csv") {
    const double stated = Stated(key);
    if (std::isnan(stated)) return ReportMissing(key);
    if (std::abs(stated - found) <= tolerance) return;
    audit_.Add(
        fmt::format("{} has {} for {}, but {} give {}", kSummaryFile, stated, key, witness, found));
  }

  const JsonValue& summary_;
  double figure_error_;  // relative, as is the next
  double time_error_;
  Audit& audit_;
};

}  // namespace

void CheckTotals(const JsonValue& summary, Rows jobs, Rows allocations, bool exact, Audit& audit) {
  Totals totals(summary, exact, audit);
  totals.CheckSummaryItself();
  totals.CheckCounts(jobs);
  totals.CheckMeans(jobs);
  totals.CheckUse(jobs, allocations);
}

}  // namespace batchloop
