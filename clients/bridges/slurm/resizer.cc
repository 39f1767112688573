#include "clients/bridges/slurm/resizer.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

using Json = nlohmann::json;

constexpr size_t kWaitingJobsShown = 100;

}  // namespace

void SlurmResizer::ComplainOnce(const SlurmJob& job, const std::string& fate) {
  if (complaints_.emplace(job.index(), fate).second) manager_.Complain(job.request(), fate);
}

Json SlurmResizer::QuestionOf(const SlurmJob& job, const Stop& stop, CountRange allowed, double now,
                              const NodeSet& offline) const {
  NodeSet taken = offline;
  std::vector<const SlurmJob*> waiting;
  for (const auto& [index, other] : jobs_.all()) {
    if (other.nodes.empty() && !other.ended && !other.managed->held) waiting.push_back(&other);
    taken.Add(NodeSet(other.nodes));
  }
  const size_t num_waiting = waiting.size();
  std::ranges::sort(waiting, {}, &SlurmJob::index);
  waiting.resize(std::min(num_waiting, kWaitingJobsShown));
  Json queue = Json::array();
  for (const SlurmJob* other : waiting)
    queue.push_back({{"id", other->request().id}, {"min_nodes", other->asked().hosts.min}});
  return {{"time", now},
          {"id", job.request().id},
          {"slurm_id", job.name.id},
          {"nodes", job.nodes.size()},
          {"min_nodes", allowed.min},
          {"max_nodes", allowed.max},
          {"requested_nodes", stop.requested > 0 ? Json(stop.requested) : Json()},
          {"progress", stop.progress},
          {"idle_nodes", context_.machine.num_nodes() - taken.size()},
          {"num_waiting", num_waiting},
          {"waiting", std::move(queue)}};
}

absl::StatusOr<uint32_t> SlurmResizer::AskForSize(const SlurmJob& job, const Stop& stop, double now,
                                                  const NodeSet& offline) {
  const uint32_t held = job.nodes.size();
  if (!controller_.has_resizer()) return std::min(held, stop.requested);
  const CountRange allowed = stop.requested > 0 ? CountRange{std::min(held, stop.requested),
                                                             std::max(held, stop.requested)}
                                                : job.request().nodes;
  ASSIGN_OR_RETURN(const std::string answer,
                   controller_.AskResizer(QuestionOf(job, stop, allowed, now, offline)));
  if (absl::StripAsciiWhitespace(answer).empty()) return held;
  uint32_t size = 0;
  if (!absl::SimpleAtoi(answer, &size) || !allowed.Contains(size))
    return BadInput(
        "--slurm-resizer: expected an empty line or a number from {} to {} for job {}, found {}",
        allowed.min, allowed.max, Quoted(job.request().id), Quoted(answer));
  return size;
}

absl::Status SlurmResizer::Resize(const SlurmJob& job, uint32_t size) {
  const bool grows = size > job.nodes.size();
  // Slurm would fail halfway through.
  if (grows && controller_.conf().has_gres &&
      (job.asked().gpus_per_host > 0 || job.asked().exclusive ||
       FindOrNull(job.request().attributes, "gres") != nullptr)) {
    ComplainOnce(
        job,
        "not grown, since Slurm grows no job that has GPUs, or whole nodes of a machine with GPUs");
    return absl::OkStatus();
  }
  Json call = {{"call", grows ? "grow" : "shrink"}, {"id", job.name.id}};
  if (grows) {
    call["more_nodes"] = size - job.nodes.size();
  } else {
    call["nodes"] = controller_.conf().NamesOf(hosts_, NodeSet(job.nodes.Prefix(size)));
  }
  ASSIGN_OR_RETURN(const Json reply, controller_.Call(call));
  if (reply.contains("error"))
    ComplainOnce(job, fmt::format("not {} by Slurm: {}", grows ? "grown" : "shrunk",
                                  reply["error"].get<std::string>()));
  return absl::OkStatus();
}

absl::StatusOr<bool> SlurmResizer::Decide(const Stop& stop, double now, const NodeSet& offline) {
  const SlurmJob* job = jobs_.FindOrNull(stop.job);
  if (job != nullptr && (job->nodes.empty() || job->suspended)) return false;
  const bool by_core = job != nullptr && job->asked().unit == Allocate::kCores;
  if (job == nullptr || by_core || !job->pieces.empty()) {
    if (job != nullptr)
      ComplainOnce(*job, by_core ? "not resized, since Slurm resizes by nodes"
                                 : "not resized, since it began before the run");
    return false;
  }
  ASSIGN_OR_RETURN(const uint32_t size, AskForSize(*job, stop, now, offline));
  if (size != job->nodes.size()) RETURN_IF_ERROR(Resize(*job, size));
  return true;
}

absl::StatusOr<std::optional<Decision>> SlurmResizer::Follow(SlurmJob& job, const Json& report,
                                                             bool has_requested) {
  const NodeSet hosts = allocator_.NodesOfHostsIn(report);
  if (!job.pieces.empty() || hosts == job.hosts) return std::nullopt;
  if (job.asked().unit == Allocate::kCores)
    return absl::FailedPreconditionError(
        fmt::format("Slurm has resized job {}, which needs --allocate nodes or shares",
                    Quoted(job.request().id)));
  const NodeSet before(job.nodes);
  const NodeSet added = hosts.Without(std::exchange(job.hosts, hosts));
  // The nodes that stay keep their order, and so their ranks.
  NodeList nodes;
  for (const NodeRange range : job.nodes.ranges()) {
    const NodeSet kept = hosts.Intersection(NodeSet(range));
    nodes.Append(kept.Lowest(kept.size()));
  }
  nodes.Append(added.Lowest(added.size()));
  NodeShares shares;
  if (job.asked().unit == Allocate::kShares) {
    shares = SharesWithin(job.asked(), std::vector<uint32_t>(nodes.size()));
  } else {
    allocator_.Free(before.Without(hosts));
    allocator_.Occupy(added);
  }
  job.nodes = nodes;
  if (has_requested) return AnswerRequest{.job = job.index(), .nodes = nodes, .shares = shares};
  return ResizeJob{.job = job.index(), .nodes = nodes, .shares = shares};
}

}  // namespace batchloop
