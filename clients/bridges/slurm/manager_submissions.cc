#include <cmath>

#include "clients/bridges/slurm/manager.h"
#include "clients/bridges/slurm/submission.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

using Json = nlohmann::json;

constexpr uint32_t kExitStatusOne = 1 << 8;

}  // namespace

void SlurmManager::NoteArrival(const ManagedJob& job) {
  if (keeps_book_) ids_[job.index] = job.request->id;
}

absl::StatusOr<bool> SlurmManager::CanHold(const ManagedJob& job) {
  // It may wait for an earlier task of its own array.
  if (!submitter_.MayJoin(job) || !book_.Translate(*job.request).is_whole) RETURN_IF_ERROR(Flush());
  const DependencyBook::Translation dependencies = book_.Translate(*job.request);
  return dependencies.is_whole && !dependencies.list.needs_one;
}

absl::Status SlurmManager::Submit(const ManagedJob& job, std::vector<Decision>& decisions) {
  if (job.running) return Adopt(job);
  return Enqueue(job, decisions);
}

absl::Status SlurmManager::Enqueue(const ManagedJob& job, std::vector<Decision>& decisions) {
  if (!submitter_.MayJoin(job)) RETURN_IF_ERROR(Flush());
  const JobRequest& request = *job.request;
  Json call = SubmissionOf(job, controller_, context_.machine, hosts_, *this);
  if (keeps_book_) {
    const DependencyBook::Translation dependencies = book_.Translate(request);
    if (dependencies.is_hopeless) {
      Complain(request, kHopelessFate);
      decisions.emplace_back(RejectJob{job.index});
      return absl::OkStatus();
    }
    if (!dependencies.is_whole && request.dependencies.empty())
      Complain(request, "submitted without a dependency on a job that Slurm has never had");
    if (!dependencies.list.terms.empty()) call["dependency"] = ToString(dependencies.list);
    if (dependencies.not_before > now_)
      call["begin"] = std::llround(std::ceil(controller_.UnixTimeOf(dependencies.not_before)));
  }
  submitter_.Add(job, std::move(call));
  // A job that is alone goes at once, since the next may depend on it.
  return ArrayTaskOf(request.id) || HeterogeneousPartOf(request.id) ? absl::OkStatus() : Flush();
}

absl::Status SlurmManager::Flush() {
  ASSIGN_OR_RETURN(const std::vector<Submitter::Submission> submitted, submitter_.Flush());
  for (const auto& [job, call, name] : submitted) {
    if (!name) {
      refused_.push_back(job->index);
      continue;
    }
    jobs_.Add(*job, *name).has_qos = call.contains("qos");
    submitter_.NoteName(*job, *name);
    if (keeps_book_) book_.NoteSubmission(job->request->id, name->Text(), name->TextOfWhole());
  }
  return absl::OkStatus();
}

absl::Status SlurmManager::Adopt(const ManagedJob& managed) {
  allocator_.Occupy(managed);
  power_.Hold(NodeSet(managed.running->nodes));
  const Json whole = SubmissionOf(managed, controller_, context_.machine, hosts_, *this);
  SlurmJob* job = nullptr;
  for (Json& call : CallsForRunningJob(managed, whole, controller_.conf(), hosts_)) {
    ASSIGN_OR_RETURN(const uint32_t id, submitter_.SubmitPiece(managed, std::move(call)));
    if (job == nullptr) job = &jobs_.Add(managed, {.id = id});
    jobs_.AddPiece(*job, id);
    submitter_.NoteName(managed, job->name);
    adopted_[id == 0 ? UINT32_MAX - Raw(managed.index) : id] = managed.index;
    job->nodes = managed.running->nodes;
    if (keeps_book_ && job->pieces.size() == 1)
      book_.NoteSubmission(managed.request->id, job->name.Text(), job->name.Text());
  }
  return absl::OkStatus();
}

absl::Status SlurmManager::AwaitAdopted() {
  const double start = context_.simulation.info().start_time;
  while (now_ < start) {
    ASSIGN_OR_RETURN(const Controller::Reached reached, controller_.RunUntil(start));
    now_ = reached.time;
    ASSIGN_OR_RETURN(const Json reports, Reports(false));
    for (const Json& report : reports) {
      if (report.at("state") != "RUNNING" || adopted_.erase(report.at("id")) == 0) continue;
      const ManagedJob& job = *jobs_.InReport(report).at(0)->managed;
      const double end = std::max(start, job.running->time + job.request->walltime);
      // The call also makes Slurm look at more jobs soon.
      Json call = {{"call", "prolong"}, {"id", report.at("id")}};
      if (end != kNever) call["end"] = std::llround(std::ceil(controller_.UnixTimeOf(end))) + 1;
      RETURN_IF_ERROR(controller_.Demand(call));
    }
  }
  for (const auto& [id, index] : adopted_) {
    SlurmJob* job = jobs_.FindOrNull(index);
    if (job == nullptr) continue;
    const ManagedJob& managed = *job->managed;
    Complain(job->request(),
             "running at the start, which Slurm's rules do not allow; a reservation keeps other "
             "jobs off the nodes");
    if (keeps_book_) book_.Forget(managed.request->id, job->name.Text());
    RETURN_IF_ERROR(Withdraw(*job, /*cancelled=*/true, false));
    RETURN_IF_ERROR(reservations_.StandInFor(managed));
    power_.Hold(NodeSet(managed.running->nodes));
  }
  return absl::OkStatus();
}

absl::Status SlurmManager::EndStandIn(JobIndex job) {
  ASSIGN_OR_RETURN(const NodeSet freed, reservations_.NoteEnd(job));
  power_.LetGo(freed, now_);
  return absl::OkStatus();
}

absl::Status SlurmManager::Withdraw(SlurmJob& job, bool cancelled, bool succeeded) {
  const SlurmName name = job.name;
  const std::vector<uint32_t> pieces = job.pieces;
  const bool is_known = !job.ended;
  Vacate(job);
  submitter_.Forget(*job.managed);
  jobs_.Remove(job.index());
  Json call = {{"call", cancelled ? "cancel" : "complete"},
               {"id", name.id},
               {"status", succeeded ? 0 : kExitStatusOne}};
  // To a cancellation, the id of a task may mean its whole array, or nothing.
  if (name.task) call["task"] = name.Text();
  if (pieces.empty() && !name.is_part())
    return is_known ? controller_.Demand(call) : absl::OkStatus();
  // Slurm may have ended some of these already. The first part of a heterogeneous job takes the
  // others with it, so it ends last.
  std::vector<uint32_t> ids = pieces;
  if (name.is_part() && name.id != name.whole && !cancelled) ids.push_back(name.id);
  if (name.is_part() && !jobs_.HasPartsOf(name.whole)) ids.push_back(name.whole);
  for (const uint32_t id : ids) {
    call["id"] = id;
    if (id != 0) RETURN_IF_ERROR(controller_.Call(call).status());
  }
  return absl::OkStatus();
}

}  // namespace batchloop
