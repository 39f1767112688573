#include "clients/bridges/slurm/job_attributes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "simcore/base/divide_up.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/quantities.h"

namespace batchloop {

namespace {

using Json = nlohmann::json;

constexpr int64_t kMostIn16Bits = 0xfff0;  // The values above have a meaning of their own.
constexpr int64_t kMostIn31Bits = INT32_MAX - 3;

// The agent takes these under the same names.
constexpr std::string_view kTextOptions[] = {"licenses", "prefer", "reservation"};
constexpr std::string_view kSwitchOptions[] = {"contiguous", "no-requeue", "requeue", "spread-job",
                                               "use-min-nodes"};
constexpr struct {
  std::string_view name;
  int64_t least;
  int64_t most;
} kNumberOptions[] = {{"core-spec", 0, INT16_MAX},
                      {"cores-per-socket", 1, kMostIn16Bits},
                      {"mincpus", 1, kMostIn16Bits},
                      {"nice", -kMostIn31Bits, kMostIn31Bits},
                      {"ntasks-per-core", 1, kMostIn16Bits},
                      {"ntasks-per-socket", 1, kMostIn16Bits},
                      {"sockets-per-node", 1, kMostIn16Bits},
                      {"threads-per-core", 1, kMostIn16Bits}};

std::optional<int64_t> NumberIn(std::string_view text, int64_t least, int64_t most) {
  int64_t number = 0;
  const bool fits =
      absl::SimpleAtoi(std::string(text), &number) && number >= least && number <= most;
  return fits ? std::optional(number) : std::nullopt;
}

class AttributeWriter {
 public:
  AttributeWriter(const ManagedJob& job, const Controller& controller, ResourceManager& manager,
                  Json& call)
      : job_(job), controller_(controller), manager_(manager), call_(call) {}

  void Write() {
    for (const auto& [name, value] : job_.request->attributes) {
      if (!WritePlain(name, value) || !WriteSpecial(name, value))
        LeaveOut(name, fmt::format("whose value {} is unreadable", Quoted(value)));
    }
    WriteTasks();
  }

 private:
  void LeaveOut(const std::string& name, const std::string& why) {
    manager_.Complain(*job_.request, fmt::format("submitted without --{}, {}", name, why));
  }

  // These return false if the value is unreadable.
  bool WritePlain(const std::string& name, const std::string& value) {
    if (std::ranges::count(kTextOptions, name) > 0 && !value.empty()) call_[name] = value;
    if (std::ranges::count(kSwitchOptions, name) > 0) call_[name] = value != "false";
    for (const auto& option : kNumberOptions) {
      if (option.name != name) continue;
      const std::optional<int64_t> number = NumberIn(value, option.least, option.most);
      if (!number) return false;
      call_[name] = *number;
    }
    return true;
  }

  bool WriteSpecial(const std::string& name, const std::string& value) {
    if (name == "nodelist" || name == "exclude") return WriteHosts(name, value);
    if (name == "switches") return WriteSwitches(value);
    if (name == "time-min") return WriteSeconds("least_seconds", value);
    if (name == "deadline") return WriteDeadline(value);
    if (name == "hint") return WriteHint(value);
    if (name == "tmp") return WriteDisk(value);
    if (name == "job-name") call_["name"] = value.substr(0, kLongestJobName);
    if (name == "gres" && !value.empty()) call_["other_gres"] = value;
    if (name == "exclusive" && (value == "user" || value == "mcs")) call_["exclusive_to"] = value;
    if (name == "mem" && value == "0") {
      call_.erase("megabytes_per_core");
      call_["megabytes_per_node"] = 0;
    }
    return true;
  }

  bool WriteHosts(const std::string& name, const std::string& value) {
    absl::StatusOr<std::vector<std::string>> hosts = ExpandHostList({name, value});
    if (!hosts.ok()) return false;
    const size_t unknown = std::erase_if(*hosts, [this](const std::string& host) {
      return !controller_.conf().host_ids.contains(host);
    });
    if (name == "nodelist" && unknown > 0) {
      LeaveOut(name, "which names a node that this run lacks");
    } else if (!hosts->empty()) {
      const char* key = name == "nodelist" ? "nodelist" : "excluded";
      if (call_.contains(key)) hosts->push_back(call_[key]);
      call_[key] = fmt::format("{}", fmt::join(*hosts, ","));
    }
    return true;
  }

  // "COUNT[@TIME]"
  bool WriteSwitches(std::string_view value) {
    const std::optional<int64_t> count = NumberIn(TakeUntil(value, "@"), 1, kMostIn31Bits);
    if (!count || (!value.empty() && !WriteSeconds("switch_seconds", value.substr(1))))
      return false;
    call_["switches"] = *count;
    return true;
  }

