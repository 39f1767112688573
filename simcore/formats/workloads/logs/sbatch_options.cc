#include "simcore/formats/workloads/logs/sbatch_options.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "simcore/formats/text/host_list.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/formats/workloads/logs/sacct_columns.h"
#include "simcore/formats/workloads/logs/sbatch_words.h"
#include "simcore/model/features.h"
#include "simcore/model/quantities.h"
#include "simcore/model/sbatch_terms.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

using Per = LoggedMemory::Per;

// Gathers the options of one command. Of an option that is given twice, the last value counts.
class Command {
 public:
  // If it `is_logged`, the log shows by itself when the job was queued and what size it got.
  explicit Command(bool is_logged) : is_logged_(is_logged) {}

  void Read(const SbatchOption& option) {
    name_ = option.name;
    value_ = option.value;
    if (option.effect == OptionEffect::kUnknown) {
      Remark(fmt::format("the unknown option {} is ignored", Quoted(name_)));
    } else if (option.effect == OptionEffect::kRead) {
      if (!ReadText() && !ReadCount() && !ReadGpus() && !ReadMemory()) ReadOther();
    } else if (name_ == "array" || name_ == "begin" || name_ == "requeue" ||
               name_ == "use-min-nodes") {
      Keep();
    } else if (option.effect == OptionEffect::kTiming || option.effect == OptionEffect::kPlacing) {
      Remark(fmt::format("--{} is not honoured", name_));
    } else if (option.effect != OptionEffect::kNone) {
      Keep();
      if (name_ == "nodelist" && !is_logged_) CountListedNodes();
      if (!is_logged_ || option.effect == OptionEffect::kForSlurm)
        RemarkWithoutSlurm(fmt::format("--{} is not honoured", name_));
    }
  }

  // `known` is what a log has recorded, which goes before the options.
  JobAccount Finish(const LoggedSize& known) && {
    nodes_ = std::max(nodes_, listed_nodes_);
    double hosts = known.hosts > 0 ? known.hosts : nodes_;
    if (tasks_ > 0 && known.hosts == 0) hosts = std::min(hosts, tasks_);
    if (hosts == 0 && tasks_per_node_ > 0)
      hosts = std::max(1.0, std::ceil(tasks_ / tasks_per_node_));
    // One task cannot be spread. A job that names only GPUs gets as many nodes as those need.
    if (hosts == 0 && (tasks_ == 1 || (tasks_ == 0 && gpus_ == 0))) hosts = 1;
    const double some_hosts = std::max(1.0, hosts);
    double tasks = tasks_ > 0 ? tasks_ : some_hosts * std::max(1.0, tasks_per_node_);
    double gpus = gpus_ > 0 ? gpus_ : std::max(gpus_per_node_ * some_hosts, gpus_per_task_ * tasks);
    if (tasks_per_gpu_ > 0 && gpus == 0) gpus = std::ceil(tasks_ / tasks_per_gpu_);
    if (tasks_ == 0 && gpus > 0 && tasks_per_gpu_ > 0) tasks = gpus * tasks_per_gpu_;
    if (tasks_ == 0 && gpus_ > 0 && gpus_per_task_ > 0) tasks = std::ceil(gpus_ / gpus_per_task_);
    record_.size = {std::max({tasks * std::max(1.0, cpus_per_task_), gpus * cpus_per_gpu_,
                              some_hosts * cpus_per_node_}),
                    hosts, gpus};
    record_.gpus_are_per_host = hosts == 0 && gpus_ == 0 && gpus_per_node_ > 0;
    // With its nodes unknown, a job's memory can only go with its CPUs.
    if (memory_per_gpu_ > 0 && hosts == 0 && known.cpus == 0 && record_.size.cpus < gpus_) {
      record_.size.cpus = gpus_;
      Remark("with --gpus and --mem-per-gpu but no --nodes, a job gets a CPU for each GPU");
    }
    if (memory_per_gpu_ > 0)
      record_.memory = {memory_per_gpu_ * (known.gpus > 0 ? known.gpus : gpus),
                        record_.gpus_are_per_host ? Per::kHost : Per::kJob};
    if (cpus_per_task_ > 1) Keep("cpus-per-task", fmt::format("{}", cpus_per_task_));
    if (tasks_per_node_ > 0) Keep("ntasks-per-node", fmt::format("{}", tasks_per_node_));
    // It tells that the tasks decide the job's size, and not a number of nodes.
    if (tasks_ > 1 && !is_logged_ &&
        (nodes_ == 0 || FindOrNull(record_.attributes, "nodes") != nullptr))
      Keep("ntasks", fmt::format("{}", tasks_));
    // A name of this form only gives the job its id.
    if (!job_name_.empty() && !job_name_.starts_with("jobid_")) Keep("job-name", job_name_);
    return std::move(record_);
  }

