#include "simcore/workload/request_survey.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "simcore/formats/text/spelling.h"
#include "simcore/model/request_fit.h"
#include "simcore/workload/job_counts.h"

namespace batchloop {

RequestSurvey::RequestSurvey(const FitTarget& target)
    : target_(target), all_nodes_(NodeRange{0, target.machine.num_nodes}) {}

void RequestSurvey::Note(const Job& job) {
  const JobRequest& request = job.request;
  const ResourceRequest& asked = *request.resources;
  memory_ += asked.names_memory() ? 1 : 0;
  features_ += asked.features.empty() ? 0 : 1;
  gpu_types_ += asked.gpu_type.empty() ? 0 : 1;
  types_without_gpus_ +=
      !asked.gpu_type.empty() && asked.num_gpus == 0 && request.gpus_per_node.max == 0 ? 1 : 0;
  exclusive_ += asked.exclusive ? 1 : 0;
  hosts_ += asked.num_hosts > 0 ? 1 : 0;
  if (!request.partition.empty()) {
    if (partitions_++ == 0) first_partition_ = request.partition;
    has_several_partitions_ = has_several_partitions_ || request.partition != first_partition_;
  }
  const bool suits_every_node = request.resources.is_default() && request.gpus_per_node.min == 0 &&
                                target_.machine.partitions.empty();
  if ((suits_every_node && request.nodes.min <= target_.machine.num_nodes) || CanRun(job)) return;
  if (cannot_run_++ == 0) first_lack_ = fmt::format("job {}: {}", Quoted(request.id), LackOf(job));
}

std::string RequestSurvey::LackOf(const Job& job) const {
  return FindEligibility(target_.machine, target_.options.machine.allocate, job, all_nodes_).lack;
}

bool RequestSurvey::CanRun(const Job& job) {
  const auto is_too_short = [&job](const Partition& partition) {
    return PassesTimeLimit(job, partition);
  };
  if (can_run_.size() == kMaxCachedRequests) can_run_.clear();
  const auto [entry, is_new] = can_run_.try_emplace(
      {RequestKey(job.request), job.ranks_per_node(),
       static_cast<size_t>(std::ranges::count_if(target_.machine.partitions, is_too_short))});
  if (is_new) entry->second = LackOf(job).empty();
  return entry->second;
}

std::vector<std::string> RequestSurvey::UnlimitedKinds() const {
  const MachineInfo& hosts = target_.hosts;
  std::vector<std::string> kinds;
  const auto add = [&kinds](const char* kind, bool is_stated, uint64_t jobs) {
    if (!is_stated && jobs > 0) kinds.push_back(fmt::format("{} ({})", kind, CountOfJobs(jobs)));
  };
  add("memory", hosts.states_memory(), memory_);
  add("features", hosts.states_features(), features_);
  add("types of GPUs", hosts.states_gpu_types(), gpu_types_);
  // If all jobs name the same partition, the machine stands for that.
  add("partitions", !hosts.partitions.empty(), has_several_partitions_ ? partitions_ : 0);
  return kinds;
}

void RequestSurvey::Warn(const std::string& file, std::vector<std::string>& warnings) const {
  const bool by_core = target_.options.machine.allocate == Allocate::kCores;
  if (const std::vector<std::string> kinds = UnlimitedKinds();
      !kinds.empty() && !target_.options.scheduler_limits_resources) {
    warnings.push_back(fmt::format(
        "{}: the machine does not limit these requests, since it does not state them: {}{}", file,
        fmt::join(kinds, ", "),
        target_.options.shaping.for_slurm ? "; Slurm does where slurm.conf states them" : ""));
  }
  if (by_core && exclusive_ > 0 && !target_.options.scheduler_limits_resources) {
    warnings.push_back(
        fmt::format("{}: --allocate cores does not honour the exclusive use of nodes by {}; "
                    "--allocate shares does",
                    file, CountOfJobs(exclusive_)));
  }
  if (!by_core && hosts_ > 0) {
    warnings.push_back(fmt::format("{}: num_hosts of {} is not used without --allocate cores", file,
                                   CountOfJobs(hosts_)));
  }
  if (types_without_gpus_ > 0 && target_.hosts.states_gpu_types()) {
    warnings.push_back(fmt::format(
        "{}: the gpu_type of {} selects nodes, but gives no GPU without a number of GPUs", file,
        CountOfJobs(types_without_gpus_)));
  }
  if (cannot_run_ > 0) {
    warnings.push_back(fmt::format("{}: {} can never run on this machine; the first is {}", file,
                                   CountOfJobs(cannot_run_), first_lack_));
  }
}

}  // namespace batchloop
