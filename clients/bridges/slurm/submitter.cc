#include "clients/bridges/slurm/submitter.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "simcore/formats/text/spelling.h"
#include "simcore/model/sbatch_terms.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

using Json = nlohmann::json;

uint32_t TaskNumberOf(const Submitter::Submission& task) {
  return ArrayTaskOf(task.job->request->id).value_or(Sibling()).number;
}

// Empty for a job that is no task.
std::string ArrayOfTask(const ManagedJob& job) {
  return std::string(ArrayTaskOf(job.request->id).value_or(Sibling()).whole);
}

uint32_t ThrottleOfTask(const ManagedJob& job) {
  const std::string* array = FindOrNull(job.request->attributes, "array");
  return array != nullptr && ArrayTaskOf(job.request->id) ? ThrottleOf(*array) : 0;
}

// How many of the first `tasks` can be one array.
size_t CountAlike(std::span<const Submitter::Submission> tasks) {
  std::set<uint32_t> numbers;
  size_t count = 0;
  while (count < tasks.size() && tasks[count].call == tasks.front().call &&
         numbers.insert(TaskNumberOf(tasks[count])).second)
    ++count;
  return count;
}

}  // namespace

std::string SlurmName::Text() const {
  return task ? fmt::format("{}_{}", whole, *task) : std::to_string(id);
}

bool Submitter::MayJoin(const ManagedJob& job) const {
  if (added_.empty()) return true;
  for (const auto member_of : {ArrayTaskOf, HeterogeneousPartOf}) {
    const std::optional<Sibling> first = member_of(added_.front().job->request->id);
    const std::optional<Sibling> next = member_of(job.request->id);
    if (first && next && first->whole == next->whole) return true;
  }
  return false;
}

void Submitter::Add(const ManagedJob& job, Json call) { added_.push_back({&job, std::move(call)}); }

absl::StatusOr<std::vector<Submitter::Submission>> Submitter::Flush() {
  std::vector<Submission> jobs = std::exchange(added_, {});
  if (jobs.empty()) return jobs;
  if (ArrayTaskOf(jobs.front().job->request->id)) {
    RETURN_IF_ERROR(SubmitArray(jobs));
  } else {
    RETURN_IF_ERROR(jobs.size() > 1 ? SubmitParts(jobs) : SubmitAlone(jobs.front()));
  }
  return jobs;
}

void Submitter::NoteName(const ManagedJob& job, const SlurmName& name) {
  if (ThrottleOfTask(job) > 0 && name.Text() != "0")
    throttled_[ArrayOfTask(job)][job.index] = name.Text();
}

void Submitter::Forget(const ManagedJob& job) {
  const auto array = throttled_.find(ArrayOfTask(job));
  if (array == throttled_.end()) return;
  array->second.erase(job.index);
  if (array->second.empty()) throttled_.erase(array);
}

absl::Status Submitter::SubmitArray(std::span<Submission> tasks) {
  const ManagedJob& first = *tasks.front().job;
  const auto is_past_limit = [this](const Submission& task) {
    return TaskNumberOf(task) >= controller_.conf().max_array_size;
  };
  if (const uint32_t throttle = ThrottleOfTask(first);
      throttle > 0 &&
      (CountAlike(tasks) < tasks.size() || throttled_.contains(ArrayOfTask(first)) ||
       std::ranges::any_of(tasks, is_past_limit)))
    return SubmitInTurn(tasks, throttle);
  while (!tasks.empty()) {
    const size_t count = CountAlike(tasks);
    RETURN_IF_ERROR(SubmitTasks(tasks.first(count)));
    tasks = tasks.subspan(count);
  }
  return absl::OkStatus();
}

// Slurm's throttle holds only within one of its arrays. Tasks that cannot be in one, because they
// differ or because others run already, each wait for the one that is so many ahead.
absl::Status Submitter::SubmitInTurn(std::span<Submission> tasks, uint32_t throttle) {
  for (Submission& task : tasks) {
    const auto ahead = throttled_.find(ArrayOfTask(*task.job));
    const std::string others = task.call.value("dependency", "");
    if (ahead != throttled_.end() && ahead->second.size() >= throttle) {
      if (others.find('?') == std::string::npos) {
        task.call["dependency"] = fmt::format("{}{}afterany:{}", others, others.empty() ? "" : ",",
                                              std::prev(ahead->second.end(), throttle)->second);
      } else {
        manager_.Complain(*task.job->request, "submitted without the throttle of the array");
      }
    }
    RETURN_IF_ERROR(SubmitAlone(task));
    if (task.name) NoteName(*task.job, *task.name);
  }
  return absl::OkStatus();
}

