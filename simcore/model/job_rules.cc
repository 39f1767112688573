#include "simcore/model/job_rules.h"

#include <algorithm>
#include <type_traits>

#include "simcore/model/features.h"
#include "simcore/model/share.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

absl::Status ValidateRange(const char* field, CountRange allowed, bool rigid, CountRange& range) {
  if (range.max == 0) range.max = range.min;
  if (!allowed.Contains(range.min) || !allowed.Contains(range.max) || range.min > range.max) {
    return BadInput("{}: expected a range within {} to {}, found {} to {}", field, allowed.min,
                    allowed.max, range.min, range.max);
  }
  if (rigid && range.min != range.max)
    return BadInput("{}: expected one size for a rigid job", field);
  return absl::OkStatus();
}

// That a total, split evenly over `size` nodes, gives the amount that the job names for each.
absl::Status CheckSplit(const char* total_field, uint32_t total, const char* field, CountRange each,
                        uint32_t size) {
  if (total == 0 || each.max == 0 || (each.min == each.max && (total - 1) / size + 1 == each.min))
    return absl::OkStatus();
  return BadInput("{}: {} on {} nodes do not agree with {}; expected one of the two", total_field,
                  total, size, field);
}

// For a job that names totals and no nodes.
void SizeByTotals(JobRequest& request, ResourceRequest& asked) {
  uint32_t size = 1;
  if (asked.num_cores > 0 && asked.cores_per_node.min > 0) {
    size = (asked.num_cores - 1) / asked.cores_per_node.min + 1;
    asked.cores_per_node = {};
  } else if (asked.num_gpus > 0 && request.gpus_per_node.min > 0) {
    size = (asked.num_gpus - 1) / request.gpus_per_node.min + 1;
    request.gpus_per_node = {};
  } else {
    asked.spreads = true;
  }
  request.nodes = {size, size};
}

// What holds whatever the job's size.
absl::Status ValidateAmounts(bool rigid, ResourceRequest& asked) {
  RETURN_IF_ERROR(CheckField("num_cores", {0, kMostInAll}, asked.num_cores));
  RETURN_IF_ERROR(CheckField("num_gpus", {0, kMostInAll}, asked.num_gpus));
  RETURN_IF_ERROR(CheckField("num_hosts", {0, limits::kNodes}, asked.num_hosts));
  if (asked.cores_per_node != CountRange{}) {
    RETURN_IF_ERROR(
        ValidateRange("cores_per_node", {1, limits::kNodes}, rigid, asked.cores_per_node));
  }
  if (asked.num_cores > 0 && asked.cores_per_node.min != asked.cores_per_node.max)
    return BadInput("expected num_cores or a range of cores per node, not both");
  if (asked.memory_per_node > 0 && asked.memory_per_core > 0)
    return BadInput("expected memory_per_node or memory_per_core, not both");
  if (std::max(asked.memory_per_node, asked.memory_per_core) > limits::kMemory)
    return BadInput("expected at most {} of memory", DescribeMemory(limits::kMemory));
  if (asked.spreads && asked.num_cores == 0 && asked.num_gpus == 0)
    return BadInput("spreads: expected num_cores or num_gpus to spread");
  return WithContext("features", CheckFeatureExpression(asked.features));
}

absl::Status CheckTotals(const JobRequest& request) {
  const ResourceRequest& asked = *request.resources;
  const uint32_t size = UsualSizeOf(request);
  if (asked.spreads) return absl::OkStatus();
  if (asked.num_cores > 0 && asked.num_cores < size) {
    return BadInput(
        "num_cores: expected at least {}, since it counts the cores of all nodes together, found "
        "{}; name the cores per node instead",
        size, asked.num_cores);
  }
  if (asked.num_hosts > request.nodes.max)
    return BadInput("num_hosts: expected at most the job's {} cores, found {}", request.nodes.max,
                    asked.num_hosts);
  RETURN_IF_ERROR(
      CheckSplit("num_cores", asked.num_cores, "the cores per node", asked.cores_per_node, size));
  return CheckSplit("num_gpus", asked.num_gpus, "the GPUs per node", request.gpus_per_node, size);
}

}  // namespace

absl::Status CheckField(std::string_view name, const job_field::Number& rule, double value) {
  if (value >= rule.min && value <= rule.max) return absl::OkStatus();
  return BadInput("{}: expected a number from {} to {:g}, found {}", name, rule.min, rule.max,
                  value);
}

absl::Status ValidateRequest(JobRequest& request) {
  if (request.walltime == 0) request.walltime = kNever;
  if (request.walltime != kNever)
    RETURN_IF_ERROR(CheckField("walltime", job_field::Time(), request.walltime));
  RETURN_IF_ERROR(CheckField("submit_time", job_field::Time(), request.submit_time));
  const bool rigid = request.type == JobType::kRigid;
  RETURN_IF_ERROR(
      ValidateRange("gpus_per_node", {0, limits::kGpusPerNode}, rigid, request.gpus_per_node));
  if (!request.resources.is_default()) {
    ResourceRequest asked = *request.resources;
    RETURN_IF_ERROR(ValidateAmounts(rigid, asked));
    if (request.nodes == CountRange{} && (asked.num_cores > 0 || asked.num_gpus > 0))
      SizeByTotals(request, asked);
    if (asked != *request.resources) request.resources = std::move(asked);
  }
  RETURN_IF_ERROR(ValidateRange("nodes", {1, limits::kNodes}, rigid, request.nodes));
  if (request.preferred_nodes > 0)
    request.preferred_nodes =
        std::clamp(request.preferred_nodes, request.nodes.min, request.nodes.max);
  absl::Status status = CheckTotals(request);
  ForEachSchedulerField(request, [&status]<typename Value>(std::string_view name, const auto& rule,
                                                           const Value& value, bool is_default) {
    if constexpr (std::is_arithmetic_v<Value>) {
      if (!is_default) status.Update(CheckField(name, rule, value));
    }
  });
  return status;
}

}  // namespace batchloop
