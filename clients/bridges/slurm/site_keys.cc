#include "clients/bridges/slurm/site_keys.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "simcore/formats/platforms/slurm_defaults.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

// Keys that begin so name addresses, files and programs, or concern the nodes' side.
constexpr const char* kPlumbing =
    "AccountingStor AcctGather Auth Backup BatchStart Bcast BurstBuffer CacheGroups Cert "
    "Checkpoint ChosLoc CliFilter Communication Control CoreSpec CpuFreq Cred CryptoType "
    "DataParser DefaultStorage DownNodes Epilog ExtSensors FastSchedule Federation Frontend GetEnv "
    "GpuFreq GroupUpdate HashPlugin HealthCheck Http InactiveLimit Interactive JobAcctGather "
    "JobCheckpoint JobComp JobContainer JobCredential KeepAlive Launch Layouts Mail MaxJobCount "
    "MaxNodeCount MemLimitEnforce MessageTimeout Metrics MinJobAge Mpi MsgAggregation Namespace "
    "NodeFeaturesPlugins PlugStack Power PrEpP PrivateData Proctrack Prolog Propagate Reboot "
    "Resume ResvEpilog ResvProlog ReturnToService Route Salloc Sbcast SchedulerAuth SchedulerPort "
    "SchedulerRootFilter Scron SlurmUser SlurmctldAddr SlurmctldHost SlurmctldHttp "
    "SlurmctldLogFile SlurmctldP SlurmctldSyslog SlurmctldTimeout Slurmd SlurmSched Srun StateSave "
    "Suspend Switch Task TCPTimeout TLS TmpFS TreeWidth Unkillable UrlParser UsePAM X11";

// Those of them that hold nodes for a time, change requests, or keep jobs out.
constexpr const char* kWeightyPlumbing =
    "BurstBufferType CliFilterPlugins Epilog EpilogSlurmctld FederationParameters MaxJobCount "
    "NodeFeaturesPlugins PowerPlugin Prolog PrologSlurmctld";

// Keys that bear on the schedule, in any version. They serve to tell a slip of the pen from a key
// of another version.
constexpr const char* kPolicyKeys =
    "AllowAccounts AllowQos CompleteWait CoresPerSocket CoreSpecCount Default DefaultTime "
    "DefCpuPerGPU DefMemPerCPU DefMemPerGPU DefMemPerNode DenyAccounts DenyQos "
    "DependencyParameters EnforcePartLimits Exclusive ExclusiveTopo ExclusiveUser "
    "FairShareDampeningFactor Features GraceTime GresConf JobRequeue JobSubmitPlugins "
    "LicenseParameters Licenses MaxArraySize MaxBatchRequeue MaxCPUsPerNode MaxCPUsPerSocket "
    "MaxMemPerCPU MaxMemPerNode MaxNodes MaxTime MinNodes OverSubscribe OverTimeLimit Parameters "
    "PowerDownOnIdle PreemptExemptTime PreemptMode PreemptParameters PreemptType "
    "PriorityCalcPeriod PriorityDecayHalfLife PriorityFavorSmall PriorityFlags PriorityJobFactor "
    "PriorityMaxAge PriorityTier PriorityType PriorityUsageResetPeriod PriorityWeightAge "
    "PriorityWeightAssoc PriorityWeightFairshare PriorityWeightJobSize PriorityWeightPartition "
    "PriorityWeightQOS PriorityWeightTRES RealMemory RestrictedCoresPerGPU SchedulerParameters "
    "SchedulerTimeSlice SchedulerType SelectType SelectTypeParameters SuspendExcStates SuspendTime "
    "ThreadsPerCore Topology TopologyParam TopologyPlugin TRESBillingWeights TRESWeights";

template <typename Test>
bool AnyWordOf(const char* words, Test test) {
  const std::vector<std::string> all = absl::StrSplit(words, ' ');
  return std::ranges::any_of(all, test);
}

bool IsPlumbing(const std::string& key) {
  return AnyWordOf(kPlumbing, [&key](const std::string& start) {
    return absl::StartsWithIgnoreCase(key, start);
  });
}

