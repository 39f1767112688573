#include "simcore/policy/policies.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "simcore/model/status.h"

namespace batchloop {

namespace {

// A parameter that the policy cannot honour is not asked for, and so refused.
GridOptions ReadGridOptions(Parameters& parameters, const Policy& policy, PowerOptions& power) {
  constexpr double kYear = 366 * 24 * 3600;
  GridOptions options;
  const auto defer =
      policy.takes_queue_from_view() ? parameters.Seconds("defer", 0, kYear) : std::nullopt;
  const auto shrink = policy.regrows_jobs() ? parameters.Seconds("shrink", 0, kYear) : std::nullopt;
  if (defer || shrink) {
    options.defer_seconds = defer.value_or(0);
    options.shrink_seconds = shrink.value_or(0);
    options.aim =
        static_cast<GridOptions::Aim>(parameters.Choice("aim", {"any", "carbon", "price"}));
    options.least_saving = parameters.Share("least-saving", 0).value_or(options.least_saving);
  }
  if (!policy.keeps_power_cap()) return options;
  if (power.cap_watts && parameters.Choice("cap-by", {"nodes", "draw"}) == 1)
    options.cap_watts = std::exchange(power.cap_watts, std::nullopt);
  options.watch_seconds = parameters.Seconds("power-watch", 1, kYear);
  options.poll_seconds = parameters.Seconds("power-poll", 1, kYear);
  return options;
}

}  // namespace

ViewOptions ReadViewOptions(Parameters& parameters) {
  ViewOptions options{
      static_cast<PlacementRule>(parameters.Choice(
          "placement",
          {"lowest", "contiguous", "fewest-switches", "random", "best-fit", "least-fragmenting"})),
      {parameters.Seconds("idle-shutdown", 1, 1e12), parameters.Watts("power-cap")}};
  if (const std::optional<double> state = parameters.Number("power-state", 0, 1e6))
    options.power.state = static_cast<uint32_t>(*state);
  return options;
}

Preemption ReadPreemption(Parameters& parameters, Preemption usual) {
  return static_cast<Preemption>(
      parameters.Choice("preempt", {"no", "suspend", "requeue"}, Raw(usual)));
}

std::span<const PolicyEntry> BuiltInPolicies() {
  constexpr std::string_view kOrdered = "backfill=no, hold=no";
  static constexpr PolicyEntry kPolicies[] = {
      {"fcfs", "first come, first served", MakeFcfs},
      {"fcfs-grow", "fcfs, and malleable jobs grow into free nodes", MakeFcfsGrow},
      {"easy", "fcfs with backfilling that never delays the first job", MakeEasy},
      {"conservative", "fcfs with backfilling that delays no job", MakeConservative, "depth=1000"},
      {"sjf", "the shortest job first", MakeSjf, kOrdered},
      {"srtf", "the shortest time left first; it suspends longer jobs", MakeSrtf, kOrdered},
      {"las", "the least attained service first, in queues; it suspends others",
       MakeLeastAttainedService, "threshold=1h, factor=10, queues=8, interval=0, spread=if-needed"},
      {"wfp3", "by (wait / estimate)^3 x size", MakeWfp3, kOrdered},
      {"unicep", "by wait / (estimate x log2 size)", MakeUnicep, kOrdered},
      {"f1", "by size x log10 estimate + 870 log10 submission", MakeF1, kOrdered},
      {"priority", "the highest priority first", MakePriority, kOrdered},
      {"fair-share", "those who have used the least lately first", MakeFairShare,
       "backfill=no, hold=no, by=user (or account), half-life=604800"},
      {"drf", "the user with the smallest dominant share first", MakeDominantResource, kOrdered},
      {"malleable-easy", "easy, and jobs shrink and grow without delaying the first job",
       MakeMalleableEasy, "payback=2"},
      {"malleable-speedup", "malleable-easy, with nodes dealt by the jobs' speed-up curves",
       MakeMalleableSpeedup, "payback=2"},
      {"malleable-min", "start at the minimum, and shrink others for it", MakeMalleableMin},
      {"malleable-pref", "keep jobs near their preferred size", MakeMalleablePref},
      {"malleable-average", "keep jobs equally far along their range of sizes",
       MakeMalleableAverage},
      {"equipartition", "deal out the nodes above the minimums equally", MakeEquipartition},
      {"io-aware", "easy, but nothing starts while the file system is saturated", MakeIoAware,
       "threshold=0.9, poll=10"},
      {"grap", "nodes and global links on a reconfigurable dragonfly", MakeGrap,
       "mode=balance (or custom, adaptive), backfill=yes"},
      {"slurm-model", "Slurm's rules, from --platform slurm.conf and --slurm-accounts",
       MakeSlurmModel, "resize=yes, and settings such as bf_interval or PriorityWeightAge"},
  };
  return kPolicies;
}

absl::StatusOr<std::unique_ptr<Scheduler>> MakePolicy(std::string_view text) {
  const size_t colon = std::min(text.find(':'), text.size());
  const std::string name = absl::AsciiStrToLower(std::string(text.substr(0, colon)));
  std::vector<std::string_view> names;
  for (const PolicyEntry& entry : BuiltInPolicies()) {
    names.push_back(entry.name);
    if (entry.name != name) continue;
    Parameters parameters(text.substr(colon));
    std::unique_ptr<Policy> policy = entry.make(parameters);
    ViewOptions options = ReadViewOptions(parameters);
    policy->set_preemption(ReadPreemption(parameters, policy->preemption()));
    policy->set_grid_options(ReadGridOptions(parameters, *policy, options.power));
    policy->Configure(options);
    RETURN_IF_ERROR(WithContext(name, parameters.Finish()));
    return policy;
  }
  return BadInput("expected one of {}, found \"{}\"", fmt::join(names, ", "), name);
}

}  // namespace batchloop
