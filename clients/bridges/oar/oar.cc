#include "clients/bridges/oar/oar.h"

#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "clients/bridges/oar/oar_site.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

using Json = nlohmann::json;

constexpr double kLongestWalltime = 1e9;
// When to look again at a job that is overdue in OAR's own plan.
constexpr double kRetrySeconds = 60;

struct OarJob {
  JobIndex index{};
  const JobRequest* request = nullptr;
  double deadline = kNever;  // once it runs
};

// Does what OAR's daemons do around the meta-scheduler: it runs that after each change and at each
// planned start, and kills jobs at their walltimes.
class OarManager final : public ResourceManager {
 public:
  OarManager(OarSite site, int64_t offset, const BridgeContext& context)
      : site_(std::move(site)),
        offset_(offset),
        hosts_(HostsOf(context.machine)),
        now_(context.simulation.info().start_time) {}

  absl::Status Submit(JobIndex job, const JobRequest& request,
                      std::vector<Decision>& decisions) override {
    Json call = {{"call", "submit"},
                 {"resources", RigidSizeOf(request)},
                 {"user", PlainName(request.user, "user")},
                 {"project", PlainName(request.account, "project")},
                 {"queue", request.partition}};
    if (request.walltime != kNever)
      call["walltime"] =
          static_cast<int64_t>(std::clamp(std::ceil(request.walltime), 1.0, kLongestWalltime));
    ASSIGN_OR_RETURN(const Json reply, Call(std::move(call)));
    if (reply.contains("error")) {
      Complain(request, "refused by OAR: " + reply["error"].get<std::string>());
      decisions.emplace_back(RejectJob{job});
    } else {
      jobs_[ids_[job] = reply.at("id")] = {job, &request};
      next_pass_ = now_;
    }
    return absl::OkStatus();
  }

  absl::Status End(const JobEnded& ended) override {
    return Withdraw(ended.job, ended.outcome == JobOutcome::kCompleted);
  }

  absl::Status ChangeNodes(const NodesChanged& change) override {
    next_pass_ = now_;
    return Call({{"call", "set_state"},
                 {"hosts", HostsTouching(hosts_, change.nodes)},
                 {"state", change.availability == Availability::kUp ? "Alive" : "Suspected"}})
        .status();
  }

  absl::Status Requeue(JobIndex job, const JobRequest& request,
                       std::vector<Decision>& decisions) override {
    RETURN_IF_ERROR(Withdraw(job, false));
    return Submit(job, request, decisions);
  }

  absl::StatusOr<double> Think(double limit, std::vector<Decision>& decisions) override {
    while (decisions.empty()) {
      const auto first = std::min_element(
          jobs_.begin(), jobs_.end(),
          [](const auto& a, const auto& b) { return a.second.deadline < b.second.deadline; });
      const double deadline = first != jobs_.end() ? first->second.deadline : kNever;
      const double due = std::max(now_, std::min(deadline, next_pass_));
      if (due >= limit && due > now_) return now_ = limit;
      now_ = due;
      if (deadline > now_) {
        RETURN_IF_ERROR(Pass(decisions));
      } else {
        Complain(*first->second.request, "killed at a walltime that OAR has set");
        decisions.emplace_back(KillJob{first->second.index});
      }
    }
    return now_;
  }

  absl::Status GiveUp(std::vector<Decision>& decisions) override {
    for (const auto& [id, job] : jobs_) {
      if (job.deadline != kNever) continue;
      Complain(*job.request, "rejected, since OAR has planned no start");
      decisions.emplace_back(RejectJob{job.index});
    }
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<Json> Call(Json call) {
    call["now"] = static_cast<int64_t>(now_) + offset_;
    return site_.enclosure->Ask(*site_.agent, call);
  }

  absl::Status Withdraw(JobIndex job, bool completed) {
    const auto id = ids_.extract(job);
    if (id.empty()) return absl::OkStatus();
    jobs_.erase(id.mapped());
    next_pass_ = now_;
    return Call({{"call", "end"},
                 {"id", id.mapped()},
                 {"state", completed ? "Terminated" : "Error"}})
        .status();
  }

  absl::Status Pass(std::vector<Decision>& decisions) {
    next_pass_ = kNever;
    if (std::all_of(jobs_.begin(), jobs_.end(),
                    [](const auto& job) { return job.second.deadline != kNever; }))
      return absl::OkStatus();
    ASSIGN_OR_RETURN(const Json reply, Call({{"call", "schedule"}}));
    for (const Json& id : reply.at("ended")) {
      const OarJob& job = jobs_.at(id);
      Complain(*job.request,
               job.deadline != kNever ? "killed by OAR to make room" : "given up by OAR");
      decisions.emplace_back(KillJob{job.index});
    }
    for (const Json& start : reply.at("started")) {
      OarJob& job = jobs_.at(start.at("id"));
      job.deadline = now_ + start.at("walltime").get<double>();
      // The simulator ends a job at its own walltime, however the two clocks round.
      if (start.at("walltime") >= job.request->walltime) job.deadline += 1;
      NodeList nodes;
      for (const uint32_t resource : start.at("resources"))
        nodes.Append(NodeRange{resource - 1, resource});
      decisions.emplace_back(StartJob{job.index, std::move(nodes)});
    }
    if (const Json& planned = reply.at("next_start"); !planned.is_null()) {
      const auto time = static_cast<double>(planned.get<int64_t>() - offset_);
      next_pass_ = time > now_ ? time : now_ + kRetrySeconds;
    }
    return absl::OkStatus();
  }

  OarSite site_;
  int64_t offset_;
  std::vector<NodeRange> hosts_;
  double now_;
  double next_pass_ = kNever;
  std::map<int64_t, OarJob> jobs_;  // by OAR's id
  absl::flat_hash_map<JobIndex, int64_t> ids_;
};

}  // namespace

absl::Status RunOar(const OarOptions& options, const BridgeContext& context) {
  ASSIGN_OR_RETURN(const int64_t offset, EpochOffset(context));
  ASSIGN_OR_RETURN(
      OarSite site,
      OarSite::Start(options, static_cast<int64_t>(context.simulation.info().start_time) + offset,
                     context));
  OarManager manager(std::move(site), offset, context);
  return RunUnder(manager, context);
}

}  // namespace batchloop