// Whether they differ only in one place, and there by two letters at most.
bool DifferBySlip(const std::string& first, const std::string& second) {
  const std::string a = absl::AsciiStrToLower(first);
  const std::string b = absl::AsciiStrToLower(second);
  const auto head = std::mismatch(a.begin(), a.end(), b.begin(), b.end()).first - a.begin();
  const auto tail = std::mismatch(a.rbegin(), a.rend(), b.rbegin(), b.rend()).first - a.rbegin();
  return std::max(std::ssize(a), std::ssize(b)) - head - tail <= 2;
}

// Whether it is a key of the list, or has the same first word as one and is no slip for any.
bool MayBeOfOtherVersion(const ConfEntry& entry) {
  if (AnyWordOf(kPolicyKeys, [&entry](const std::string& key) { return entry.Is(key); }))
    return true;
  const auto is_misspelt = [&entry](const std::string& key) {
    return DifferBySlip(key, entry.key);
  };
  const auto is_akin = [&entry](const std::string& key) {
    const auto second_word = std::find_if(key.begin() + 3, key.end(), absl::ascii_isupper);
    return absl::StartsWithIgnoreCase(entry.key, std::string(key.begin(), second_word));
  };
  return AnyWordOf(kPolicyKeys, is_akin) && !AnyWordOf(kPolicyKeys, is_misspelt);
}

class VersionFitter {
 public:
  VersionFitter(const ConfReview& review, std::vector<ConfLine>& lines, DroppedKeys& dropped,
                std::vector<std::string>& notes)
      : review_(review), lines_(lines), dropped_(dropped), notes_(notes) {}

  absl::Status FitSettings() {
    std::string text;
    for (const ConfLine& line : lines_) {
      if (IsSetting(line) && !IsPlumbing(line.front().key)) text += ConfText(line.front()) + "\n";
    }
    RETURN_IF_ERROR(Ask(text));
    std::string for_scheduler;
    std::erase_if(lines_, [&](const ConfLine& line) {
      const ConfEntry& entry = line.front();
      if (!IsSetting(line) || !IsForeign(entry)) return false;
      if (entry.Is("PreemptParameters")) {
        for_scheduler = TranslatePreemption(entry);
      } else {
        dropped_.weighty.insert(entry.key + " (unknown to this Slurm)");
      }
      return true;
    });
    if (for_scheduler.empty()) return absl::OkStatus();
    notes_.push_back("this Slurm has no PreemptParameters, so SchedulerParameters gets " +
                     for_scheduler);
    if (const ConfEntry* given = FindSetting(lines_, "SchedulerParameters"))
      for_scheduler += "," + given->value;
    std::erase_if(lines_, [](const ConfLine& line) { return line[0].Is("SchedulerParameters"); });
    lines_.push_back({{"SchedulerParameters", for_scheduler}});
    return absl::OkStatus();
  }

  // Slurm reads a record only up to the first key that it does not know, so each gets its own.
  absl::Status FitRecords(const char* kind, const char* noun) {
    std::map<std::string, std::string> examples;  // by key
    for (const ConfLine& line : lines_) {
      if (!line.front().Is(kind)) continue;
      for (const ConfEntry& entry : std::span(line).subspan(1))
        examples.try_emplace(entry.key, ConfText(entry));
    }
    std::string text;
    for (const auto& [key, example] : examples)
      text += fmt::format("{}=a{} {}\n", kind, text.size(), example);
    RETURN_IF_ERROR(Ask(text));
    for (ConfLine& line : lines_) {
      if (!line.front().Is(kind)) continue;
      ConfLine kept = {line.front()};
      for (const ConfEntry& entry : std::span(line).subspan(1)) {
        if (!IsForeign(entry)) {
          kept.push_back(entry);
        } else if (entry.Is("Exclusive") && entry.Mentions("NODE")) {
          kept.push_back({"OverSubscribe", "EXCLUSIVE", entry.origin});
        } else if (entry.Is("Exclusive") && entry.Mentions("USER")) {
          kept.push_back({"ExclusiveUser", "YES", entry.origin});
        } else {
          (EqualIgnoringCase(entry.value, "NO") ? dropped_.harmless : dropped_.weighty)
              .insert(fmt::format("{} of {} (unknown to this Slurm)", entry.key, noun));
        }
      }
      line = std::move(kept);
    }
    return absl::OkStatus();
  }

