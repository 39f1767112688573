#include "simcore/audit/resource_rules.h"

#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "simcore/audit/suitability.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/result_files.h"

namespace batchloop {

namespace {

// The rows of shares.csv or suspensions.csv that have one index.
using Parts = std::span<const HoldingRow>;

Parts PartsWith(Parts rows, uint32_t index) {
  return {std::ranges::lower_bound(rows, index, {}, &HoldingRow::index),
          std::ranges::upper_bound(rows, index, {}, &HoldingRow::index)};
}

ResourceAmounts SumOf(Parts parts) {
  ResourceAmounts sum;
  for (const HoldingRow& part : parts) {
    const double nodes = part.nodes.size();
    sum = {sum.cores + nodes * part.each.cores, sum.memory + nodes * part.each.memory,
           sum.gpus + nodes * part.each.gpus};
  }
  return sum;
}

// Whether the parts have each of `nodes` once, and no others.
bool MakeUp(Parts parts, const NodeSet& nodes) {
  NodeSet together;
  uint64_t count = 0;
  for (const HoldingRow& part : parts) {
    together.Add(part.nodes);
    count += part.nodes.size();
  }
  return together == nodes && count == nodes.size();
}

bool DescribeAllNodes(std::span<const HostRows> hosts, uint32_t nodes) {
  uint32_t next = 0;
  for (const HostRows& rows : hosts) {
    if (rows.ids.begin != next || !(rows.each.cores >= 1)) return false;
    next = rows.ids.end;
  }
  return next == nodes;
}

// What the other tables have of one job in jobs.csv.
struct JobHoldings {
  const RequestRow* request = nullptr;
  double suspensions = 0;
  // Of its last attempt.
  double rows = 0;
  double held_seconds = 0;
  double suspended_seconds = 0;
  bool has_its_totals = false;
};

class ResourceAuditor {
 public:
  ResourceAuditor(const ResourceRows& rows, const ResourceRules& rules, Audit& audit)
      : rows_(rows), rules_(rules), suitability_(rows.hosts), audit_(audit) {
    for (const HostRows& hosts : rows.hosts) states_memory_ |= hosts.each.memory > 0;
    for (const RequestRow& job : rows.jobs) {
      if (!jobs_.emplace(job.index, JobHoldings{&job}).second)
        Report(job.id, "has the job_index {} of another job", job.index);
    }
  }

  MeasuredUses Run() {
    for (const HoldingRow& allocation : rows_.allocations) CheckAllocation(allocation);
    for (const HoldingRow& share : rows_.shares) {
      if (PartsWith(rows_.allocations, share.index).size() != 1)
        Report(share.id, "has a share that is not of one allocation");
    }
    for (Parts rest = rows_.suspensions; !rest.empty();) {
      const Parts parts = PartsWith(rest, rest.front().index);
      CheckSuspension(parts);
      rest = rest.subspan(parts.size());
    }
    for (const RequestRow& job : rows_.jobs) CheckJob(jobs_[job.index]);

    // Where cores are allocated, each id is a node of one core.
    const HostRows cores{.ids = {0, rules_.nodes}, .each = {.cores = 1}};
    return FollowOccupancy(
        rules_.counts_cores ? std::span(&cores, 1) : std::span(rows_.hosts), claims_,
        {!rules_.oversubscribed && !rules_.counts_cores, rules_.memory_error}, audit_);
  }

 private:
  // Null for a job that has not ended, since jobs.csv lacks it.
  JobHoldings* JobOf(const HoldingRow& row) {
    const auto found = jobs_.find(row.job);
    if (found != jobs_.end() && found->second.request->id == row.id) return &found->second;
    if (found != jobs_.end() || audit_.unfinished == 0)
      Report(row.id, "has a row with the job_index {}, which is not its own", row.job);
    return nullptr;
  }

  void CheckAllocation(const HoldingRow& allocation) {
    const Parts parts = PartsWith(rows_.shares, allocation.index);
    if (rules_.counts_cores) {
      claims_.push_back(
          {&allocation.id, allocation.start, allocation.finish, &allocation.nodes, {.cores = 1}});
    } else if (!MakeUp(parts, allocation.nodes) || !AreAllLike(parts, allocation)) {
      Report(allocation.id, "has an allocation at {} that its rows in {} do not make up",
             allocation.start, kSharesFile);
    }
    for (const HoldingRow& part : parts) AddClaim(part, allocation.whole_nodes);

    JobHoldings* const job = JobOf(allocation);
    if (job == nullptr) return;
    const RequestRow& request = *job->request;
    if (const std::string fault = suitability_.FaultOf(request, allocation.nodes); !fault.empty())
      Report(request.id, "runs on {} at {}, {}", ToString(allocation.nodes.ranges()),
             allocation.start, fault);
    if (!rules_.counts_cores) CheckRequest(request, allocation, parts);
    if (request.suspensions > 0)
      by_job_and_finish_.emplace(std::pair(allocation.job, allocation.finish), &allocation);
    if (!(allocation.start >= request.start)) return;
    ++job->rows;
    job->held_seconds += allocation.finish - allocation.start;
    const ResourceAmounts sum =
        rules_.counts_cores ? ResourceAmounts{1.0 * allocation.nodes.size()} : SumOf(parts);
    job->has_its_totals |= allocation.start == std::max(request.start, rules_.warm_start) &&
                           sum.cores == request.allocated.cores &&
                           sum.gpus == request.allocated.gpus &&
                           IsSameMemory(sum.memory, request.allocated.memory);
  }