  bool WriteSeconds(const char* key, std::string_view value) {
    const std::optional<double> seconds = ReadSlurmDuration(value);
    if (!seconds || *seconds > kMostIn31Bits) return false;
    call_[key] = static_cast<uint32_t>(std::ceil(*seconds));
    return true;
  }

  // Such as "now+2hours". Only that form means the same on any clock.
  bool WriteDeadline(const std::string& value) {
    if (!value.starts_with("now+")) return false;
    const absl::StatusOr<double> seconds = ParseDuration(value.substr(4));
    if (!seconds.ok() || *seconds > kMostIn31Bits) return false;
    call_["deadline"] = std::llround(controller_.UnixTimeOf(job_.request->submit_time) + *seconds);
    return true;
  }

  bool WriteHint(const std::string& value) {
    if (value == "multithread") return true;
    if (value != "nomultithread" && value != "compute_bound" && value != "memory_bound")
      return false;
    call_["threads-per-core"] = 1;
    if (value == "compute_bound") call_["ntasks-per-core"] = 1;
    if (value == "memory_bound") call_["cores-per-socket"] = 1;
    return true;
  }

  bool WriteDisk(const std::string& value) {
    const absl::StatusOr<double> bytes = ParseSize(ReadNumber(value) ? value + "M" : value);
    if (!bytes.ok() || *bytes / kMegabyte > kMostIn31Bits) return false;
    call_["tmp"] = static_cast<uint32_t>(std::ceil(*bytes / kMegabyte));
    return true;
  }

  // 0 if the job lacks it.
  uint32_t CountOf(const char* name) {
    const std::string* value = FindOrNull(job_.request->attributes, name);
    const std::optional<int64_t> count = value != nullptr ? NumberIn(*value, 1, kMostIn16Bits) : 0;
    if (!count) LeaveOut(name, fmt::format("whose value {} is unreadable", Quoted(*value)));
    return count.value_or(0);
  }

  // So far each core is a task. The job's own size goes before these options, since a log tells
  // what it really got, and the machine may be another.
  void WriteTasks() {
    if (call_.contains("cpus-per-task")) return;  // It has one task on each of a range of nodes.
    const uint32_t least_hosts = call_.value("min_nodes", 1U);
    const uint32_t cores = call_.at("min_cores");
    const uint32_t of_host = call_.value("tasks_per_node", 0U);
    uint32_t of_task = CountOf("cpus-per-task");
    if (of_task > 0 && cores % of_task == 0 && of_host % of_task == 0 &&
        cores / of_task >= least_hosts) {
      call_["cpus-per-task"] = of_task;
      if (call_.contains("tasks")) call_["tasks"] = cores / of_task;
      if (of_host > 0) call_["tasks_per_node"] = of_host / of_task;
    } else {
      if (of_task > 0) call_["cpus-per-task"] = 1;  // So that DefCpuPerGPU still does not apply.
      of_task = 1;
    }
    const uint64_t tasks_of_host = CountOf("ntasks-per-node");
    const bool fills_hosts = of_host == 0 && tasks_of_host * of_task * least_hosts == cores;
    if (fills_hosts) call_["tasks_per_node"] = tasks_of_host;
    const std::string* range = FindOrNull(job_.request->attributes, "nodes");
    if (range == nullptr && FindOrNull(job_.request->attributes, "ntasks") != nullptr)
      LeaveNodesOpen(fills_hosts, cores, least_hosts);
    // Only a job that spreads its cores does not have the range as its own size.
    if (range == nullptr || call_.contains("max_nodes")) return;
    if (const auto most = NumberIn(range->substr(range->rfind('-') + 1), least_hosts, INT32_MAX))
      call_["max_nodes"] = *most;
  }

  // Its user has named tasks and no nodes. A job's priority for its size counts the nodes that it
  // names, so it names none wherever Slurm cannot come to another number than the simulation needs.
  void LeaveNodesOpen(bool fills_hosts, uint32_t cores, uint32_t least_hosts) {
    const SiteConf& conf = controller_.conf();
    if (fills_hosts) call_.erase("max_nodes");
    if (fills_hosts ? !conf.sbatch_counts_nodes
                    : job_.asked.spreads && DivideUp(cores, conf.most_cores) >= least_hosts)
      call_.erase("min_nodes");
  }

  const ManagedJob& job_;
  const Controller& controller_;
  ResourceManager& manager_;
  Json& call_;
};

}  // namespace

void AddAttributes(const ManagedJob& job, const Controller& controller, ResourceManager& manager,
                   Json& call) {
  AttributeWriter(job, controller, manager, call).Write();
}

}  // namespace batchloop
