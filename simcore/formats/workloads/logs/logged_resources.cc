#include "simcore/formats/workloads/logs/logged_resources.h"

#include <fmt/format.h>

#include <algorithm>

#include "simcore/formats/text/spelling.h"
#include "simcore/model/features.h"

namespace batchloop {

namespace {

using Per = LoggedMemory::Per;

constexpr size_t kMaxRemarks = 30;

// Amounts are rounded down, since the job did fit its nodes.
void SetMemory(LoggedMemory memory, const LoggedSize& size, ResourceRequest& asked) {
  if (memory.per == Per::kJob) {
    const bool by_cpu = size.hosts <= 0 && size.cpus > 0;
    memory = {memory.bytes / std::max(1.0, by_cpu ? size.cpus : size.hosts),
              by_cpu ? Per::kCpu : Per::kHost};
  }
  const auto bytes =
      static_cast<uint64_t>(std::clamp(memory.bytes, 0.0, static_cast<double>(limits::kMemory)));
  asked.memory_per_node = memory.per == Per::kHost ? bytes : 0;
  asked.memory_per_core = memory.per == Per::kCpu ? bytes : 0;
}

double TotalMemory(const ResourceRequest& asked, const LoggedSize& size) {
  return static_cast<double>(asked.memory_per_node) * std::max(1.0, size.hosts) +
         static_cast<double>(asked.memory_per_core) * std::max(1.0, size.cpus);
}

ResourceRequest ResourcesOf(JobAccount& record, bool for_slurm) {
  ResourceRequest asked{.gpu_type = record.size.gpus > 0 ? record.gpu_type : "",
                        .features = record.constraint != "(null)" ? record.constraint : "",
                        .qos = record.qos,
                        .exclusive = record.exclusive || (record.nearly_exclusive && !for_slurm)};
  SetMemory(record.memory, record.size, asked);
  if (!CheckFeatureExpression(asked.features).ok()) {
    record.remarks.emplace_back("a constraint that is no expression over features is not honoured");
    asked.features.clear();
  } else if (asked.features.find('*') != std::string::npos) {
    record.remarks.emplace_back("a count of nodes in a constraint is not honoured");
  }
  return asked;
}

}  // namespace

void LoggedResources::Count(JobAccount& record, const Job& job) {
  if (!for_slurm_)
    std::ranges::move(record.remarks_without_slurm, std::back_inserter(record.remarks));
  for (const std::string& remark : record.remarks) {
    if (remarks_.size() == kMaxRemarks && !remarks_.contains(remark)) continue;
    Cases& cases = remarks_[remark];
    if (cases.count++ == 0) cases.first_job = job.request.id;
  }
}

void LoggedResources::Set(JobAccount& record, Job& job) {
  JobRequest& request = job.request;
  request.resources = pool_.Share(ResourcesOf(record, for_slurm_));
  if (record.gpus_are_per_host) {
    request.gpus_per_node.min = request.gpus_per_node.max =
        static_cast<uint32_t>(std::min<double>(record.size.gpus, limits::kGpusPerNode));
  }
  if (!record.qos.empty()) request.attributes.emplace_back("qos", record.qos);
  if (!record.constraint.empty()) request.attributes.emplace_back("constraint", record.constraint);
  std::ranges::move(record.attributes, std::back_inserter(request.attributes));
  Count(record, job);
}

void LoggedResources::Join(JobAccount& part, Job& job) {
  ResourceRequest asked = *job.request.resources;
  const ResourceRequest more = ResourcesOf(part, for_slurm_);
  const LoggedSize size = LoggedSizeOf(job);
  SetMemory({TotalMemory(asked, size) + TotalMemory(more, part.size)},
            {size.cpus + part.size.cpus, size.hosts + part.size.hosts}, asked);
  asked.exclusive |= more.exclusive;
  if (asked.features != more.features || asked.gpu_type != more.gpu_type) {
    part.remarks.emplace_back(
        "features and types of GPUs that differ between the parts of a job are not honoured");
    if (asked.features != more.features) asked.features.clear();
    if (asked.gpu_type != more.gpu_type) asked.gpu_type.clear();
  }
  job.request.resources = pool_.Share(asked);
  Count(part, job);
}

void LoggedResources::Warn(const std::string& file, Findings& findings) const {
  for (const auto& [remark, cases] : remarks_) {
    findings.Warn(fmt::format("{}: {} ({} time{}, first for job {})", file, remark, cases.count,
                              cases.count > 1 ? "s" : "", Quoted(cases.first_job)));
  }
}

}  // namespace batchloop
