#include "simcore/formats/workloads/logs/sacct_json_reader.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include "simcore/formats/text/spelling.h"
#include "simcore/formats/workloads/logs/accounting_log.h"
#include "simcore/formats/workloads/logs/sacct_columns.h"
#include "simcore/formats/workloads/logs/sbatch_options.h"
#include "simcore/model/reservation.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

// Newer versions write {"set": true, "infinite": false, "number": 5} where older ones have 5, null,
// or one of the highest numbers of its type.
std::optional<double> NumberOf(const JsonValue& value) {
  if (!value.present() || (value.is_object() && !value["set"].Flag(true))) return std::nullopt;
  if (value.is_object() && value["infinite"].Flag(false)) return std::nullopt;
  constexpr double kHighest = 1e20;  // above all that 64 bits can hold
  const double number = value.is_object() ? value["number"].Number(-kHighest, kHighest)
                                          : value.Number(-kHighest, kHighest);
  if (IsSlurmsNoValue(number)) return std::nullopt;
  return number;
}

// 0 stands for never.
std::optional<double> TimeOf(const JsonValue& value) {
  const std::optional<double> time = NumberOf(value);
  return time > 0 ? time : std::nullopt;
}

std::string TextOf(const JsonValue& value) {
  return value.present() ? std::string(absl::StripAsciiWhitespace(value.AsWritten())) : "";
}

LoggedSize SizeOf(const JsonValue& list) {
  LoggedSize size;
  double typed_gpus = 0;  // "gpu:v100" may stand beside "gpu", or alone
  if (!list.present()) return size;
  list.ForEachElement([&](const JsonValue& resource) {
    const std::string type = TextOf(resource["type"]);
    const std::string name = TextOf(resource["name"]);
    const double count = NumberOf(resource["count"]).value_or(0);
    if (EqualIgnoringCase(type, "cpu")) size.cpus = count;
    if (EqualIgnoringCase(type, "node")) size.hosts = count;
    if (name == "gpu") size.gpus = count;
    if (name.starts_with("gpu:")) typed_gpus += count;
  });
  if (size.gpus == 0) size.gpus = typed_gpus;
  return size;
}

// Of the whole job.
LoggedMemory MemoryIn(const JsonValue& list) {
  LoggedMemory memory;
  if (!list.present()) return memory;
  list.ForEachElement([&memory](const JsonValue& resource) {
    if (EqualIgnoringCase(TextOf(resource["type"]), "mem"))
      memory.bytes = kMebibyte * NumberOf(resource["count"]).value_or(0);
  });
  return memory;
}

LoggedMemory MemoryOf(const JsonValue& resources, const JsonValue& required) {
  if (const LoggedMemory got = MemoryIn(resources["allocated"])) return got;
  if (const auto mebibytes = NumberOf(required["memory_per_cpu"]); mebibytes > 0)
    return {*mebibytes * kMebibyte, LoggedMemory::Per::kCpu};
  if (const auto mebibytes = NumberOf(required["memory_per_node"]); mebibytes > 0)
    return {*mebibytes * kMebibyte, LoggedMemory::Per::kHost};
  if (const LoggedMemory asked = MemoryIn(resources["requested"])) return asked;
  int64_t number = 0;  // Older versions write Slurm's own number, with its flag as the sign.
  return absl::SimpleAtoi(TextOf(required["memory"]), &number)
             ? DecodeSlurmMemory(static_cast<uint64_t>(number))
             : LoggedMemory{};
}

// A job that has asked for any GPU may have been given one of a type, which is no request.
std::string GpuTypeOf(const JsonValue& resources) {
  const JsonValue list = resources[resources["requested"].size() > 0 ? "requested" : "allocated"];
  std::string names;
  if (list.present())
    list.ForEachElement([&names](const JsonValue& entry) { names += TextOf(entry["name"]) + ","; });
  return GpuTypeIn(names);
}

// Since 23.11 it is a list: the state, and then flags.
LoggedState StateOf(const JsonValue& current) {
  std::string word = current.is_array() ? "" : TextOf(current);
  if (current.is_array()) {
    current.ForEachElement([&word](const JsonValue& entry) {
      if (word.empty() || word == "PENDING") word = entry.Text();
    });
  }
  const std::optional<LoggedState> state = ReadState(word);
  if (!state && !word.empty()) current.Expected("one of Slurm's states");
  return state.value_or(LoggedState{});
}

