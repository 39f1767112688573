#include "simcore/workload/stated_traffic.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <map>
#include <numeric>

#include "simcore/model/formula_scope.h"

namespace batchloop {
namespace {

class Tally {
 public:
  explicit Tally(const FormulaScope& scope) : scope_(scope) {}

  // What waits for a runtime argument counts as 1.
  double ValueOf(const Formula& formula) const {
    const double value = scope_.Evaluate(formula);
    return std::isnan(value) ? 1 : value;
  }

  void Add(const std::vector<Task>& tasks, double outer_times) {
    for (const Task& task : tasks) {
      const double times = outer_times * ValueOf(task.iterations);
      if (const auto* sequence = std::get_if<SequenceTask>(&task.body)) Add(sequence->tasks, times);
      if (const auto* collective = std::get_if<CollectiveTask>(&task.body)) {
        const TrafficPattern like = collective->algorithm == Algorithm::kRing
                                        ? TrafficPattern::kRingClockwise
                                        : TrafficPattern::kAllToAll;
        bytes_[std::string(kTrafficPatternNames[Raw(like)])] +=
            times * ValueOf(collective->bytes) * scope_.num_nodes;
      }
      if (const auto* exchange = std::get_if<ExchangeTask>(&task.body)) {
        bytes_[std::string(kTrafficPatternNames[Raw(TrafficPattern::kRing)])] +=
            times * ValueOf(exchange->bytes) * 2 * scope_.num_nodes;
      }
      const Traffic* traffic = TrafficOf(task);
      if (traffic == nullptr) continue;
      if (traffic->pattern == TrafficPattern::kMatrix) {
        bytes_[fmt::format("{}", fmt::join(traffic->matrix, " "))] +=
            times * std::accumulate(traffic->matrix.begin(), traffic->matrix.end(), 0.0);
      } else {
        bytes_[std::string(kTrafficPatternNames[Raw(traffic->pattern)])] +=
            times * ValueOf(traffic->bytes);
      }
    }
  }

  const std::string* Heaviest() const {
    const auto most =
        std::max_element(bytes_.begin(), bytes_.end(),
                         [](const auto& a, const auto& b) { return a.second < b.second; });
    return most != bytes_.end() ? &most->first : nullptr;
  }

 private:
  const FormulaScope& scope_;
  std::map<std::string, double> bytes_;
};

}  // namespace

void StateTraffic(Workload& workload) {
  const Named<double> no_arguments;
  for (Job& job : workload.jobs) {
    JobRequest& request = job.request;
    if (!job.application || FindOrNull(request.attributes, kTrafficAttribute) != nullptr) continue;
    const FormulaScope scope{job, no_arguments,
                             std::max(request.nodes.min, request.preferred_nodes),
                             request.gpus_per_node.min};
    Tally tally(scope);
    for (const Phase& phase : job.application->phases)
      tally.Add(phase.tasks, tally.ValueOf(phase.iterations));
    if (const std::string* pattern = tally.Heaviest())
      request.attributes.emplace_back(kTrafficAttribute, *pattern);
  }
}

}  // namespace batchloop
