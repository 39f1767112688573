#include "simcore/model/job_rules.h"

#include <algorithm>
#include <type_traits>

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
  RETURN_IF_ERROR(ValidateRange("nodes", {1, limits::kNodes}, rigid, request.nodes));
  RETURN_IF_ERROR(
      ValidateRange("gpus_per_node", {0, limits::kGpusPerNode}, rigid, request.gpus_per_node));
  if (request.preferred_nodes > 0)
    request.preferred_nodes =
        std::clamp(request.preferred_nodes, request.nodes.min, request.nodes.max);
  absl::Status status;
  ForEachSchedulerField(request, [&status]<typename Value>(std::string_view name, const auto& rule,
                                                           const Value& value, bool is_default) {
    if constexpr (std::is_arithmetic_v<Value>) {
      if (!is_default) status.Update(CheckField(name, rule, value));
    }
  });
  return status;
}

}  // namespace batchloop
