#include "simcore/slurm_model/rules.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "simcore/formats/platforms/slurm_defaults.h"
#include "simcore/formats/platforms/slurm_records.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/status.h"

namespace batchloop::slurm_model {

namespace {

constexpr std::string_view kUnmodelledSettings[] = {"BurstBufferType",
                                                    "CompleteWait",
                                                    "Epilog",
                                                    "EpilogSlurmctld",
                                                    "FederationParameters",
                                                    "JobSubmitPlugins",
                                                    "MaxJobCount",
                                                    "MCSPlugin",
                                                    "NodeFeaturesPlugins",
                                                    "OverTimeLimit",
                                                    "PowerPlugin",
                                                    "PriorityParameters",
                                                    "PrioritySiteFactorPlugin",
                                                    "Prolog",
                                                    "PrologSlurmctld",
                                                    "RequeueExit",
                                                    "ResvOverRun",
                                                    "SuspendTime",
                                                    "TopologyParam"};

// The words of a setting such as "bf_continue,bf_window=60". Those that nobody takes are not
// modelled.
class Words {
 public:
  Words(const ConfLine& settings, std::string_view key, Unmodelled& unmodelled)
      : key_(key), unmodelled_(unmodelled) {
    const ConfEntry* entry = FindEntry(settings, key);
    if (entry == nullptr) return;
    // Slurm searches the value for each word, and so forgives a stray "=" before the first.
    const std::string list = entry->value.substr(entry->value.starts_with('=') ? 1 : 0);
    for (const absl::string_view word : absl::StrSplit(list, ',', absl::SkipWhitespace())) {
      const std::pair<std::string, std::string> parts =
          absl::StrSplit(word, absl::MaxSplits('=', 1));
      // Its search stops at the first of two with one name.
      if (FindEntry(words_, parts.first) == nullptr)
        words_.push_back({parts.first, parts.second, entry->origin});
    }
  }

  void Override(const ConfLine& changes) {
    for (const ConfEntry& change : changes) {
      std::erase_if(words_, [&change](const ConfEntry& word) { return word.Is(change.key); });
      if (absl::StrContains(change.key, '_')) words_.push_back(change);
    }
  }

  bool Take(std::string_view word) {
    return std::erase_if(words_, [word](const ConfEntry& other) { return other.Is(word); }) > 0;
  }
  void Ignore(std::initializer_list<std::string_view> words) {
    for (const std::string_view word : words) Take(word);
  }

  // Like Slurm, it keeps the default in place of a number that is out of range.
  void Take(std::string_view word, double least, double most, double& value) {
    const ConfEntry* entry = FindEntry(words_, word);
    const double read = entry != nullptr ? ReadNumber(entry->value).value_or(NAN) : NAN;
    if (read >= least && read <= most) value = std::floor(read);
    if (!std::isnan(read)) Take(word);
  }

  void NameTheRest() {
    for (const ConfEntry& word : words_) unmodelled_.insert(fmt::format("{}={}", key_, word.key));
  }

 private:
  std::string_view key_;
  Unmodelled& unmodelled_;
  ConfLine words_;
};

class RulesReader {
 public:
  RulesReader(const std::vector<ConfLine>& lines, const ConfLine& overrides, Unmodelled& unmodelled)
      : overrides_(overrides), unmodelled_(unmodelled) {
    for (const ConfLine& line : lines) {
      if (line.size() == 1) settings_.push_back(line.front());
    }
    rules_.is_for_old_slurm = SignOfOldSlurmOrNull(lines) != nullptr;
    settings_.insert(settings_.end(), overrides.begin(), overrides.end());
  }

  absl::StatusOr<Rules> Read(const GpuTypes& gpu_types) {
    rules_.gpu_types = gpu_types;
    for (const std::string_view key : kUnmodelledSettings) {
      if (const ConfEntry* entry = FindEntry(settings_, key);
          entry != nullptr && !IsInactive(*entry))
        unmodelled_.emplace(key);
    }
    rules_.cluster = Text("ClusterName");
    if (const ConfEntry* requeue = FindEntry(settings_, "JobRequeue"))
      rules_.requeues = SaysYes(*requeue);
    RETURN_IF_ERROR(Number("KillWait", rules_.kill_wait));
    RETURN_IF_ERROR(ReadLicences());
    RETURN_IF_ERROR(ReadSizing(settings_, rules_.sizing));
    ReadPasses();
    ReadSelection();
    ReadAccounting();
    RETURN_IF_ERROR(ReadPreemption());
    RETURN_IF_ERROR(ReadPriority());
    return std::move(rules_);
  }

