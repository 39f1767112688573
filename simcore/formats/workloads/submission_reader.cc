#include "simcore/formats/workloads/submission_reader.h"

#include <absl/container/flat_hash_set.h>

#include <cmath>

#include "simcore/formats/text/spelling.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

// Refused submissions would otherwise fill the caches without end.
constexpr size_t kCachedModels = 1024;

absl::Status CheckSeconds(const char* field, double seconds) {
  if (seconds >= 0 && seconds <= limits::kSeconds) return absl::OkStatus();
  return BadInput("{}: expected 0 to {} s, found {}", field, limits::kSeconds, seconds);
}

absl::Status SettleRange(const char* field, CountRange allowed, bool rigid, CountRange& range) {
  if (range.max == 0) range.max = range.min;
  if (!allowed.Contains(range.min) || !allowed.Contains(range.max) || range.min > range.max) {
    return BadInput("{}: expected a range within {} to {}, found {} to {}", field, allowed.min,
                    allowed.max, range.min, range.max);
  }
  if (rigid && range.min != range.max)
    return BadInput("{}: expected one size for a rigid job", field);
  return absl::OkStatus();
}

absl::Status CheckArguments(const JobRequest& request) {
  if (request.arguments.size() + request.text_arguments.size() > limits::kArguments) {
    return PastLimit("the job is", "{} arguments", limits::kArguments);
  }
  absl::flat_hash_set<std::string> names;
  for (const auto& [name, value] : request.arguments) {
    if (!std::isfinite(value)) return BadInput("expected a finite value for {}", Quoted(name));
    if (!names.insert(name).second) return BadInput("the argument {} is given twice", Quoted(name));
  }
  return absl::OkStatus();
}

}  // namespace

SubmissionReader::SubmissionReader(std::shared_ptr<const Scenario> scenario)
    : scenario_(std::move(scenario)),
      binder_(scenario_->runtime_arguments, scenario_->round_arguments),
      formulas_(scenario_->limits) {}

absl::StatusOr<Job> SubmissionReader::Read(const SubmitJob& submission) {
  Job job{.request = submission.request,
          .ending = submission.fails ? Ending::kFailure : Ending::kSuccess};
  JobRequest& request = job.request;
  const bool rigid = request.type == JobType::kRigid;
  if (request.walltime == 0) request.walltime = kNever;
  if (request.walltime != kNever) RETURN_IF_ERROR(CheckSeconds("walltime", request.walltime));
  RETURN_IF_ERROR(CheckSeconds("submit_time", request.submit_time));
  RETURN_IF_ERROR(SettleRange("nodes", {1, limits::kNodes}, rigid, request.nodes));
  RETURN_IF_ERROR(
      SettleRange("gpus_per_node", {0, limits::kGpusPerNode}, rigid, request.gpus_per_node));
  RETURN_IF_ERROR(CheckArguments(request));
  if (request.estimate != kNever) RETURN_IF_ERROR(CheckSeconds("estimate", request.estimate));
  if (!std::isfinite(request.priority)) return BadInput("expected a finite priority");
  RETURN_IF_ERROR(
      CheckBandwidthShare(request.bandwidth_share, scenario_->engine == EngineKind::kFast));
  if (request.preferred_nodes > 0)
    request.preferred_nodes =
        std::clamp(request.preferred_nodes, request.nodes.min, request.nodes.max);
  if (submission.application.empty()) {
    if (!rigid && request.type != JobType::kMoldable) {
      return BadInput("expected an application for a job that is {}", NameOf(request.type));
    }
    RETURN_IF_ERROR(CheckSeconds("run_time", submission.run_time));
    job.run_time = submission.run_time;
    job.busy = !submission.idle;
    return job;
  }
  ASSIGN_OR_RETURN(const ReadApplication* model, FindModel(submission.application));
  const std::optional<BindingFault> fault = binder_.Bind(*model, formulas_, job);
  if (!fault) return job;
  return fault->argument.empty()
             ? fault->status
             : WithContext("argument " + Quoted(fault->argument), fault->status);
}

absl::StatusOr<const ReadApplication*> SubmissionReader::FindModel(const std::string& text) {
  if (const auto known = models_.find(text); known != models_.end()) return &known->second;
  Findings findings(scenario_->limits);
  const JsonDocument document({"application", text}, findings);
  ReadApplication model = ReadApplicationModel(document.root(), formulas_);
  if (findings.failed() || models_.size() == kCachedModels) {
    models_.clear();
    formulas_ = FormulaCache(scenario_->limits);
  }
  RETURN_IF_ERROR(findings.status());
  return &(models_[text] = std::move(model));
}

}  // namespace batchloop
