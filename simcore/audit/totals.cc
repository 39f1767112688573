#include "simcore/audit/totals.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "simcore/model/result_files.h"
#include "simcore/model/time_span.h"

namespace batchloop {

namespace {

using Rows = std::span<const ResultRow>;

class Totals {
 public:
  Totals(const JsonValue& summary, bool exact, Audit& audit)
      : summary_(summary),
        figure_error_(exact ? 1e-12 : 1e-5),
        time_error_(exact ? 4 * std::numeric_limits<double>::epsilon() : 1e-9),
        audit_(audit) {
    if (const JsonValue at_start = summary["at_start"]; at_start.present())
      queue_counts_ = at_start["means_include_waiting"].Flag(false);
    if (const JsonValue window = summary["window"]; window.present()) {
      measured_ = {window["jobs_from"].NumberIfAny().value_or(-kNever),
                   window["jobs_to"].NumberIfAny().value_or(kNever)};
    }
  }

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
    double suspensions = 0;
    for (const ResultRow& job : jobs) suspensions += job.suspensions;
    if (suspensions > 0 || summary_["suspensions"].present()) Expect("suspensions", suspensions);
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
        if (!CountsInMeans(job) || std::isnan(job.*column)) continue;
        sum += job.*column;
        ++count;
      }
      const double mean = sum / std::max(1.0, count);
      // Each addition may round.
      Expect(key, mean, mean * (figure_error_ + count * std::numeric_limits<double>::epsilon()));
    }
  }

  void CheckPercentiles(Rows jobs) {
    std::vector<double> waits;
    for (const ResultRow& job : jobs) {
      if (CountsInMeans(job) && !std::isnan(job.wait)) waits.push_back(job.wait);
    }
    std::ranges::sort(waits);
    for (const auto& [key, percent] : {std::pair{"p50_waiting_time", 50U},
                                       {"p90_waiting_time", 90},
                                       {"p95_waiting_time", 95},
                                       {"p99_waiting_time", 99},
                                       {"max_waiting_time", 100}}) {
      if (waits.empty() || !summary_[key].present()) continue;
      const double wait = waits[(waits.size() * percent - 1) / 100];
      Expect(key, wait, wait * figure_error_);
    }
  }

  void CheckResizeTime(Rows jobs) {
    // Jobs that still run are in no table.
    if (audit_.unfinished > 0 || !summary_["resize_time"].present()) return;
    double sum = 0;
    for (const ResultRow& job : jobs) sum += job.resize_time;
    Expect("resize_time", sum, sum * (figure_error_ + 1e-9));
  }

  void CheckUse(const Tables& tables) {
    const Rows jobs = tables.jobs;
    // The allocations of jobs that still run are in no table.
    if (audit_.unfinished > 0 || jobs.empty()) return;
    const double first = std::max(WarmStartOf(summary_),
                                  std::ranges::min(jobs, {}, &ResultRow::submission).submission);
    double last = first;
    double node_seconds = 0;
    double sizes = 0;
    for (const ResultRow& period : tables.allocations) {
      last = std::max(last, period.finish);
      node_seconds += (period.finish - period.start) * period.nodes.size();
      sizes += period.nodes.size();
    }
    for (const HoldingRow& suspension : tables.suspensions)
      last = std::max(last, suspension.finish);
    const double rounding = 2 * time_error_ * std::max(std::abs(first), std::abs(last));
    Expect("makespan", last - first, rounding, "the tables");
    if (tables.uses) {
      for (const MeasuredUse& use : *tables.uses) ExpectUse(use, rounding);
      return;
    }
    const MeasuredUse summed{"utilization", Stated("nodes"), node_seconds, sizes};
    // Earlier releases have counted an oversubscribed node once for each of its jobs.
    const bool is_summed =
        !summary_["allow_oversubscription"].Flag(false) ||
        std::abs(Stated("utilization") - PartOf(summed)) <= ErrorOf(summed, rounding);
    ExpectUse(is_summed ? summed : UseOfBusyNodes(tables.allocations), rounding);
  }

 private:
  bool CountsInMeans(const ResultRow& job) const {
    return job.has_run() && !job.ran_at_start && !job.is_after_window &&
           (!job.waited_at_start || queue_counts_) &&
           !(job.submission < measured_.start || job.submission >= measured_.end);
  }

  MeasuredUse UseOfBusyNodes(Rows allocations) {
    std::vector<Occupation> claims;
    for (const ResultRow& period : allocations)
      claims.push_back({&period.id, period.start, period.finish, &period.nodes, {.cores = 1}});
    const HostRows all{.ids = {0, static_cast<uint32_t>(Stated("nodes"))}, .each = {.cores = 1}};
    return FollowOccupancy({&all, 1}, claims, {.reports_excess = false}, audit_).front();
  }

  double PartOf(const MeasuredUse& use) const {
    const double offered = Stated("makespan") * use.capacity;
    return offered > 0 ? use.seconds / offered : 0;
  }

  // `rounding` is the error of a time.
  double ErrorOf(const MeasuredUse& use, double rounding) const {
    return 1e-9 * PartOf(use) + PartOf({use.key, use.capacity, use.variation * rounding});
  }

  void ExpectUse(const MeasuredUse& use, double rounding) {
    if (use.capacity == 0 && !summary_[use.key].present()) return;
    // A spreadsheet may have cut the digits of a number of bytes.
    const double lost_digits = std::string_view(use.key).starts_with("memory") ? figure_error_ : 0;
    Expect(use.key, PartOf(use), ErrorOf(use, rounding) + lost_digits, "the tables");
  }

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
  bool queue_counts_ = false;
  TimeSpan measured_;
};

}  // namespace

double WarmStartOf(const JsonValue& summary) {
  const JsonValue at_start = summary["at_start"];
  return at_start.present() ? at_start["time"].NumberIfAny().value_or(0) : 0;
}

void CheckTotals(const JsonValue& summary, const Tables& tables, bool exact, Audit& audit) {
  Totals totals(summary, exact, audit);
  totals.CheckSummaryItself();
  totals.CheckCounts(tables.jobs);
  totals.CheckMeans(tables.jobs);
  totals.CheckPercentiles(tables.jobs);
  totals.CheckResizeTime(tables.jobs);
  totals.CheckUse(tables);
}

}  // namespace batchloop