  void CheckRequest(const RequestRow& job, const HoldingRow& allocation, Parts parts) {
    const auto expect = [&](double has, double asked, const char* what, double error = 0) {
      if (has < asked * (1 - error))
        Report(job.id, "has {} {} at {}, but has asked for {}", has, what, allocation.start, asked);
    };
    const ResourceAmounts sum = SumOf(parts);
    // Whole nodes, or Slurm, may give a job more cores than it names. Those need no memory.
    const bool has_named_cores = sum.cores == job.total.cores;
    for (const HoldingRow& part : parts) {
      expect(part.each.cores, std::max(1.0, job.per_node.cores), "cores on a node");
      expect(part.each.gpus, job.per_node.gpus, "GPUs on a node");
      const double by_core =
          job.memory_per_core *
          (has_named_cores ? part.each.cores : std::max(1.0, job.per_node.cores));
      expect(part.each.memory, job.per_node.memory > 0 ? job.per_node.memory : by_core,
             "bytes of memory on a node", rules_.memory_error);
    }
    if (job.per_node.memory == 0 && !has_named_cores)
      expect(sum.memory, job.memory_per_core * job.total.cores, "bytes of memory",
             rules_.memory_error);
    expect(sum.cores, job.total.cores, "cores");
    expect(sum.gpus, job.total.gpus, "GPUs");
    if (job.exclusive && !allocation.whole_nodes)
      Report(job.id, "is exclusive, but lacks whole nodes at {}", allocation.start);
  }

  void CheckSuspension(Parts parts) {
    const HoldingRow& suspension = parts.front();
    if (!(suspension.finish >= suspension.start) || !AreAllLike(parts, suspension))
      Report(suspension.id, "has a suspension with a bad time");
    for (const HoldingRow& part : parts) {
      if (!rules_.counts_cores) AddClaim(part, false);
    }
    JobHoldings* const job = JobOf(suspension);
    if (job == nullptr) return;
    ++job->suspensions;
    const auto [first, last] = by_job_and_finish_.equal_range({suspension.job, suspension.start});
    if (std::none_of(first, last, [&](const auto& entry) { return Keeps(parts, *entry.second); }))
      Report(suspension.id, "is suspended at {} without the nodes and the memory that it had",
             suspension.start);
    if (!(suspension.start >= job->request->start)) return;
    ++job->rows;
    job->suspended_seconds += suspension.finish - suspension.start;
  }

  bool Keeps(Parts suspension, const HoldingRow& allocation) const {
    return MakeUp(suspension, allocation.nodes) &&
           (!states_memory_ || rules_.counts_cores ||
            IsSameMemory(SumOf(suspension).memory,
                         SumOf(PartsWith(rows_.shares, allocation.index)).memory));
  }

  void CheckJob(const JobHoldings& job) {
    const RequestRow& request = *job.request;
    if (job.suspensions != request.suspensions)
      Report(request.id, "counts {} suspensions, but {} has {}", request.suspensions,
             kSuspensionsFile, job.suspensions);
    if (std::isnan(request.start)) return;
    if (!job.has_its_totals)
      Report(request.id, "has allocated cores, memory or GPUs that are not those of its start");
    const double error =
        (1 + job.rows) * std::max(1e-9, rules_.time_error * std::abs(request.finish));
    const double covered = job.held_seconds + job.suspended_seconds;
    // A job that has left its memory for nodes that are not ready holds nothing meanwhile. That
    // time counts as suspended.
    const double most_uncovered = std::max(0.0, request.suspended_time - job.suspended_seconds);
    const double uncovered = request.finish - std::max(request.start, rules_.warm_start) - covered;
    if (uncovered < -error || uncovered > most_uncovered + error)
      Report(request.id, "lasts from {} to {}, but its allocations and suspensions take {} s",
             request.start, request.finish, covered);
    // The time to move its state counts as suspended, but lies within an allocation.
    if (request.suspended_time < job.suspended_seconds - error ||
        (request.suspended_time > error && job.suspensions == 0)) {
      Report(request.id, "counts {} s as suspended, but its suspensions take {} s",
             request.suspended_time, job.suspended_seconds);
    }
  }

  void AddClaim(const HoldingRow& row, bool whole_nodes) {
    claims_.push_back({&row.id, row.start, row.finish, &row.nodes, row.each, whole_nodes});
  }

  static bool AreAllLike(Parts parts, const HoldingRow& row) {
    return std::ranges::all_of(parts, [&row](const HoldingRow& part) {
      return part.id == row.id && part.start == row.start && part.finish == row.finish;
    });
  }

  // Sums of bytes can be past what a double holds exactly.
  bool IsSameMemory(double a, double b) const {
    return std::abs(a - b) <= std::max(1e-15, rules_.memory_error) * b;
  }

  template <typename... Args>
  void Report(const std::string& id, fmt::format_string<Args...> format, Args&&... args) {
    audit_.Add("job " + Quoted(id) + " " + fmt::format(format, std::forward<Args>(args)...));
  }

  const ResourceRows& rows_;
  ResourceRules rules_;
  Suitability suitability_;
  bool states_memory_ = false;
  absl::flat_hash_map<uint32_t, JobHoldings> jobs_;
  // The allocations of the jobs that have been suspended.
  std::multimap<std::pair<uint32_t, double>, const HoldingRow*> by_job_and_finish_;
  std::vector<Occupation> claims_;
  Audit& audit_;
};

}  // namespace

std::optional<MeasuredUses> CheckResources(const ResourceRows& rows, const ResourceRules& rules,
                                           Audit& audit) {
  if (DescribeAllNodes(rows.hosts, rules.nodes)) return ResourceAuditor(rows, rules, audit).Run();
  audit.Add(fmt::format("{} does not have each of the {} resources once, with its cores",
                        kMachineFile, rules.nodes));
  return std::nullopt;
}

}  // namespace batchloop