  const absl::Status& status() const { return status_; }
  const std::string& job_name() const { return job_name_; }

 private:
  void Remark(std::string text) { record_.remarks.push_back(std::move(text)); }
  void RemarkWithoutSlurm(std::string text) {
    record_.remarks_without_slurm.push_back(std::move(text));
  }

  // As an attribute.
  void Keep(std::string_view name, std::string value) {
    std::erase_if(record_.attributes, [name](const auto& other) { return other.first == name; });
    record_.attributes.emplace_back(name, std::move(value));
  }
  void Keep() {
    constexpr const char* kUsualNice = "100";
    Keep(name_, !value_.empty() ? std::string(value_) : name_ == "nice" ? kUsualNice : "true");
  }

  void Expected(std::string_view what) {
    status_.Update(BadInput("--{}: expected {}, found {}", name_, what, Quoted(value_)));
  }

  double CountIn(std::string_view text, double least) {
    const std::optional<double> count = ReadSacctCount(text);
    if (count >= least && *count <= INT32_MAX && text.find('.') == std::string_view::npos)
      return *count;
    Expected(fmt::format("a whole number from {} to {}", least, INT32_MAX));
    return 0;
  }

  // Each of these returns whether the option is of its kind.
  bool ReadText() {
    for (const auto& [name, text] : {std::pair{"account", &record_.account},
                                     {"dependency", &record_.dependency},
                                     {"job-name", &job_name_},
                                     {"partition", &record_.partition},
                                     {"qos", &record_.qos},
                                     {"uid", &record_.user}}) {
      if (name_ != name) continue;
      *text = value_;
      return true;
    }
    return false;
  }

  bool ReadCount() {
    for (const auto& [name, count] : {std::pair{"cpus-per-gpu", &cpus_per_gpu_},
                                      {"cpus-per-task", &cpus_per_task_},
                                      {"mincpus", &cpus_per_node_},
                                      {"ntasks", &tasks_},
                                      {"ntasks-per-gpu", &tasks_per_gpu_},
                                      {"ntasks-per-node", &tasks_per_node_},
                                      {"tasks-per-node", &tasks_per_node_}}) {
      if (name_ != name) continue;
      *count = CountIn(value_, 1);
      if (name_ == "mincpus" && !is_logged_) Keep();
      return true;
    }
    return false;
  }

  bool ReadGpus() {
    const bool is_gres = name_ == "gres";
    if (!is_gres && !name_.starts_with("gpus")) return false;
    double gpus = 0;
    std::vector<std::string> types;
    std::vector<std::string> others;
    for (const auto item : absl::StrSplit(std::string(value_), ',')) {
      std::vector<std::string> parts = absl::StrSplit(item, ':');
      if (is_gres && !TakeNameOfGpus(parts)) {
        if (!absl::EqualsIgnoreCase(item, "none")) others.emplace_back(item);
        continue;
      }
      const bool has_count = !parts.empty() && (!is_gres || ReadSacctCount(parts.back()));
      gpus += has_count ? CountIn(parts.back(), 0) : 1;
      types.push_back(parts.size() > (has_count ? 1 : 0) ? parts.front() : "");
    }
    if (!others.empty()) Keep("gres", fmt::format("{}", fmt::join(others, ",")));
    if (types.empty()) return true;
    if (std::ranges::count(types, types.front()) < std::ssize(types)) {
      Remark("GPUs of several types count as GPUs of any type");
      types.front().clear();
    }
    record_.gpu_type = types.front();
    (name_ == "gpus" ? gpus_ : name_ == "gpus-per-task" ? gpus_per_task_ : gpus_per_node_) = gpus;
    return true;
  }