 private:
  // In small letters, and empty if it is not set.
  std::string Text(std::string_view key) const {
    const ConfEntry* entry = FindEntry(settings_, key);
    return entry != nullptr ? absl::AsciiStrToLower(entry->value) : "";
  }

  // The one of `known` that the setting names, or else the first.
  std::string_view Plugin(std::string_view key, std::initializer_list<std::string_view> known) {
    const std::string value = Text(key);
    const std::string name = value.substr(value.find('/') + 1);
    if (const auto* found = std::ranges::find(known, name); found != known.end()) return *found;
    if (!name.empty()) unmodelled_.insert(fmt::format("{}={}", key, value));
    return *known.begin();
  }

  absl::Status Number(std::string_view key, double& value) const {
    ASSIGN_OR_RETURN(value, NumberUnder(settings_, key, value));
    return value != kNever ? absl::OkStatus() : FindEntry(settings_, key)->Expected("a number");
  }

  absl::Status Time(std::string_view key, double& seconds) const {
    const ConfEntry* entry = FindEntry(settings_, key);
    if (entry == nullptr) return absl::OkStatus();
    const std::optional<double> read = IsInactive(*entry) ? 0 : ReadSlurmDuration(entry->value);
    if (!read) return entry->Expected("a time such as 90, 12:00:00 or 3-0");
    seconds = *read;
    return absl::OkStatus();
  }

  absl::Status ReadLicences() {
    for (const std::string& licence : NamesIn(Text("Licenses"))) {
      const size_t colon = licence.find_first_of(":=");
      const std::optional<double> count =
          colon == std::string::npos ? 1 : ReadNumber(licence.substr(colon + 1));
      if (!count) return FindEntry(settings_, "Licenses")->Expected("a list such as matlab:8");
      rules_.licences[licence.substr(0, colon)] += *count;
    }
    return absl::OkStatus();
  }

