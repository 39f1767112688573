#include <regex>

#include "clients/cpp/client.h"
#include "tests/support/matchers.h"
#include "tests/support/process.h"
#include "tests/support/scenarios.h"
#include "tests/support/service.h"

namespace batchloop {
namespace {

class Metrics : public ::testing::Test {
 protected:
  std::unique_ptr<RemoteSimulation> Create(const std::string& id) {
    return Must(client_.Create(log_.spec, log_.files, {.id = id}));
  }
  std::string Page() const { return HttpGet(address_, "/metrics"); }

  const TestScenario log_ = OnFlatMachine(8, BusyLog(200, 8));
  ServerProcess server_{{"--metrics", ":0", "--max-labelled-simulations", "2"}};
  const std::string address_ = server_.Logged("listening", "metrics").at(0);
  Client client_ = Must(Client::Connect(server_.address()));
};

TEST_F(Metrics, AreBoundedAndGoWithTheirSimulation) {
  EXPECT_THAT(address_, ::testing::StartsWith("127.0.0.1:"));
  Create("oldest");
  Create("b");
  const auto simulation = Create("a");
  Step(*simulation);
  EXPECT_BAD_INPUT(TryStep(*simulation, {Start(0, 9, 9)}), "no node 9");
  Step(*simulation, {Start(0, 0, 0)}, 5);
  const std::string page = Page();
  for (const char* line :
       {"batchloop_build_info{", "batchloop_simulations 3\n",
        "batchloop_virtual_time_seconds{simulation=\"a\"} 5\n",
        "batchloop_jobs{simulation=\"a\",state=\"running\"} 1\n",
        "batchloop_nodes{simulation=\"a\",state=\"allocated\"} 1\n",
        "batchloop_utilization_ratio{simulation=\"a\"} 0.125\n",
        "batchloop_decisions_total{simulation=\"a\",kind=\"start\"} 1\n",
        "batchloop_thinking_seconds_count{simulation=\"a\"} 1\n",
        "batchloop_refusals_total{reason=\"bad_nodes\"} 1\n",
        "batchloop_rpc_duration_seconds_count{method=\"StepStream\"} 3\n",
        "batchloop_worker_resident_bytes{worker=\"0\"}", "batchloop_worker_restarts_total 0\n"}) {
    EXPECT_THAT(page, HasSubstr(line));
  }
  EXPECT_THAT(page, Not(HasSubstr("oldest")));
  Must(client_.Delete("a"));
  EXPECT_THAT(Page(), AllOf(HasSubstr("oldest"), Not(HasSubstr("simulation=\"a\""))));
}

TEST_F(Metrics, CountTheResourcesOfSharedNodes) {
  const std::string asks = R"("num_cores": 3, "num_gpus_per_node": 1, "memory_per_node": 1000)";
  TestScenario shared =
      OnFlatMachine(2, JobList({Holds("a", 0, 1, 100, asks), Holds("b", 0, 1, 100, asks)}));
  shared.spec.machine = {.cores = 8, .gpus = 2, .memory = 4e6, .allocate = Allocate::kShares};
  const auto simulation = Must(client_.Create(shared.spec, shared.files, {.id = "a"}));
  Create("whole");
  Step(*simulation);
  const NodeShares shares = {{1, {3, 1, 1000}}};
  Step(*simulation,
       {StartJob{.job = JobIndex{0}, .nodes = Nodes(0, 0), .shares = shares},
        StartJob{.job = JobIndex{1}, .nodes = Nodes(0, 0), .shares = shares}},
       5);
  Step(*simulation, {SuspendJob{JobIndex{1}}}, 6);
  EXPECT_EQ(Must(simulation->WhyWaiting(JobIndex{1})).cause, WaitCause::kScheduler);
  EXPECT_BAD_INPUT(simulation->WhyWaiting(JobIndex{UINT32_MAX}), "no job");
  const std::string page = Page();
  for (const char* line : {"batchloop_jobs{simulation=\"a\",state=\"suspended\"} 1\n",
                           "batchloop_allocated_cores{simulation=\"a\"} 3\n",
                           "batchloop_allocated_gpus{simulation=\"a\"} 1\n",
                           "batchloop_allocated_memory_bytes{simulation=\"a\"} 2000\n",
                           "batchloop_machine_cores{simulation=\"a\"} 16\n",
                           "batchloop_machine_gpus{simulation=\"a\"} 4\n",
                           "batchloop_machine_memory_bytes{simulation=\"a\"} 8000000\n",
                           "batchloop_decisions_total{simulation=\"a\",kind=\"suspend\"} 1\n"}) {
    EXPECT_THAT(page, HasSubstr(line));
  }
  EXPECT_THAT(page, Not(HasSubstr("cores{simulation=\"whole\"}")));
}

TEST_F(Metrics, PrometheusScrapesARunAndAgreesWithItsSummary) {
  if (!HasTool("prometheus") || !HasTool("promtool")) GTEST_SKIP() << "prometheus is not installed";
  const TempDir folder;
  const std::string config = folder.Write(
      "prometheus.yml", fmt::format("{{global: {{scrape_interval: 200ms}}, scrape_configs: "
                                    "[{{job_name: b, static_configs: [{{targets: ['{}']}}]}}]}}",
                                    address_));
  const Process prometheus({"prometheus", "--config.file", config, "--storage.tsdb.path",
                            folder / "data", "--web.listen-address", "127.0.0.1:0"});
  const auto simulation = Create("a");
  EXPECT_BAD_INPUT(TryStep(*simulation, {Start(0, 0, 0)}), "no job");
  const Summary summary = RunPolicy(*simulation, "easy").summary;

  const Outcome check = RunCommand({"promtool", "check", "metrics"}, Page());
  EXPECT_EQ(check.status, 0) << check.err;

  std::string log;
  std::smatch listening;
  ASSERT_TRUE(Eventually([&] {
    return std::regex_search(log = prometheus.err(), listening,
                             std::regex("Listening on\" address=(\\S+)"));
  })) << log;
  const auto query = [&](const std::string& expression) {
    const std::string out =
        RunCommand({"promtool", "query", "instant", "http://" + listening.str(1), expression}).out;
    const size_t arrow = out.find("=> ");
    return arrow == std::string::npos ? -1 : std::stod(out.substr(arrow + 3));
  };
  ASSERT_TRUE(Eventually([&] { return query("batchloop_jobs{state='completed'}") == 200; }));
  EXPECT_GT(summary.mean_waiting_time, 1);
  EXPECT_NEAR(query("batchloop_job_wait_seconds_sum / batchloop_job_wait_seconds_count"),
              summary.mean_waiting_time, 1e-9);
  EXPECT_NEAR(query("batchloop_job_slowdown_ratio_sum / batchloop_job_slowdown_ratio_count"),
              summary.mean_bounded_slowdown, 1e-9);
  EXPECT_NEAR(query("batchloop_utilization_ratio"), summary.utilization, 1e-12);
}

}  // namespace
}  // namespace batchloop