absl::Status Submitter::SubmitAlone(Submission& job) {
  ASSIGN_OR_RETURN(const uint32_t id, Send({&job, 1}, {&job.call, 1}));
  if (id != 0) job.name = {.id = id};
  return absl::OkStatus();
}

absl::StatusOr<uint32_t> Submitter::SubmitPiece(const ManagedJob& job, Json call) {
  Submission piece{&job, std::move(call)};
  return Send({&piece, 1}, {&piece.call, 1});
}

absl::Status Submitter::SubmitTasks(std::span<Submission> tasks) {
  std::vector<uint32_t> numbers;
  for (const Submission& task : tasks) numbers.push_back(TaskNumberOf(task));
  std::ranges::sort(numbers);
  // A log may come from a site that allows larger arrays.
  if (numbers.back() >= controller_.conf().max_array_size) {
    for (Submission& task : tasks) {
      manager_.Complain(*task.job->request,
                        "submitted outside of an array, since the index is past MaxArraySize");
      RETURN_IF_ERROR(SubmitAlone(task));
    }
    return absl::OkStatus();
  }
  const uint32_t throttle = ThrottleOfTask(*tasks.front().job);
  Json call = tasks.front().call;
  call["array"] = fmt::format("{}{}", fmt::join(numbers, ","),
                              throttle > 0 ? fmt::format("%{}", throttle) : "");
  ASSIGN_OR_RETURN(const uint32_t id, Send(tasks, {&call, 1}));
  for (Submission& task : tasks) {
    if (!call.contains("qos")) task.call.erase("qos");
    if (id != 0) task.name = {.whole = id, .task = TaskNumberOf(task)};
  }
  return absl::OkStatus();
}

absl::Status Submitter::SubmitParts(std::span<Submission> parts) {
  std::vector<Json> calls;
  for (const Submission& part : parts) calls.push_back(part.call);
  ASSIGN_OR_RETURN(const uint32_t id, Send(parts, calls));
  // Slurm numbers the parts in a row.
  for (uint32_t place = 0; id != 0 && place < parts.size(); ++place) {
    parts[place].call = calls[place];
    parts[place].name = {.id = id + place, .whole = id};
  }
  return absl::OkStatus();
}

// A job that has been waiting since before the run keeps its age.
absl::StatusOr<Json> Submitter::SendLast(const ManagedJob& job, const Json& call) {
  const double submit_time = job.request->submit_time;
  if (job.running || submit_time >= controller_.start_time()) return controller_.Call(call);
  ASSIGN_OR_RETURN(Json reply, controller_.CallAt(submit_time, call));
  // An update that changes nothing has Slurm work out the job's priority, at the true time.
  if (reply.contains("id"))
    RETURN_IF_ERROR(controller_.Call({{"call", "prolong"}, {"id", reply.at("id")}}).status());
  return reply;
}

absl::StatusOr<uint32_t> Submitter::Send(std::span<Submission> jobs, std::span<Json> calls) {
  while (true) {
    for (Json part : calls.first(calls.size() - 1)) {
      part["call"] = "part";
      RETURN_IF_ERROR(controller_.Call(part).status());
    }
    ASSIGN_OR_RETURN(const Json reply, SendLast(*jobs.front().job, calls.back()));
    if (!reply.contains("error")) return reply.at("id").get<uint32_t>();
    if (LeaveOut(reply.value("unknown", ""), jobs, calls)) continue;
    for (const Submission& job : jobs)
      manager_.Complain(*job.job->request, "refused by Slurm: " + reply.value("error", ""));
    return 0;
  }
}

// A log names the QOS, features and so on of its own site, which the configuration may lack.
bool Submitter::LeaveOut(const std::string& key, std::span<Submission> jobs,
                         std::span<Json> calls) {
  bool any = false;
  for (size_t place = 0; place < jobs.size(); ++place) {
    const Json& call = calls[std::min(place, calls.size() - 1)];
    if (!call.contains(key)) continue;
    any = true;
    const JobRequest& request = *jobs[place].job->request;
    const bool is_constraint = key == "constraint";
    // The nodes that lack the machine's features are excluded by name too.
    const bool still_holds =
        is_constraint && machine_.states_features() && !request.resources->features.empty();
    manager_.Complain(request,
                      fmt::format("submitted without the {} {}, which Slurm does not know{}",
                                  key == "other_gres" ? "gres" : key,
                                  Quoted(is_constraint ? FeaturesOf(request) : call.value(key, "")),
                                  still_holds ? ", and kept to the nodes that meet it" : ""));
  }
  for (Json& call : calls) call.erase(key);
  return any;
}

}  // namespace batchloop