// As sacct's column JobID has it.
std::string IdOf(const JsonValue& job, const std::string& raw_id) {
  const JsonValue array = job["array"];
  const JsonValue parts = job["het"];
  if (const auto whole = NumberOf(array["job_id"]), task = NumberOf(array["task_id"]);
      whole > 0 && task)
    return fmt::format("{}_{}", *whole, *task);
  if (const auto whole = NumberOf(parts["job_id"]), part = NumberOf(parts["job_offset"]);
      whole > 0 && part)
    return fmt::format("{}+{}", *whole, *part);
  return raw_id;
}

void ReadSacctJob(const JsonValue& job, AccountingLog& log) {
  const JsonValue time = job["time"];
  const JsonValue state = job["state"];
  const JsonValue resources = job["tres"];
  if (!time.is_object()) {
    return job.Fail(
        "expected a record of sacct --json, which has \"time\"; squeue's tell only of jobs that "
        "have not ended");
  }
  const std::string raw_id = TextOf(job["job_id"]);
  const std::string cluster = TextOf(job["cluster"]);
  const std::string nodes = TextOf(job["nodes"]);
  JobAccount record{.id = IdOf(job, raw_id),
                    .raw_id = raw_id,
                    .cluster = cluster,
                    .node_list = nodes,
                    .submit = TimeOf(time["submission"]),
                    .eligible = TimeOf(time["eligible"]),
                    .start = TimeOf(time["start"]),
                    .end = TimeOf(time["end"]),
                    .run_time = NumberOf(time["elapsed"]),
                    .limit = 60 * NumberOf(time["limit"]).value_or(kNever),
                    .size = SizeOf(resources["allocated"]),
                    .state = StateOf(state["current"]),
                    .user = TextOf(job["user"]),
                    .account = TextOf(job["account"]),
                    .partition = TextOf(job["partition"]),
                    .qos = TextOf(job["qos"]),
                    .constraint = TextOf(job["constraints"]),
                    .priority = NumberOf(job["priority"]).value_or(0),
                    .memory = MemoryOf(resources, job["required"]),
                    .gpu_type = GpuTypeOf(resources)};
  record.was_never_eligible = time["eligible"].present() && !record.eligible;
  const bool got_nothing = record.size.cpus == 0 && record.size.hosts == 0;
  if (!record.start || nodes == "None assigned" || (got_nothing && record.run_time == 0))
    record.state.stage = Stage::kNeverStarted;
  if (got_nothing) record.size = SizeOf(resources["requested"]);
  const JsonValue reservation = job["reservation"];
  if (std::string name = TextOf(reservation["name"]); !name.empty())
    record.attributes.emplace_back(kReservationAttribute, std::move(name));
  CompleteFromSubmitLine(TextOf(job["submit_line"]), true, record);
  if (!job.findings().failed()) job.findings().Fail(log.Add(std::move(record)));
}

}  // namespace

bool IsSlurmJson(const JsonValue& root) {
  const JsonValue meta = root["meta"];
  const JsonValue jobs = root.is_array() ? root : root["jobs"];
  const JsonValue first = jobs.First();
  return meta["plugin"].present() ||
         (first["job_id"].present() && (first["time"].is_object() || first["job_state"].present()));
}

absl::StatusOr<Workload> ReadSacctJson(const std::string& file, const JsonValue& root,
                                       const WorkloadOptions& options) {
  Findings& findings = root.findings();
  findings.Explain(
      "Fields read",
      "job_id, array, het, cluster, time, tres, required, state, nodes, user, account, "
      "partition, qos, constraints, reservation, priority, submit_line");
  AccountingLog log(file, options.replay_cancelled, findings, options.for_slurm);
  if (options.warm) log.KeepNodeLists();
  const JsonValue jobs = root.is_array() ? root : root["jobs"];
  jobs.ForEachElement([&log](const JsonValue& job) { ReadSacctJob(job, log); });
  RETURN_IF_ERROR(findings.status());
  return std::move(log).Finish();
}

}  // namespace batchloop