  void ReadPasses() {
    PassRules& passes = rules_.passes;
    Words words(settings_, "SchedulerParameters", unmodelled_);
    words.Override(overrides_);
    words.Take("sched_interval", 0, 1e9, passes.main_interval);
    passes.main_interval = std::max(1.0, passes.main_interval);
    words.Take("batch_sched_delay", 0, 1e9, passes.main_delay);
    words.Take("default_queue_depth", 0, 1e9, passes.main_depth);
    words.Take("partition_job_depth", 1, 1e9, passes.main_depth_per_partition);
    words.Take("sched_max_job_start", 1, 1e9, passes.main_starts);
    words.Take("bf_interval", -1, 10'800, passes.backfill_interval);
    if (passes.backfill_interval == 0) passes.backfill_interval = PassRules().backfill_interval;
    if (Plugin("SchedulerType", {"backfill", "builtin"}) == "builtin" ||
        passes.backfill_interval < 0)
      passes.backfill_interval = kNever;
    double minutes = passes.window / 60;
    words.Take("bf_window", 1, 30 * 1440, minutes);
    passes.window = minutes * 60;
    words.Take("bf_resolution", 1, 3600, passes.resolution);
    words.Take("bf_max_job_test", 1, 1e6, passes.tests);
    passes.slots = passes.tests;
    words.Take("bf_node_space_size", 2, 2e6, passes.slots);
    words.Take("bf_max_job_start", 1, 1e4, passes.starts);
    words.Take("bf_max_job_user", 1, 1e9, passes.jobs_per_user);
    words.Take("bf_max_job_assoc", 1, 1e9, passes.jobs_per_association);
    if (passes.jobs_per_association != kNever) passes.jobs_per_user = kNever;
    words.Take("bf_max_job_part", 1, 1e9, passes.jobs_per_partition);
    words.Take("bf_max_job_user_part", 1, 1e9, passes.jobs_per_user_and_partition);
    words.Take("bf_job_part_count_reserve", 1, 1e5, passes.reservations_per_partition);
    words.Take("bf_min_age_reserve", 0, 30 * kSecondsInADay, passes.least_age_to_reserve);
    words.Take("bf_min_prio_reserve", 0, UINT32_MAX, passes.least_priority_to_reserve);
    rules_.serial_at_end = words.Take("pack_serial_at_end");
    rules_.preemption.youngest_first = words.Take("preempt_youngest_first");
    rules_.preemption.strict_order = words.Take("preempt_strict_order");
    words.Take("preempt_reorder_count", 0, 100, rules_.preemption.reorderings);
    // A pass takes no time here, so what bounds or interrupts one does nothing.
    words.Ignore({"bf_continue", "bf_max_time", "bf_yield_interval", "bf_yield_sleep",
                  "bf_yield_rpc_cnt", "build_queue_timeout", "max_rpc_cnt", "max_sched_time",
                  "max_script_size", "max_submit_line_size", "enable_user_top", "salloc_wait_nodes",
                  "sbatch_wait_nodes", "nohold_on_prolog_fail", "no_env_cache"});
    words.NameTheRest();
  }

  void ReadSelection() {
    Plugin("SelectType", {"cons_tres", "cons_res", "linear"});
    rules_.uses_tree = Plugin("TopologyPlugin", {"none", "flat", "default", "tree"}) == "tree";
    Words words(settings_, "SelectTypeParameters", unmodelled_);
    const std::string text = Text("SelectTypeParameters");
    rules_.whole_sockets = absl::StrContains(text, "cr_socket");
    const bool names_unit =
        words.Take("CR_CPU") || words.Take("CR_Core") || words.Take("CR_Socket");
    rules_.counts_memory = !names_unit && !absl::StrContains(Text("SelectType"), "linear");
    rules_.least_loaded = words.Take("CR_LLN");
    words.Ignore(
        {"CR_CPU_Memory", "CR_Core_Memory", "CR_Socket_Memory", "CR_CORE_DEFAULT_DIST_BLOCK"});
    words.NameTheRest();
  }

  void ReadAccounting() {
    rules_.has_accounts = absl::StrContains(Text("AccountingStorageType"), "slurmdbd");
    Words words(settings_, "AccountingStorageEnforce", unmodelled_);
    const bool all = words.Take("all");
    rules_.safe_limits = words.Take("safe") || all;
    rules_.enforces_limits = words.Take("limits") || rules_.safe_limits;
    rules_.enforces_qos = words.Take("qos") || all;
    words.Ignore({"associations", "nojobs", "nosteps", "wckeys", "none", "0", "1"});
    words.NameTheRest();
  }

  absl::Status ReadPreemption() {
    PreemptRules& preemption = rules_.preemption;
    const std::string_view type = Plugin("PreemptType", {"none", "partition_prio", "qos"});
    preemption.by = type == "qos"    ? PreemptRules::By::kQos
                    : type == "none" ? PreemptRules::By::kNothing
                                     : PreemptRules::By::kPartition;
    preemption.mode = PreemptModeIn(Text("PreemptMode")).value_or(PreemptMode::kOff);
    Words modes(settings_, "PreemptMode", unmodelled_);
    // Without oversubscription, gang scheduling only carries out suspension.
    modes.Ignore({"off", "cancel", "requeue", "suspend", "on", "gang"});
    modes.NameTheRest();
    Words words(settings_, "PreemptParameters", unmodelled_);
    preemption.youngest_first |= words.Take("youngest_first");
    preemption.strict_order |= words.Take("strict_order");
    words.Take("reorder_count", 0, 100, preemption.reorderings);
    words.Ignore({"send_user_signal"});
    words.NameTheRest();
    return Time("PreemptExemptTime", preemption.exempt_seconds);
  }

  absl::Status ReadPriority() {
    PriorityRules& priority = rules_.priority;
    priority.multifactor = Plugin("PriorityType", {"multifactor", "basic"}) == "multifactor" &&
                           !(rules_.is_for_old_slurm && Text("PriorityType").empty());
    for (const ConfEntry& change : overrides_) {
      if (!priority.multifactor && change.key.starts_with("Priority"))
        return BadInput("{} needs PriorityType=priority/multifactor in slurm.conf", change.key);
    }
    RETURN_IF_ERROR(Number("PriorityWeightAge", priority.age_weight));
    RETURN_IF_ERROR(Number("PriorityWeightAssoc", priority.association_weight));
    RETURN_IF_ERROR(Number("PriorityWeightFairshare", priority.fair_share_weight));
    RETURN_IF_ERROR(Number("PriorityWeightJobSize", priority.size_weight));
    RETURN_IF_ERROR(Number("PriorityWeightPartition", priority.partition_weight));
    RETURN_IF_ERROR(Number("PriorityWeightQOS", priority.qos_weight));
    RETURN_IF_ERROR(Number("FairShareDampeningFactor", priority.dampening));
    priority.dampening = std::max(1.0, priority.dampening);
    ASSIGN_OR_RETURN(priority.resource_weights,
                     ReadResourceList("PriorityWeightTRES", Text("PriorityWeightTRES"), true,
                                      rules_.gpu_types, unmodelled_));
    RETURN_IF_ERROR(Time("PriorityMaxAge", priority.max_age));
    RETURN_IF_ERROR(Time("PriorityDecayHalfLife", priority.half_life));
    RETURN_IF_ERROR(Time("PriorityCalcPeriod", priority.period));
    priority.period = 60 * std::max(1.0, std::ceil(priority.period / 60));
    const std::initializer_list<std::string_view> periods = {
        "none", "daily", "weekly", "monthly", "quarterly", "yearly", "now"};
    const std::string_view reset = Plugin("PriorityUsageResetPeriod", periods);
    if (reset != "now")
      priority.reset =
          static_cast<ResetPeriod>(std::ranges::find(periods, reset) - periods.begin());
    if (const ConfEntry* small = FindEntry(settings_, "PriorityFavorSmall"))
      priority.favours_small = SaysYes(*small);

    Words flags(settings_, "PriorityFlags", unmodelled_);
    // DEPTH_OBLIVIOUS is a variant of the classic formula, which is the nearest that there is here.
    priority.fair_tree =
        !flags.Take("NO_FAIR_TREE") && !absl::StrContains(Text("PriorityFlags"), "depth_oblivious");
    priority.size_by_time = flags.Take("SMALL_RELATIVE_TO_TIME");
    priority.accrues_always = flags.Take("ACCRUE_ALWAYS");
    priority.only_increases = flags.Take("INCR_ONLY");
    priority.bills_largest = flags.Take("MAX_TRES");
    const bool scales = !flags.Take("NO_NORMAL_ALL");
    priority.scales_associations = !flags.Take("NO_NORMAL_ASSOC") && scales;
    priority.scales_partitions = !flags.Take("NO_NORMAL_PART") && scales;
    priority.scales_qos = !flags.Take("NO_NORMAL_QOS") && scales;
    priority.scales_resources = !flags.Take("NO_NORMAL_TRES") && scales;
    flags.Ignore({"FAIR_TREE", "CALCULATE_RUNNING"});
    flags.NameTheRest();
    return absl::OkStatus();
  }

  const ConfLine& overrides_;
  Unmodelled& unmodelled_;
  ConfLine settings_;
  Rules rules_;
};

}  // namespace

bool IsInactive(const ConfEntry& entry) {
  const std::string value = absl::AsciiStrToLower(entry.value);
  constexpr std::string_view kWords[] = {"", "0", "-1", "all", "no", "none", "n/a", "off"};
  return IsUnlimited(entry) || value.ends_with("/none") ||
         std::ranges::find(kWords, value) != std::end(kWords);
}

bool SaysYes(const ConfEntry& entry) {
  return entry.value == "1" || entry.Mentions("yes") || entry.Mentions("true");
}

absl::StatusOr<double> NumberUnder(const ConfLine& line, std::string_view key, double fallback) {
  const ConfEntry* entry = FindEntry(line, key);
  if (entry == nullptr) return fallback;
  if (IsUnlimited(*entry)) return kNever;
  const std::optional<double> number = ReadNumber(entry->value);
  if (!number || *number < 0 || *number > UINT32_MAX)
    return entry->Expected("a number from 0 to 4294967295");
  return *number;
}

absl::Status ReadSizing(const ConfLine& line, Sizing& sizing) {
  ASSIGN_OR_RETURN(const uint64_t per_node, MemoryIn(line, "MaxMemPerNode"));
  ASSIGN_OR_RETURN(const uint64_t per_cpu, MemoryIn(line, "MaxMemPerCPU"));
  if (per_node > 0 || per_cpu > 0) {
    sizing.most_memory_per_node = static_cast<int64_t>(per_node);
    sizing.most_memory_per_cpu = per_node > 0 ? 0 : static_cast<int64_t>(per_cpu);
  }
  ASSIGN_OR_RETURN(const double cpus, NumberUnder(line, "DefCpuPerGPU", 0));
  if (cpus > 0 && cpus != kNever) sizing.cpus_per_gpu = static_cast<int64_t>(cpus);
  return absl::OkStatus();
}

absl::StatusOr<Rules> ReadRules(const std::vector<ConfLine>& lines, const ConfLine& overrides,
                                const GpuTypes& gpu_types, Unmodelled& unmodelled) {
  return RulesReader(lines, overrides, unmodelled).Read(gpu_types);
}

}  // namespace batchloop::slurm_model
