// Holds `easy` and `conservative` to their definitions, written out one second and one node at a
// time.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "tests/support/matchers.h"
#include "tests/support/random.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

constexpr int kNoTime = 1'000'000;

using Amounts = std::array<int, 3>;  // cores, GPUs and gigabytes
using Ids = std::vector<int>;

struct Node {
  Amounts has;
  bool in_partition = false;
};

struct Asked {
  int submission = 0;
  int run_time = 0;
  int walltime = 0;
  size_t size = 0;
  Amounts each;
  bool exclusive = false;
  bool wants_partition = false;
};

struct Site {
  bool shares = false;
  std::vector<Node> nodes;
  std::vector<Asked> jobs;
  // One window of maintenance, for the nodes below `nodes_in_window`.
  int window_start = 0;
  int window_end = 0;
  int nodes_in_window = 0;

  bool Suits(const Asked& job, int node) const {
    const auto& [has, in_partition] = nodes[node];
    return (in_partition || !job.wants_partition) && has[0] >= job.each[0] &&
           has[1] >= job.each[1] && has[2] >= job.each[2];
  }
  Amounts Takes(const Asked& job, int node) const {
    return shares && !job.exclusive ? job.each
                                    : Amounts{nodes[node].has[0], nodes[node].has[1], job.each[2]};
  }
};

Site RandomSite() {
  const auto pick = [](int least, int most) { return static_cast<int>(Pick(least, most)); };
  Site site{.shares = Pick(0, 3) > 0};
  const int kinds = pick(2, 4);
  for (int kind = 0; kind < kinds; ++kind) {
    const Node node{{pick(2, 8), pick(0, 2), pick(4, 16)},
                    kind == 0 || (kind > 1 && pick(0, 1) == 1)};
    site.nodes.insert(site.nodes.end(), Pick(1, 3), node);
  }
  // The first job tells the policy that not any node will do.
  site.jobs.push_back({0, 5, 10, 1, {1, 0, 1}, false, true});
  for (int time = 0, count = pick(10, 40); count > 0; --count) {
    Asked job{time += pick(0, 2),
              pick(1, 20),
              pick(0, 15),
              Pick(1, 4),
              {pick(1, 4), pick(0, 3) / 3, pick(1, 8)},
              pick(0, 7) == 0,
              pick(0, 3) == 0};
    job.walltime += job.run_time;
    size_t suitable = 0;
    for (int node = 0; node < std::ssize(site.nodes); ++node)
      suitable += site.Suits(job, node) ? 1 : 0;
    job.size = std::min(job.size, suitable);
    if (job.size > 0) site.jobs.push_back(job);
  }
  if (Pick(0, 2) == 0) {
    site.window_start = pick(10, 80);
    site.window_end = site.window_start + pick(1, 30);
    site.nodes_in_window = pick(1, static_cast<int>(site.nodes.size()));
  }
  return site;
}

TestScenario ScenarioOf(const Site& site) {
  std::vector<std::string> kinds;
  kinds.reserve(site.nodes.size());
  for (const auto& [has, in_partition] : site.nodes) {
    kinds.push_back(fmt::format(
        R"({{"count": 1, "cores": {}, "gpus": {}, "memory": "{}G", "partitions": ["{}"]}})", has[0],
        has[1], has[2], in_partition ? "some" : "others"));
  }
  std::vector<std::string> jobs;
  jobs.reserve(site.jobs.size());
  for (const Asked& job : site.jobs) {
    jobs.push_back(Holds(
        std::to_string(jobs.size()), job.submission, job.size, job.run_time,
        fmt::format(
            R"("walltime": {}, "num_cores_per_node": {}, "num_gpus_per_node": {}, "memory_per_node": "{}G", "exclusive": {}{})",
            job.walltime, job.each[0], job.each[1], job.each[2], job.exclusive,
            job.wants_partition ? R"(, "partition": "some")" : "")));
  }
  TestScenario scenario =
      OnGenerated(fmt::format(R"("node_kinds": [{}])", fmt::join(kinds, ",\n")), JobList(jobs));
  if (site.shares) scenario.spec.machine.allocate = Allocate::kShares;
  if (site.nodes_in_window > 0) {
    scenario.spec.failures.outages = "outages";
    scenario.files["outages"] =
        fmt::format("start,end,nodes,kind\n{},{},0-{},maintenance\n", site.window_start,
                    site.window_end, site.nodes_in_window - 1);
  }
  return scenario;
}

// A table of what is planned on each node at each second.
class Plan {
 public:
  explicit Plan(const Site& site)
      : starts(site.jobs.size(), kNoTime),
        site_(site),
        nodes_(site.jobs.size()),
        used_(site.nodes.size(), std::vector<Amounts>(2000)) {}

  // The nodes that have room for the job for all of its walltime, from `start` on.
  Ids NodesFor(size_t index, int start) const {
    const Asked& job = site_.jobs[index];
    Ids found;
    for (int node = 0; node < std::ssize(site_.nodes); ++node) {
      bool fits =
          site_.Suits(job, node) && (node >= site_.nodes_in_window || start >= site_.window_end ||
                                     start + job.walltime <= site_.window_start);
      const Amounts takes = site_.Takes(job, node);
      for (int second = start; fits && second < start + job.walltime; ++second) {
        for (size_t i = 0; i < takes.size(); ++i)
          fits &= used_[node].at(second)[i] + takes[i] <= site_.nodes[node].has[i];
      }
      if (fits) found.push_back(node);
    }
    return found;
  }
  bool Fits(size_t job, int start) const {
    return NodesFor(job, start).size() >= site_.jobs[job].size;
  }
  int FirstFit(size_t job, int from) const {
    while (!Fits(job, from)) ++from;
    return from;
  }

