#include "clients/cli/scenario_flags.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/time/time.h>
#include <fmt/format.h>

#include "simcore/formats/text/time_text.h"
#include "simcore/model/quantities.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

// Puts the number in place of the text.
CLI::Validator Quantity(absl::StatusOr<double> (*parse)(std::string_view)) {
  return {[parse](std::string& text) {
            const absl::StatusOr<double> number = parse(text);
            if (number.ok()) text = fmt::format("{}", *number);
            return MessageOf(number.status());
          },
          ""};
}

CLI::Validator Share() { return Quantity(ParseShare); }

// A time since the first submission, or a date, which only the workload can put on its clock.
void AddEndOfSpan(CLI::App& command, const char* flag, double& seconds, std::string& date,
                  const char* help) {
  const auto read = [flag, &seconds, &date](const std::string& text) {
    const absl::StatusOr<double> time = ParseDuration(text);
    absl::Time day;
    // From 16 years on, a count of seconds may be a Unix time.
    constexpr double kLeastUnixTime = 5e8;
    if (text.size() == 8 && absl::ParseTime("%E4Y%m%d", text, &day, nullptr) &&
        text.starts_with("20")) {
      throw CLI::ValidationError(
          flag,
          fmt::format("{0} can be a date or seconds; expected such as 2024-01-31, or {0}s", text));
    }
    if (time.ok() && !(ReadNumber(text) >= kLeastUnixTime)) {
      seconds = *time;
    } else if (IsTime(text)) {
      date = text;
    } else {
      throw CLI::ValidationError(flag, MessageOf(time.status()) + "; or a date such as 2024-01-31");
    }
  };
  command.add_option_function<std::string>(flag, read, help)
      ->type_name("TIME|DATE")
      ->group("Workload");
}

// "CLASS=SHARE", or a share for all links between nodes.
void ReadThrottle(const std::string& text, LinkShares& shares) {
  const size_t sign = text.find('=');
  const absl::StatusOr<double> parsed = ParseShare(text.substr(sign + 1));
  if (!parsed.ok()) throw CLI::ValidationError("--throttle", MessageOf(parsed.status()));
  const double share = *parsed;
  if (sign == std::string::npos) {
    shares[LinkClass::kHost] = shares[LinkClass::kSwitch] = shares[LinkClass::kGlobal] = share;
    return;
  }
  const std::string name =
      absl::StrReplaceAll(absl::AsciiStrToLower(text.substr(0, sign)), {{"-", "_"}});
  const auto* const found = std::find(std::begin(kLinkClassNames), std::end(kLinkClassNames), name);
  if (found == std::end(kLinkClassNames))
    throw CLI::ValidationError("--throttle", fmt::format("expected one of {}, found \"{}\"",
                                                         fmt::join(kLinkClassNames, ", "), name));
  shares.shares[found - std::begin(kLinkClassNames)] = share;
}

}  // namespace

// CLI11 would read -1 as 2^64 - 1, and 010 as 8.
CLI::Validator WholeNumber(uint64_t least, uint64_t most) {
  return {[=](std::string& text) {
            uint64_t number = 0;
            if (!absl::SimpleAtoi(text, &number) || number < least || number > most) {
              return fmt::format("expected a whole number from {} to {}, found \"{}\"", least, most,
                                 text);
            }
            text = std::to_string(number);
            return std::string();
          },
          ""};
}

CLI::Validator Duration() { return Quantity(ParseDuration); }

CLI::Validator UnitOfLimit(std::string_view flag) {
  if (!flag.ends_with("-bytes") && !flag.ends_with("-seconds")) return {};
  return {[parse = flag.ends_with("-bytes") ? ParseSize : ParseDuration](std::string& text) {
            // A double would round the largest whole numbers.
            if (uint64_t whole = 0; absl::SimpleAtoi(text, &whole)) return std::string();
            const absl::StatusOr<double> number = parse(text);
            if (number.ok()) text = fmt::format("{:.0f}", std::ceil(*number));
            return MessageOf(number.status());
          },
          ""};
}

void AddMachineFlags(CLI::App& command, ScenarioSpec& spec) {
  CLI::Option* platform = command
                              .add_option("--platform", spec.platform,
                                          "A SimGrid platform, or a generated machine in JSON")
                              ->type_name("FILE")
                              ->group("Machine");
  const auto for_flat = [&](const char* flag, uint32_t& count, uint32_t most, const char* help) {
    command.add_option(flag, count, help)
        ->type_name("N")
        ->transform(WholeNumber(1, most))
        ->excludes(platform)
        ->group("Machine");
  };
  for_flat("--nodes", spec.nodes, limits::kNodes,
           "A flat machine of this size; by default the workload's own");
  for_flat("--cores", spec.machine.cores, limits::kNodes, "The cores of each of those nodes");
  for_flat("--gpus", spec.machine.gpus, limits::kGpusPerNode, "Their GPUs");
  command
      .add_option_function<std::string>(
          "--allocate",
          [&spec](const std::string& unit) { spec.machine.by_core = unit == "cores"; },
          "What a job is given; by default nodes")
      ->type_name("UNIT")
      ->transform(CLI::IsMember({"nodes", "cores"}, CLI::ignore_case))
      ->group("Machine");
  command
      .add_option_function<std::vector<std::string>>(
          "--throttle",
          [&spec](const std::vector<std::string>& settings) {
            for (const std::string& setting : settings) ReadThrottle(setting, spec.link_shares);
          },
          "The bandwidth left to host, switch, global or file_system links")
      ->type_name("[CLASS=]SHARE")
      ->allow_extra_args(false)
      ->group("Machine");
}

