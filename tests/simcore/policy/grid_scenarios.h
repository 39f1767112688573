#pragma once

#include <fmt/format.h>

#include "simcore/policy/policies.h"
#include "tests/support/matchers.h"
#include "tests/support/random.h"
#include "tests/support/scenarios.h"

namespace batchloop {

inline constexpr double kHour = 3600;

// One value for each hour, from time 0 on.
inline std::string SeriesTable(const std::vector<double>& values) {
  std::string table = "time,value\n";
  for (size_t i = 0; i < values.size(); ++i)
    table += fmt::format("{},{}\n", static_cast<double>(i) * kHour, values[i]);
  return table;
}

// A busy node adds 100 W. The carbon intensity is hourly, and repeats.
inline TestScenario WithCarbon(TestScenario scenario, const std::vector<double>& grams,
                               double idle_watts = 0) {
  scenario.spec.machine.watts = fmt::format("idle={},busy={}", idle_watts, idle_watts + 100);
  scenario.files[scenario.spec.carbon = "carbon"] = SeriesTable(grams);
  scenario.spec.grid_repeat = true;
  return scenario;
}

// A job whose walltime is its run time.
inline std::string Exact(const std::string& id, double submit_time, uint32_t nodes, double seconds,
                         const std::string& more = "") {
  return Holds(id, submit_time, nodes, seconds,
               fmt::format(R"("walltime": {}{}{})", seconds, more.empty() ? "" : ", ", more));
}

inline std::vector<double> ColumnOf(const Results& results, const std::string& column) {
  std::vector<double> values;
  for (const Row& job : results.Table()) values.push_back(job[column]);
  return values;
}

}  // namespace batchloop