  // On as many of `nodes` as it needs, from the first on.
  void Book(size_t job, int start, Ids nodes) {
    nodes.resize(std::min(nodes.size(), site_.jobs[job].size));
    starts[job] = start;
    nodes_[job] = std::move(nodes);
    Change(job, 1);
  }
  Ids Withdraw(size_t job) {
    Change(job, -1);
    starts[job] = kNoTime;
    return nodes_[job];
  }

  // Takes off the jobs that end now. Returns whether any did, or the window began or ended.
  bool Advance(int now) {
    bool changed =
        site_.nodes_in_window > 0 && (now == site_.window_start || now == site_.window_end);
    for (size_t job = 0; job < starts.size(); ++job) {
      if (starts[job] + site_.jobs[job].run_time != now) continue;
      Change(job, -1);
      changed = true;
    }
    return changed;
  }

  std::vector<int> starts;

 private:
  void Change(size_t index, int sign) {
    const Asked& job = site_.jobs[index];
    for (const int node : nodes_[index]) {
      const Amounts takes = site_.Takes(job, node);
      for (int second = starts[index]; second < starts[index] + job.walltime; ++second) {
        for (size_t i = 0; i < takes.size(); ++i) used_[node].at(second)[i] += sign * takes[i];
      }
    }
  }

  const Site& site_;
  std::vector<Ids> nodes_;
  std::vector<std::vector<Amounts>> used_;
};

// Starts the job now if the head can then still start at `shadow`. It prefers the nodes on which
// the head loses nothing.
void TryToBackfill(size_t job, size_t head, int now, int shadow, Plan& plan) {
  const Ids for_head = plan.NodesFor(head, shadow);
  Ids nodes = plan.NodesFor(job, now);
  std::stable_partition(nodes.begin(), nodes.end(), [&](int node) {
    plan.Book(job, now, {node});
    const bool is_harmless = plan.NodesFor(head, shadow) == for_head;
    plan.Withdraw(job);
    return is_harmless;
  });
  plan.Book(job, now, nodes);
  if (!plan.Fits(head, shadow)) plan.Withdraw(job);
}

std::vector<int> ObviousMixedEasy(const Site& site) {
  Plan plan(site);
  for (int now = 0; std::count(plan.starts.begin(), plan.starts.end(), kNoTime) > 0; ++now) {
    const auto arrives = [now](const Asked& job) { return job.submission == now; };
    if (!plan.Advance(now) && std::none_of(site.jobs.begin(), site.jobs.end(), arrives)) continue;
    size_t head = 0;
    int shadow = kNoTime;
    for (size_t job = 0; job < site.jobs.size() && site.jobs[job].submission <= now; ++job) {
      if (plan.starts[job] != kNoTime) continue;
      if (shadow != kNoTime) {
        if (plan.Fits(job, now)) TryToBackfill(job, head, now, shadow, plan);
      } else if (plan.Fits(job, now)) {
        plan.Book(job, now, plan.NodesFor(job, now));
      } else {
        head = job;
        shadow = plan.FirstFit(job, now);
      }
    }
  }
  return plan.starts;
}

// Whenever room changes, each job in turn moves up if it can. Otherwise it keeps its nodes.
std::vector<int> ObviousMixedConservative(const Site& site) {
  Plan plan(site);
  for (int now = 0; now <= *std::max_element(plan.starts.begin(), plan.starts.end()); ++now) {
    const bool moves = plan.Advance(now);
    for (size_t job = 0; job < site.jobs.size() && site.jobs[job].submission <= now; ++job) {
      const int promised = plan.starts[job];
      if (promised != kNoTime && (!moves || promised < now)) continue;
      const Ids kept = promised != kNoTime ? plan.Withdraw(job) : Ids();
      const int start = plan.FirstFit(job, now);
      plan.Book(job, start, start < promised ? plan.NodesFor(job, start) : kept);
    }
  }
  return plan.starts;
}

void CheckAgainst(const std::string& policy, std::vector<int> (*definition)(const Site&)) {
  int overtaken = 0;
  CheckProperty(200, [&] {
    const Site site = RandomSite();
    TestScenario scenario = ScenarioOf(site);
    const Results results = RunPolicy(scenario, policy);
    const std::vector<double> starts = Column(results.Table(), "starting_time");
    const std::vector<int> expected = definition(site);
    Require(std::equal(starts.begin(), starts.end(), expected.begin(), expected.end()),
            fmt::format("{}\ninstead of {}\nshares: {}\n{}\n{}\n{}", fmt::join(starts, " "),
                        fmt::join(expected, " "), site.shares, scenario.files["machine"],
                        scenario.files["workload"], scenario.files["outages"]));
    overtaken += std::is_sorted(starts.begin(), starts.end()) ? 0 : 1;
  });
  EXPECT_GT(overtaken, 100) << "too few of the cases backfill at all";
}

TEST(Easy, EqualsItsDefinitionOnMixedMachines) { CheckAgainst("easy", ObviousMixedEasy); }

TEST(Conservative, EqualsItsDefinitionOnMixedMachines) {
  CheckAgainst("conservative", ObviousMixedConservative);
}

}  // namespace
}  // namespace batchloop