  // For one entry of --gres. Returns false if it is for something else.
  bool TakeNameOfGpus(std::vector<std::string>& parts) {
    const std::string name = absl::AsciiStrToLower(parts.front());
    parts.erase(parts.begin());
    if (name == "gpu" || name == "gres/gpu") return true;
    if (name != "none")
      RemarkWithoutSlurm(fmt::format("the resource {} of --gres is not honoured", Quoted(name)));
    return false;
  }

  bool ReadMemory() {
    if (!name_.starts_with("mem")) return false;
    const std::optional<double> bytes = ReadLoggedBytes(value_, kMebibyte);
    if (!bytes || *bytes > static_cast<double>(limits::kMemory)) {
      Expected("a size such as 4000 or 64G");
    } else if (name_ == "mem-per-gpu") {
      memory_per_gpu_ = *bytes;
    } else {
      // 0 asks for all memory of each node, however little that is. It leaves none to another job,
      // and the least amount keeps a partition's default from applying.
      record_.memory = {*bytes > 0 ? *bytes : kMebibyte, name_ == "mem" ? Per::kHost : Per::kCpu};
      record_.nearly_exclusive |= *bytes == 0;
      if (*bytes == 0) Keep("mem", "0");
    }
    return true;
  }

  void ReadOther() {
    if (name_ == "nodes") {
      const std::string_view least = value_.substr(0, value_.find_first_of("-,"));
      nodes_ = CountIn(least, 1);
      if (least == value_ || value_.substr(least.size() + 1) == least) return;
      const char* remark = "of a range of --nodes, the least is used";
      // A range may also list its sizes, or have a step.
      if (value_.find_first_of(",:") != std::string_view::npos) return Remark(remark);
      RemarkWithoutSlurm(remark);
      Keep();
    } else if (name_ == "time") {
      ReadLimit();
    } else if (name_ == "constraint") {
      record_.constraint = value_;
      status_.Update(WithContext("--constraint", CheckFeatureExpression(value_)));
    } else if (name_ == "exclusive") {
      ReadExclusive();
    } else if (name_ == "priority") {
      const bool is_top = EqualIgnoringCase(value_, "top");
      record_.priority = is_top ? UINT32_MAX : ReadNumber(value_).value_or(0);
      if (!is_top && !ReadNumber(value_)) Expected("a number or TOP");
    }
  }

  void CountListedNodes() {
    const absl::StatusOr<std::vector<std::string>> names = ExpandHosts(value_);
    if (!names.ok()) return Expected("nodes such as n[1-4],gpu1");
    listed_nodes_ = static_cast<double>(std::set(names->begin(), names->end()).size());
  }

  void ReadExclusive() {
    const std::string remark =
        fmt::format("--exclusive with {} counts as --exclusive", Quoted(value_));
    if (value_ == "user" || value_ == "mcs") {
      record_.nearly_exclusive = true;
      RemarkWithoutSlurm(remark);
      Keep();
    } else {
      record_.exclusive = true;
      if (!value_.empty()) Remark(remark);
    }
  }

  // Slurm keeps whole minutes.
  void ReadLimit() {
    const bool unlimited = value_ == "-1" || EqualIgnoringCase(value_, "unlimited") ||
                           EqualIgnoringCase(value_, "infinite");
    const std::optional<double> seconds = unlimited ? 0 : ReadSlurmDuration(value_);
    if (!seconds) return Expected("a time such as 90, 1:30:00 or 2-00:00:00");
    record_.limit = *seconds > 0 ? 60 * std::ceil(*seconds / 60) : kNever;
  }

  bool is_logged_;
  std::string_view name_;  // of the option that is being read
  std::string_view value_;
  absl::Status status_;
  JobAccount record_;
  std::string job_name_;
  // Each is 0 unless an option has named it.
  double nodes_ = 0;
  double listed_nodes_ = 0;
  double tasks_ = 0;
  double tasks_per_node_ = 0;
  double tasks_per_gpu_ = 0;
  double cpus_per_task_ = 0;
  double cpus_per_gpu_ = 0;
  double cpus_per_node_ = 0;
  double gpus_ = 0;
  double gpus_per_node_ = 0;
  double gpus_per_task_ = 0;
  double memory_per_gpu_ = 0;
};

