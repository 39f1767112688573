#include "clients/bridges/oar/oar.h"

#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "clients/bridges/common/hosts.h"
#include "clients/bridges/oar/oar_site.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

using Json = nlohmann::json;

constexpr double kLongestWalltime = 1e9;
// When to look again at a job that is overdue in OAR's own plan.
constexpr double kRetrySeconds = 60;

struct OarJob {
  const ManagedJob* managed = nullptr;
  double deadline = kNever;  // once it runs
};

// Does what OAR's daemons do around the meta-scheduler: it runs that after each change and at each
// planned start, and kills jobs at their walltimes.
class OarManager final : public ResourceManager {
 public:
  OarManager(OarSite site, const OarResources& resources, int64_t offset,
             const BridgeContext& context)
      : site_(std::move(site)),
        resources_(resources),
        machine_(context.machine.info()),
        offset_(offset),
        now_(context.simulation.info().start_time) {}

  absl::Status Submit(const ManagedJob& job, std::vector<Decision>& decisions) override {
    const JobRequest& request = *job.request;
    Json call = {{"call", "submit"},
                 {"choices", resources_.ChoicesFor(job, *this)},
                 {"user", PlainName(request.user, "user")},
                 {"project", PlainName(request.account, "project")},
                 {"queue", request.partition}};
    if (call["choices"].empty()) {
      Complain(request,
               "rejected: too few hosts have the cores, the memory and the GPUs asked for");
      decisions.emplace_back(RejectJob{job.index});
      return absl::OkStatus();
    }
    if (request.walltime != kNever)
      call["walltime"] =
          static_cast<int64_t>(std::clamp(std::ceil(request.walltime), 1.0, kLongestWalltime));
    ASSIGN_OR_RETURN(const Json reply, Call(std::move(call)));
    if (reply.contains("error")) {
      Complain(request, "refused by OAR: " + reply["error"].get<std::string>());
      decisions.emplace_back(RejectJob{job.index});
    } else {
      NoteWhatIsLeftOut(request, reply.at("has_queue"));
      jobs_[ids_[job.index] = reply.at("id")] = {&job};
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
                 {"hosts", HostsTouching(resources_.hosts(), change.nodes)},
                 {"state", change.availability == Availability::kUp ? "Alive" : "Suspected"}})
        .status();
  }

  absl::Status Requeue(const ManagedJob& job, std::vector<Decision>& decisions) override {
    RETURN_IF_ERROR(Withdraw(job.index, false));
    return Submit(job, decisions);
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
        Complain(*first->second.managed->request, "killed at a walltime that OAR has set");
        decisions.emplace_back(KillJob{first->second.managed->index});
      }
    }
    return now_;
  }

  absl::Status GiveUp(std::vector<Decision>& decisions) override {
    for (const auto& [id, job] : jobs_) {
      if (job.deadline != kNever) continue;
      Complain(*job.managed->request, "rejected, since OAR has planned no start");
      decisions.emplace_back(RejectJob{job.managed->index});
    }
    return absl::OkStatus();
  }

 private:
  // A partition of the machine holds without a queue, through the job's nodes.
  void NoteWhatIsLeftOut(const JobRequest& request, bool has_queue) {
    if (!request.partition.empty() && !has_queue && machine_.partitions.empty())
      Complain(request, "sent to the default queue, since OAR has no " + Quoted(request.partition));
    if (!QosOf(request).empty())
      Complain(request, fmt::format("submitted without the qos {}, since OAR has none",
                                    Quoted(QosOf(request))));
  }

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
      Complain(*job.managed->request,
               job.deadline != kNever ? "killed by OAR to make room" : "given up by OAR");
      decisions.emplace_back(KillJob{job.managed->index});
    }
    for (const Json& start : reply.at("started")) {
      OarJob& job = jobs_.at(start.at("id"));
      job.deadline = now_ + start.at("walltime").get<double>();
      // The simulator ends a job at its own walltime, however the two clocks round.
      if (start.at("walltime") >= job.managed->request->walltime) job.deadline += 1;
      decisions.emplace_back(resources_.StartOf(*job.managed, start.at("resources")));
    }
    if (const Json& planned = reply.at("next_start"); !planned.is_null()) {
      const auto time = static_cast<double>(planned.get<int64_t>() - offset_);
      next_pass_ = time > now_ ? time : now_ + kRetrySeconds;
    }
    return absl::OkStatus();
  }

  OarSite site_;
  const OarResources& resources_;
  const MachineInfo& machine_;
  int64_t offset_;
  double now_;
  double next_pass_ = kNever;
  std::map<int64_t, OarJob> jobs_;  // by OAR's id
  absl::flat_hash_map<JobIndex, int64_t> ids_;
};

}  // namespace

absl::Status RunOar(const OarOptions& options, const BridgeContext& context) {
  ASSIGN_OR_RETURN(const int64_t offset, EpochOffset(context));
  const OarResources resources(context.machine, context.settings.options.machine.allocate);
  ASSIGN_OR_RETURN(
      OarSite site,
      OarSite::Start(options, resources,
                     static_cast<int64_t>(context.simulation.info().start_time) + offset, context));
  OarManager manager(std::move(site), resources, offset, context);
  return RunUnder(manager, context);
}

}  // namespace batchloop