  // The words of SelectTypeParameters for GPUs and their shares have come since Slurm 22.05.
  absl::Status FitSelection() {
    for (ConfLine& line : lines_) {
      ConfEntry& entry = line.front();
      if (!entry.Is("SelectTypeParameters") || !entry.Mentions("GRES")) continue;
      std::string kept;
      for (const absl::string_view part : absl::StrSplit(entry.value, ',', absl::SkipEmpty())) {
        const ConfEntry word{entry.key, std::string(part)};
        RETURN_IF_ERROR(Ask(word.Mentions("GRES")
                                ? "ClusterName=a\nSlurmctldHost=localhost\n" + ConfText(word) + "\n"
                                : ""));
        if (absl::StrContains(printed_, "bad selecttypeparameter")) {
          dropped_.weighty.insert(word.value + " (unknown to this Slurm)");
        } else {
          kept += (kept.empty() ? "" : ",") + word.value;
        }
      }
      entry.value = kept.empty() ? "CR_Core_Memory" : kept;
    }
    return absl::OkStatus();
  }

 private:
  static bool IsSetting(const ConfLine& line) {
    return line.size() == 1 && !line.front().Is("NodeName") && !line.front().Is("PartitionName");
  }

  absl::Status Ask(const std::string& text) {
    printed_.clear();
    if (text.empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(printed_, review_(text));
    absl::AsciiStrToLower(&printed_);
    return absl::OkStatus();
  }

  bool IsForeign(const ConfEntry& entry) const {
    return absl::StrContains(printed_,
                             "unrecognized key: " + absl::AsciiStrToLower(entry.key) + "\n") &&
           MayBeOfOtherVersion(entry);
  }

  // Slurm 22.05 has these in SchedulerParameters, under longer names.
  std::string TranslatePreemption(const ConfEntry& entry) {
    std::string words;
    for (const absl::string_view part :
         absl::StrSplit(absl::AsciiStrToLower(entry.value), ',', absl::SkipEmpty())) {
      const std::string word(part);
      if (word == "youngest_first" || word == "strict_order" ||
          word.starts_with("reorder_count=")) {
        words += (words.empty() ? "preempt_" : ",preempt_") + word;
      } else {
        (word == "send_user_signal" ? dropped_.harmless : dropped_.weighty)
            .insert(fmt::format("{} of PreemptParameters (unknown to this Slurm)", word));
      }
    }
    return words;
  }

  const ConfReview& review_;
  std::vector<ConfLine>& lines_;
  DroppedKeys& dropped_;
  std::vector<std::string>& notes_;
  std::string printed_;  // Slurm's last answer, in small letters
};

}  // namespace

bool DropIfPlumbing(const ConfEntry& setting, DroppedKeys& dropped) {
  if (!IsPlumbing(setting.key)) return false;
  const bool is_off = setting.value.empty() || setting.Mentions("/none");
  const bool weighty =
      AnyWordOf(kWeightyPlumbing, [&setting](const std::string& key) { return setting.Is(key); });
  (weighty && !is_off ? dropped.weighty : dropped.harmless).insert(setting.key);
  return true;
}

absl::Status FitKeysToVersion(const ConfReview& review, std::vector<ConfLine>& lines,
                              DroppedKeys& dropped, std::vector<std::string>& notes) {
  VersionFitter fitter(review, lines, dropped, notes);
  RETURN_IF_ERROR(fitter.FitSettings());
  RETURN_IF_ERROR(fitter.FitRecords("NodeName", "nodes"));
  RETURN_IF_ERROR(fitter.FitRecords("PartitionName", "partitions"));
  return fitter.FitSelection();
}

std::string ConfText(const ConfEntry& entry) {
  const bool quoted = entry.value.empty() || entry.value.find_first_of(" \t") != std::string::npos;
  return fmt::format(R"({0}={1}{2}{1})", entry.key, quoted ? "\"" : "", entry.value);
}

}  // namespace batchloop
