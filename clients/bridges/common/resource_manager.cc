#include "clients/bridges/common/resource_manager.h"

#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "simcore/base/overloaded.h"
#include "simcore/formats/text/calendar.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

// How long a manager may keep jobs waiting on an idle machine, with nothing more to come.
constexpr double kMaxIdleSeconds = 3600;
constexpr int64_t kMadeUpEpoch = 1'704'067'200;  // Monday, 1 January 2024
constexpr double kLatestDate = 4e9;
constexpr size_t kLongestName = 32;

class Lockstep {
 public:
  Lockstep(ResourceManager& manager, const BridgeContext& context)
      : manager_(manager), context_(context) {}

  absl::Status Run() {
    decisions_.emplace_back(Subscribe{{.scheduling_points = false, .next_event_time = true}});
    RETURN_IF_ERROR(Step(context_.simulation.info().start_time));
    while (reply_.status != RunStatus::kFinished) {
      if (decisions_.empty()) RETURN_IF_ERROR(Advance());
      if (!decisions_.empty()) RETURN_IF_ERROR(Step(reply_.time));
    }
    return absl::OkStatus();
  }

 private:
  // The manager goes first, and never past the machine's next event.
  absl::Status Advance() {
    const double next = reply_.next_event_time.value();
    const bool idle = next == kNever;
    const double limit = idle ? reply_.time + kMaxIdleSeconds : next;
    std::vector<Decision> decided;
    ASSIGN_OR_RETURN(const double reached, manager_.Think(limit, decided));
    if (decided.empty() && idle) {
      RETURN_IF_ERROR(manager_.GiveUp(decided));
      if (decided.empty()) return StalledError(reply_);
    }
    // The simulator's own clock rounds differently, so the event may lie just after `next`.
    if (decided.empty()) return Step(std::nextafter(next, kNever));
    if (reached > reply_.time) RETURN_IF_ERROR(Step(reached));
    decisions_.insert(decisions_.end(), decided.begin(), decided.end());
    return absl::OkStatus();
  }

  absl::Status Step(double until) {
    RETURN_IF_ERROR(context_.Step(decisions_, until, reply_));
    for (const Event& event : reply_.events) RETURN_IF_ERROR(Tell(event));
    return absl::OkStatus();
  }

  absl::Status Tell(const Event& event) {
    return std::visit(
        Overloaded{
            [this](const JobSubmitted& submitted) {
              requests_[submitted.job] = submitted.request;
              return submitted.held
                         ? absl::OkStatus()
                         : manager_.Submit(submitted.job, *submitted.request, decisions_);
            },
            [this](const JobQueued& queued) {
              const JobRequest& request = *requests_.at(queued.job);
              return queued.requeued ? manager_.Requeue(queued.job, request, decisions_)
                                     : manager_.Submit(queued.job, request, decisions_);
            },
            [this](const JobEnded& ended) {
              const auto request =
                  requests_.extract(ended.job);  // The manager may still refer to it.
              return manager_.End(ended);
            },
            [this](const NodesChanged& change) { return manager_.ChangeNodes(change); },
            [this](const ResizeRequested& request) { return manager_.Answer(request, decisions_); },
            [](const auto&) { return absl::OkStatus(); }},
        event.what);
  }

  ResourceManager& manager_;
  const BridgeContext& context_;
  absl::flat_hash_map<JobIndex, std::shared_ptr<const JobRequest>> requests_;
  std::vector<Decision> decisions_;
  StepReply reply_;
};

}  // namespace

void ResourceManager::Complain(const JobRequest& request, const std::string& fate) {
  Complaint& complaint = complaints_[fate];
  if (complaint.jobs++ == 0) complaint.first_id = request.id;
}

std::vector<std::string> ResourceManager::Complaints() const {
  std::vector<std::string> lines;
  lines.reserve(complaints_.size());
  for (const auto& [fate, complaint] : complaints_) {
    lines.push_back(complaint.jobs == 1
                        ? fmt::format("job {} {}", Quoted(complaint.first_id), fate)
                        : fmt::format("{} jobs {} (the first is {})", complaint.jobs, fate,
                                      Quoted(complaint.first_id)));
  }
  return lines;
}

absl::Status RunUnder(ResourceManager& manager, const BridgeContext& context) {
  absl::Status status = Lockstep(manager, context).Run();
  for (const std::string& line : manager.Complaints()) context.warn(line);
  return status;
}

absl::StatusOr<int64_t> EpochOffset(const BridgeContext& context) {
  const int64_t offset =
      context.simulation.info().start_time < kEarliestUnixTime ? kMadeUpEpoch : 0;
  if (!context.jobs.empty() && context.jobs.back().request.submit_time + offset > kLatestDate)
    return PastLimit("the last submission is", "{} s in Unix time, for a real resource manager",
                     kLatestDate);
  return offset;
}

std::vector<NodeRange> HostsOf(const Machine& machine) {
  std::vector<NodeRange> hosts(machine.num_hosts());
  for (uint32_t host = 0; host < hosts.size(); ++host)
    hosts[host] = machine.NodesOfHosts(NodeSet(NodeRange{host, host + 1})).ranges().front();
  return hosts;
}

std::vector<uint32_t> HostsTouching(const std::vector<NodeRange>& hosts, const NodeSet& nodes) {
  std::vector<uint32_t> touched;
  for (const NodeRange range : nodes.ranges()) {
    auto host = std::partition_point(hosts.begin(), hosts.end(),
                                     [range](NodeRange other) { return other.end <= range.begin; });
    for (; host != hosts.end() && host->begin < range.end; ++host) {
      if (touched.empty() || touched.back() != host - hosts.begin())
        touched.push_back(host - hosts.begin());
    }
  }
  return touched;
}

std::string PlainName(const std::string& name, const std::string& kind) {
  const auto is_plain = [](char letter) {
    return absl::ascii_islower(letter) || absl::ascii_isdigit(letter) || letter == '_' ||
           letter == '-' || letter == '.';
  };
  if (name.size() <= kLongestName && std::all_of(name.begin(), name.end(), is_plain) &&
      name != "root" && name != "batchloop")
    return !name.empty() && absl::ascii_islower(name.front()) ? name : kind + name;
  uint64_t hash = 0xcbf29ce484222325;  // FNV-1a, which is the same in every run
  for (const unsigned char letter : name) hash = (hash ^ letter) * 0x100000001b3;
  return fmt::format("{}-{:016x}", kind, hash);
}

}  // namespace batchloop
