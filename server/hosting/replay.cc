#include "server/hosting/replay.h"

#include "simcore/model/status.h"

namespace batchloop {

namespace {

absl::Status Diverges(uint64_t step, std::string_view how) {
  return OtherModel(fmt::format("its replay diverges from the journal at step {}: {}", step, how));
}

bool SameCounts(const v1::Counts& a, const v1::Counts& b) {
  return a.queued() == b.queued() && a.running() == b.running() && a.completed() == b.completed() &&
         a.allocated_nodes() == b.allocated_nodes() && a.suspended() == b.suspended() &&
         a.allocated_cores() == b.allocated_cores() && a.allocated_gpus() == b.allocated_gpus();
}

}  // namespace

absl::Status OtherModel(std::string_view evidence) {
  return WithReason(
      Reason::kOtherModel,
      absl::FailedPreconditionError(fmt::format(
          "this release computes the run differently from the one that stored it, so it "
          "cannot go on here; its files are unchanged. Reset it, or go on with that "
          "release ({})",
          evidence)));
}

bool IsOtherModel(const absl::Status& status) { return ReasonOf(status) == Reason::kOtherModel; }

absl::Status Replay::Run(const Journal& journal, Monitor& monitor, Deadline deadline) {
  constexpr uint64_t kStepsBetweenChecks = 64;
  stored::Entry entry;
  v1::StepRequest request;
  for (uint64_t next = offset_, done = 1;; offset_ = next, ++done) {
    if (done % kStepsBetweenChecks == 0) RETURN_IF_ERROR(deadline());
    ASSIGN_OR_RETURN(const bool found, journal.Read(next, entry));
    if (!found) return absl::OkStatus();
    if (entry.has_start()) RETURN_IF_ERROR(CheckStart(entry.start()));
    if (!entry.has_step()) continue;
    RETURN_IF_ERROR(Repeat(entry.step(), deadline));
    if (request.ParseFromString(entry.step().request())) monitor.Count(request, replica_->last());
  }
}

absl::Status Replay::CheckStart(const stored::Start& start) const {
  if (start.start_time() == info_.start_time() && start.num_jobs() == info_.num_jobs() &&
      start.num_nodes() == info_.machine().num_nodes()) {
    return absl::OkStatus();
  }
  return Diverges(
      0, fmt::format("expected {} jobs on {} nodes from time {}, found {} on {} from {}",
                     start.num_jobs(), start.num_nodes(), start.start_time(), info_.num_jobs(),
                     info_.machine().num_nodes(), info_.start_time()));
}

absl::Status Replay::Repeat(const stored::Step& step, Deadline deadline) {
  const v1::StepResponse* response = nullptr;
  const auto overshot = [&] {
    response = &replica_->last().response();
    return response->step() == step.number() && response->time() > step.time();
  };
  // A step that has gone astray might never end.
  absl::Status impatience;
  const auto go_on = [&] { return overshot() ? absl::DataLossError("") : impatience = deadline(); };
  const absl::Status status =
      replica_->Step(step.number(), step.request(),
                     step.has_paused_at() ? std::optional(step.paused_at()) : std::nullopt, go_on);
  if (absl::IsInvalidArgument(status)) return Diverges(step.number(), MessageOf(status));
  RETURN_IF_ERROR(status);
  if (!overshot()) RETURN_IF_ERROR(impatience);

  stored::Step again;
  Describe(*response, again);
  if (again.time() != step.time()) {
    return Diverges(step.number(),
                    fmt::format("expected time {}, found {}", step.time(), again.time()));
  }
  if (replica_->paused() != step.has_paused_at() || again.digest() != step.digest() ||
      again.status() != step.status() || !SameCounts(again.counts(), step.counts())) {
    return Diverges(step.number(), fmt::format("other things happen at time {}", step.time()));
  }
  return absl::OkStatus();
}

}  // namespace batchloop
