#include "clients/bridges/slurm/self_test.h"

#include <fmt/ranges.h>

#include <set>

#include "simcore/machine/flat_machine.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

using Json = nlohmann::json;

constexpr uint32_t kTestHosts = 4;
constexpr uint32_t kTestUser = 1'000'000;
constexpr int64_t kTestStart = 1'700'000'000 * SlurmDaemon::kSecond;

// A site of four hosts with four cores and a GPU each.
class TestSite {
 public:
  explicit TestSite(SlurmDaemon& daemon) : daemon_(daemon) {}

  absl::Status Launch() {
    const std::vector<ConfLine> lines = {{{"SchedulerType", "sched/backfill"}},
                                         {{"SelectType", "select/cons_tres"}},
                                         {{"SelectTypeParameters", "CR_Core_Memory"}}};
    MachineOptions hosts;
    hosts.cores = 4;
    hosts.gpus = 1;
    ASSIGN_OR_RETURN(const SiteConf conf,
                     AdaptConf({lines}, *MakeFlatMachine(kTestHosts, hosts),
                               {.private_folder = daemon_.enclosure().folder(),
                                .system_plugins = daemon_.installation().plugins}));
    RETURN_IF_ERROR(daemon_.Configure(conf, {{"tester", kTestUser}}));
    return daemon_.Launch(kTestStart);
  }

  absl::StatusOr<Json> Demand(const Json& request) {
    ASSIGN_OR_RETURN(Json reply, daemon_.Call(request));
    if (!reply.contains("error")) return reply;
    return absl::UnknownError(
        fmt::format("it refused {}: {}", request.dump(), reply["error"].dump()));
  }

  absl::StatusOr<uint32_t> Submit(uint32_t hosts, uint32_t cores_per_host, uint32_t minutes,
                                  Json more = Json::object()) {
    more.update({{"call", "submit"},
                 {"user", kTestUser},
                 {"min_nodes", hosts},
                 {"max_nodes", hosts},
                 {"min_cores", hosts * cores_per_host},
                 {"tasks", hosts * cores_per_host},
                 {"tasks_per_node", cores_per_host},
                 {"megabytes_per_node", 1},
                 {"minutes", minutes}});
    ASSIGN_OR_RETURN(const Json reply, Demand(more));
    return reply.at("id").get<uint32_t>();
  }

  // Follows Slurm's actions for up to `seconds`, as the bridge does, until the job has that state.
  absl::Status Await(uint32_t id, const std::string& state, int64_t seconds) {
    const int64_t limit = daemon_.now() + seconds * SlurmDaemon::kSecond;
    while (StateOf(id) != state) {
      ASSIGN_OR_RETURN(const bool acted, daemon_.RunUntil(limit));
      if (!acted)
        return absl::UnknownError(fmt::format("job {} was not {} within {} s", id, state, seconds));
      RETURN_IF_ERROR(ReadReports(false));
    }
    return absl::OkStatus();
  }

  absl::Status ReadReports(bool all) {
    ASSIGN_OR_RETURN(const Json reply,
                     Demand({{"call", "jobs"}, {"all", all}, {"with_cores", true}}));
    for (const Json& report : reply.at("jobs")) reports_[report.at("id")] = report;
    return absl::OkStatus();
  }

  std::string StateOf(uint32_t id) { return reports_.contains(id) ? reports_[id].at("state") : ""; }
  const Json& ReportOf(uint32_t id) { return reports_[id]; }
  int64_t seconds() const { return (daemon_.now() - kTestStart) / SlurmDaemon::kSecond; }

  // Whether the job has `count` different hosts, and on each so many CPUs and these cores.
  bool Holds(uint32_t id, size_t count, uint32_t cpus, const std::string& cores) {
    std::set<std::string> hosts;
    for (const Json& host : reports_[id].at("hosts")) {
      if (host.at(1) == cpus && host.at(2) == cores) hosts.insert(host.at(0).get<std::string>());
    }
    return hosts.size() == count && reports_[id].at("hosts").size() == count;
  }

 private:
  SlurmDaemon& daemon_;
  std::map<uint32_t, Json> reports_;
};

absl::Status Expect(bool holds, const char* what) {
  return holds ? absl::OkStatus() : absl::UnknownError(fmt::format("expected {}", what));
}

absl::Status RunKnownWorkload(TestSite& site) {
  RETURN_IF_ERROR(site.Launch());
  ASSIGN_OR_RETURN(const uint32_t first, site.Submit(3, 3, 30));
  RETURN_IF_ERROR(site.Await(first, "RUNNING", 10));
  RETURN_IF_ERROR(
      Expect(site.ReportOf(first).at("hosts").at(0).at(3) == 1, "a megabyte for a job"));
  RETURN_IF_ERROR(Expect(site.Holds(first, 3, 3, "0-2"), "3 cores on each of 3 hosts for a job"));

  ASSIGN_OR_RETURN(const uint32_t wide, site.Submit(kTestHosts, 1, 30, {{"exclusive", true}}));
  ASSIGN_OR_RETURN(const uint32_t brief, site.Submit(1, 2, 5, {{"gres", "gpu:1"}}));
  ASSIGN_OR_RETURN(const uint32_t lengthy, site.Submit(1, 2, 60));
  RETURN_IF_ERROR(site.Await(brief, "RUNNING", 90));
  const int64_t brief_start = site.seconds();
  RETURN_IF_ERROR(site.ReadReports(true));
  RETURN_IF_ERROR(Expect(site.ReportOf(wide).at("reason") == "Resources" &&
                             site.StateOf(lengthy) == "PENDING" && site.Holds(brief, 1, 2, "0-1"),
                         "backfilling to start the short job alone"));

  RETURN_IF_ERROR(site.Demand({{"call", "cancel"}, {"id", lengthy}}).status());
  RETURN_IF_ERROR(site.Demand({{"call", "complete"}, {"id", first}, {"status", 0}}).status());
  RETURN_IF_ERROR(site.Await(first, "COMPLETED", 1));
  RETURN_IF_ERROR(site.Await(brief, "TIMEOUT", 340));
  RETURN_IF_ERROR(
      Expect(site.seconds() >= brief_start + 299, "a time limit to hold in virtual time"));
  RETURN_IF_ERROR(site.Await(wide, "RUNNING", 65));
  RETURN_IF_ERROR(Expect(site.Holds(wide, kTestHosts, 4, "0-3"),
                         "the exclusive job to get the whole machine once it is free"));

  const Json host = site.ReportOf(wide).at("hosts").at(0).at(0);
  RETURN_IF_ERROR(site.Demand({{"call", "nodes"}, {"state", "down"}, {"nodes", host}}).status());
  RETURN_IF_ERROR(site.ReadReports(false));
  return Expect(site.StateOf(wide) == "PENDING", "a failed node to requeue its job");
}

}  // namespace

absl::Status SelfTest(SlurmDaemon& daemon) {
  TestSite site(daemon);
  absl::Status status = RunKnownWorkload(site);
  if (status.ok() || absl::IsCancelled(status)) return status;
  return absl::FailedPreconditionError(
      fmt::format("batchloop cannot run Slurm {}, which has failed the bridge's self-test: {}\n"
                  "The tested versions are {}; --slurm-root names another installation",
                  daemon.version(), MessageOf(status), fmt::join(kTestedSlurms, ", ")));
}

}  // namespace batchloop
