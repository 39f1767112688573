#pragma once

#include <memory>
#include <string>
#include <vector>

#include "simcore/formats/text/input_source.h"
#include "simcore/model/result_files.h"
#include "simcore/model/scenario.h"
#include "simcore/model/simulation.h"
#include "tests/support/files.h"

namespace batchloop {

// Pieces of an ElastiSim job list, as JSON. `more` holds further members.
std::string Idle(double seconds);
std::string CollectiveOf(const std::string& operation, const std::string& algorithm, double bytes,
                         double iterations = 1);
std::string TrafficOf(const std::string& pattern, double bytes);
std::string PhaseOf(const std::string& tasks, double iterations = 1, const std::string& more = "");
std::string App(const std::string& phases, const std::string& more = "");
std::string Rigid(double submit_time, uint32_t nodes, const std::string& application,
                  const std::string& more = "");
std::string Flexible(const std::string& type, double submit_time, CountRange nodes,
                     const std::string& application, const std::string& more = "");
std::string JobList(const std::vector<std::string>& jobs);

// An application of `iterations` idle iterations.
inline std::string Sleeps(double seconds, double iterations = 1) {
  return App(PhaseOf(Idle(seconds), iterations));
}

struct LogJob {
  double submit_time = 0;
  double run_time = 0;
  int64_t size = 1;
  double request = -1;
};
std::string SwfLog(const std::vector<LogJob>& jobs);

// A scenario whose files are in memory.
struct TestScenario {
  ScenarioSpec spec;
  Bundle files;

  // Adds an ElastiSim configuration with these members, in which every event calls the scheduler.
  TestScenario& Configure(const std::string& members);
  absl::StatusOr<std::unique_ptr<Simulation>> Open() const;
};

TestScenario OnFlatMachine(uint32_t nodes, const std::string& workload);
// `members` are those of the machine's description.
TestScenario OnGenerated(const std::string& members, const std::string& workload);
// SimGrid allows a process one platform, so tests in this process share tests/data/platform.xml.
TestScenario OnTestPlatform(const std::string& workload, EngineKind engine = EngineKind::kFast);

// Two jobs of one node each that write to the file system 10^12 times, so that no step can skip
// ahead.
TestScenario EndlessScenario();

// Jobs of all sizes that keep a queue, the same each time.
std::string BusyLog(uint32_t jobs, uint32_t nodes);

// A job of a job list that holds `nodes` for `seconds`.
std::string Holds(const std::string& id, double submit_time, uint32_t nodes, double seconds,
                  const std::string& more = "");

struct Results final : ResultSink {
  Bundle files;
  Summary summary;

  std::vector<Row> Table(const std::string& name = kJobsFile) const {
    return ParseCsv(files.at(name));
  }
  absl::Status BeginFile(std::string_view name) override;
  absl::Status Append(std::string_view bytes) override;

 private:
  std::string current_;
};

// These throw on a failure.
Results ResultsOf(Simulation& simulation);
Results RunPolicy(Simulation& simulation, const std::string& policy = "fcfs");
Results RunPolicy(const TestScenario& scenario, const std::string& policy = "fcfs");
StepReply Step(Simulation& simulation, const std::vector<Decision>& decisions = {},
               double until = kNever);

absl::Status TryStep(Simulation& simulation, const std::vector<Decision>& decisions,
                     double until = kNever);

// A reply in short, such as "10: ended 0, submitted 2".
std::string Describe(const StepReply& reply);

// The violations that `batchloop check` finds.
std::vector<std::string> Violations(const Results& results);

inline NodeList Nodes(uint32_t first, uint32_t last) { return {{first, last + 1}}; }
inline StartJob Start(uint32_t job, uint32_t first, uint32_t last) {
  return {JobIndex{job}, Nodes(first, last)};
}
inline ResizeJob Resize(uint32_t job, uint32_t first, uint32_t last) {
  return {JobIndex{job}, Nodes(first, last)};
}

}  // namespace batchloop