// The script's own arguments may look like sbatch's. But sacct shows no quotes, so what seems to be
// the script may be the second word of a name. With --wrap there is no script at all.
bool IsMeantForSlurm(const SbatchOption& option, bool is_wrapped) {
  if (!option.follows_script) return true;
  if (option.name != "dependency") return is_wrapped && option.is_long;
  return option.is_long || option.value.starts_with("after") ||
         option.value.starts_with("singleton");
}

// A log shows by itself when the job was queued and what size it got.
bool IsNewsToLog(const SbatchOption& option) {
  using enum OptionEffect;
  if (option.name == "nodes" || option.name == "deadline") return false;
  return option.effect == kRead || option.effect == kOrdering || option.effect == kForSlurm ||
         option.effect == kPlacing || option.name == "requeue" ||
         (option.name == "array" && ThrottleOf(option.value) > 0);
}

// Whether the option would give the job GPUs or a constraint of which its record shows nothing.
bool AddsToRecord(const SbatchOption& option, const JobAccount& record) {
  if (option.name == "constraint") return record.constraint.empty();
  return record.size.gpus == 0 && (option.name == "gres" || option.name.starts_with("gpus"));
}

}  // namespace

absl::Status ReadSbatchOptions(std::span<const std::string> words, JobAccount& record,
                               std::string& name) {
  Command command(/*is_logged=*/false);
  for (const SbatchOption& option : FindSbatchOptions(words)) {
    if (!option.follows_script) command.Read(option);
  }
  RETURN_IF_ERROR(command.status());
  name = command.job_name();
  record = std::move(command).Finish({});
  return absl::OkStatus();
}

void CompleteFromSubmitLine(std::string_view line, bool has_tres, JobAccount& record) {
  if (line.find('-') == std::string_view::npos) return;
  const std::vector<std::string> words = SplitCommand(line);
  const std::optional<Sibling> part = HeterogeneousPartOf(record.id);
  std::vector<std::span<const std::string>> parts = {std::span(words).subspan(1)};
  if (part) parts = SplitIntoParts(parts.front());
  const std::span<const std::string> own =
      parts[part && part->number < parts.size() ? part->number : 0];
  Command command(/*is_logged=*/true);
  bool is_wrapped = false;
  for (const SbatchOption& option : FindSbatchOptions(own)) {
    if (IsNewsToLog(option) && IsMeantForSlurm(option, is_wrapped)) {
      if (has_tres && option.follows_script && AddsToRecord(option, record)) {
        record.remarks.push_back(fmt::format(
            "--{} after the command of --wrap is taken for that command's", option.name));
      } else {
        command.Read(option);
      }
    }
    is_wrapped |= option.name == "wrap" && !option.follows_script;
  }
  // Slurm has accepted the command, so a value that we cannot read was not meant for Slurm.
  JobAccount asked = std::move(command).Finish(record.size);
  if (record.dependency.empty()) record.dependency = std::move(asked.dependency);
  if (record.constraint.empty()) record.constraint = std::move(asked.constraint);
  if (record.qos.empty()) record.qos = std::move(asked.qos);
  if (record.gpu_type.empty()) record.gpu_type = std::move(asked.gpu_type);
  if (!record.memory) record.memory = asked.memory;
  if (record.size.gpus == 0) {
    record.size.gpus = asked.size.gpus;
    record.gpus_are_per_host = asked.gpus_are_per_host;
  }
  record.exclusive |= asked.exclusive;
  record.nearly_exclusive |= asked.nearly_exclusive;
  record.remarks_without_slurm = std::move(asked.remarks_without_slurm);
  for (auto& attribute : asked.attributes) {
    if (FindOrNull(record.attributes, attribute.first) == nullptr)
      record.attributes.push_back(std::move(attribute));
  }
  record.remarks.insert(record.remarks.end(), asked.remarks.begin(), asked.remarks.end());
}

std::string GpuTypeIn(std::string_view list) {
  constexpr std::string_view kName = "gpu:";
  std::string_view type;
  for (size_t place = list.find(kName); place != std::string_view::npos; place = list.find(kName)) {
    list.remove_prefix(place + kName.size());
    const std::string_view word = list.substr(0, list.find_first_of(":=,("));
    // A type may be a number too, as in "gpu:1080:2".
    const bool has_count = list.find_first_of(":=") == word.size();
    if (!has_count && ReadSacctCount(word)) continue;
    if (!type.empty() && type != word) return "";
    type = word;
  }
  return std::string(type);
}

}  // namespace batchloop