CLI::Option* AddGeneratorOption(CLI::App& command, const char* name, WorkloadOptions& options) {
  command.add_option("--jobs", options.generated_jobs, "How many to generate")
      ->type_name("N")
      ->transform(WholeNumber(1, UINT32_MAX))
      ->capture_default_str()
      ->group("Workload");
  return command
      .add_option_function<std::string>(
          name,
          [&options](const std::string& model) {
            options.generator = model == "lublin" ? Generator::kLublin : Generator::kDeepLearning;
          },
          "A synthetic workload")
      ->type_name("MODEL")
      ->transform(CLI::IsMember({"lublin", "deep-learning"}, CLI::ignore_case))
      ->group("Workload");
}

void AddWorkloadFlags(CLI::App& command, ScenarioSpec& spec) {
  WorkloadOptions& options = spec.shaping;
  const auto add = [&command](const char* flag, auto& value, const char* type, const char* help) {
    return command.add_option(flag, value, help)->type_name(type)->group("Workload");
  };
  add("--columns", options.columns, "NAMES",
      "What a table's columns mean: in their order, or as MEANING=NAME[:UNIT],...");
  AddEndOfSpan(command, "--from", options.from, options.from_date,
               "Keep the jobs submitted from this date, or from so long after the first");
  AddEndOfSpan(command, "--to", options.to, options.to_date,
               "Keep the jobs submitted before this date, or before so long after the first");
  add("--load", options.load_factor, "FACTOR", "2 halves the time between submissions")
      ->transform(Quantity(ParseFactor));
  add("--first-job", spec.episode.window.first_job, "N", "Leave out so many jobs at the start")
      ->transform(WholeNumber(0, UINT32_MAX));
  add("--num-jobs", spec.episode.window.num_jobs, "N", "Keep at most so many jobs")
      ->transform(WholeNumber(1, UINT32_MAX));
  add("--moldable", options.moldable, "SHARE", "Make this share of a log's jobs moldable")
      ->transform(Share());
  add("--malleable", options.malleable, "SHARE", "Make this share of a log's jobs malleable")
      ->transform(Share());
  add("--evolving", options.evolving, "SHARE", "Make this share of a log's jobs evolving")
      ->transform(Share());
  add("--communication", options.communication, "SHARE",
      "Turn this share of their time into traffic")
      ->transform(Share());
  command
      .add_option_function<std::string>(
          "--traffic",
          [&options](const std::string& pattern) { options.ring_traffic = pattern == "ring"; },
          "Its pattern")
      ->transform(CLI::IsMember({"all_to_all", "ring"}, CLI::ignore_case))
      ->needs("--communication")
      ->group("Workload");
  add("--seed", spec.episode.seed, "N", "For all that is random")
      ->transform(WholeNumber(0, UINT64_MAX));
  command
      .add_option_function<std::string>(
          "--estimates",
          [&options](const std::string& kind) { options.exact_estimates = kind == "exact"; },
          "exact: a job without a walltime is planned with its time alone")
      ->type_name("KIND")
      ->transform(CLI::IsMember({"given", "exact"}, CLI::ignore_case))
      ->group("Workload");
  command
      .add_flag("--kill-at-request", spec.kill_at_request,
                "Kill a log's jobs at their requested time, even if they ran longer")
      ->group("Workload");
  command
      .add_flag("--round-arguments", spec.round_arguments,
                "Round job arguments to six decimals, as ElastiSim does")
      ->group("Workload");
}

void AddFailureFlags(CLI::App& command, FailureOptions& options) {
  const auto add = [&command](const char* flag, auto& value, const char* type, const char* help) {
    return command.add_option(flag, value, help)->type_name(type)->group("Failures");
  };
  add("--outages", options.outages, "FILE", "A table of failures, drains and maintenance windows");
  add("--mtbf", options.mean_seconds_between, "TIME",
      "The mean time between the random failures of one node")
      ->transform(Duration());
  add("--mttr", options.mean_repair_seconds, "TIME", "The mean time to repair one")
      ->transform(Duration())
      ->capture_default_str();
  add("--max-requeues", options.max_requeues, "N", "A job that is hit once more fails")
      ->transform(WholeNumber(0, UINT32_MAX))
      ->capture_default_str();
  add("--checkpoint-every", options.checkpoint_seconds, "TIME", "For jobs without an application")
      ->transform(Duration());
}

void AddInputLimits(CLI::App& command, Limits& limits) {
  AddLimit(command, "--max-input-bytes", limits.input_bytes, kHighestLimits.input_bytes,
           "Of all files of a scenario, also after unzipping");
  AddLimit(command, "--max-nodes", limits.nodes, kHighestLimits.nodes, "Of a machine");
  AddLimit(command, "--max-jobs", limits.jobs, kHighestLimits.jobs, "Of a simulation");
  AddLimit(command, "--max-nesting", limits.nesting, kHighestLimits.nesting,
           "Of sequences, zones and attributes");
  AddLimit(command, "--max-formula-depth", limits.formula_depth, kHighestLimits.formula_depth,
           "Of parentheses");
}

}  // namespace batchloop
