#include "clients/cli/scenario_flags.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/time/time.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <concepts>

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

// A time since the first submission, or a date, which only the workload can put on its clock.
CLI::Option* AddEndOfSpan(CLI::App& command, const char* flag, double& seconds, std::string& date) {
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
  return command.add_option_function<std::string>(flag, read)->type_name("TIME|DATE");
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

// Adds the flag of one option. It has a function for each form in option_forms.h.
struct FlagMaker {
  CLI::App& command;
  std::string flag;
  WorkloadOptions& shaping;

  CLI::Option* operator()(option::Switch /*form*/, bool& on) const {
    return command.add_flag(flag, on);
  }
  CLI::Option* operator()(option::File /*form*/, std::string& name) const {
    return command.add_option(flag, name)->type_name("FILE");
  }
  CLI::Option* operator()(option::Files /*form*/, std::vector<std::string>& names) const {
    return command.add_option(flag, names)->type_name("FILE")->allow_extra_args(false);
  }
  CLI::Option* operator()(option::Text form, std::string& text) const {
    return command.add_option(flag, text)->type_name(form.placeholder);
  }
  CLI::Option* operator()(option::Names /*form*/, std::vector<std::string>& names) const {
    return command.add_option(flag, names)
        ->type_name("NAME,...")
        ->delimiter(',')
        ->allow_extra_args(false);
  }
  template <std::unsigned_integral Whole>
  CLI::Option* operator()(option::Count form, Whole& count) const {
    return AddNumber(count, "N", WholeNumber(form.min, form.max));
  }
  CLI::Option* operator()(option::Time /*form*/, double& seconds) const {
    return AddNumber(seconds, "TIME", Duration());
  }
  CLI::Option* operator()(option::Share /*form*/, double& share) const {
    return AddNumber(share, "SHARE", Quantity(ParseShare));
  }
  CLI::Option* operator()(option::Size /*form*/, double& bytes) const {
    return AddNumber(bytes, "SIZE", Quantity(ParseSize));
  }
  CLI::Option* operator()(option::Factor /*form*/, double& factor) const {
    return AddNumber(factor, "FACTOR", Quantity(ParseFactor));
  }
  CLI::Option* operator()(option::TimeOrDate /*form*/, double& seconds) const {
    if (&seconds == &shaping.from_seconds)
      return AddEndOfSpan(command, "--from", seconds, shaping.from_date);
    if (&seconds == &shaping.to_seconds)
      return AddEndOfSpan(command, "--to", seconds, shaping.to_date);
    return &seconds == &shaping.measure_from
               ? AddEndOfSpan(command, "--measure-from", seconds, shaping.measure_from_date)
               : AddEndOfSpan(command, "--measure-to", seconds, shaping.measure_to_date);
  }
  CLI::Option* operator()(option::LinkShare /*form*/, LinkShares& shares) const {
    const auto read = [&shares](const std::vector<std::string>& settings) {
      for (const std::string& setting : settings) ReadThrottle(setting, shares);
    };
    return command.add_option_function<std::vector<std::string>>(flag, read)
        ->type_name("[CLASS=]SHARE")
        ->allow_extra_args(false);
  }
  template <typename Enum>
  CLI::Option* operator()(option::Choice form, Enum& value) const {
    std::vector<std::string> words = form.Words();
    const auto read = [words, &value](const std::string& word) {
      value = static_cast<Enum>(std::find(words.begin(), words.end(), word) - words.begin());
    };
    std::erase(words, "");
    return command.add_option_function<std::string>(flag, read)
        ->type_name(form.placeholder)
        ->transform(CLI::IsMember(std::move(words), CLI::ignore_case));
  }

  // --help shows a default other than 0, and than the one that stands for none.
  template <typename Number>
  CLI::Option* AddNumber(Number& number, const char* placeholder,
                         const CLI::Validator& parse) const {
    CLI::Option* added = command.add_option(flag, number)->type_name(placeholder)->transform(parse);
    return number == 0 || std::isinf(number) ? added : added->capture_default_str();
  }
};

// The option that a command takes under another name than its own, such as a positional argument.
struct Renamed {
  std::string_view option;
  const char* name = nullptr;
};

// `heading` is that of the flags in --help.
void AddSection(CLI::App& command, option::Section section, const char* heading, ScenarioSpec& spec,
                Renamed renamed = {}) {
  ForEachOption(spec, [&]<typename Form>(const OptionInfo& info, Form form, auto& value) {
    if constexpr (!std::is_same_v<Form, option::NoFlag>) {
      if (info.section != section) return;
      const std::string flag =
          info.name == renamed.option
              ? renamed.name
              : "--" + absl::StrReplaceAll(std::string(info.name), {{"_", "-"}});
      FlagMaker{command, flag, spec.shaping}(form, value)->description(info.help)->group(heading);
    }
  });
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

void AddGeneralFlags(CLI::App& command, ScenarioSpec& spec) {
  AddSection(command, option::kGeneral, "Options", spec, {"config", "config"});
}

void AddMachineFlags(CLI::App& command, ScenarioSpec& spec) {
  AddSection(command, option::kMachine, "Machine", spec);
  for (const char* for_flat_machines : {"--cores", "--gpus"})
    command.get_option(for_flat_machines)->excludes("--platform");
}

void AddWorkloadFlags(CLI::App& command, ScenarioSpec& spec) {
  AddSection(command, option::kWorkload, "Workload", spec);
  command.get_option("--traffic")->needs("--communication");
  const auto add = [&](const char* flag, option::Count form, uint64_t& value, const char* help) {
    FlagMaker{command, flag, spec.shaping}(form, value)->description(help)->group("Workload");
  };
  Episode& episode = spec.episode;
  add("--first-job", {0, UINT32_MAX}, episode.window.first_job,
      "Leave out this many jobs at the start of the workload");
  add("--num-jobs", {1, UINT32_MAX}, episode.window.num_jobs,
      "Keep at most this many jobs of the workload");
  add("--seed", {0, UINT64_MAX}, episode.seed,
      "Seed all that is random with this number, such as generated jobs and failures");
}

void AddFailureFlags(CLI::App& command, ScenarioSpec& spec) {
  AddSection(command, option::kFailures, "Failures", spec);
  AddSection(command, option::kEnergy, "Energy", spec);
}

CLI::Option* AddGeneratorOption(CLI::App& command, const char* name, ScenarioSpec& spec) {
  AddSection(command, option::kGenerator, "Workload", spec, {"generate", name});
  return command.get_option(name);
}

void AddInputLimits(CLI::App& command, Limits& limits) {
  AddLimit(command, "--max-input-bytes", limits.input_bytes, kHighestLimits.input_bytes,
           "Refuse a scenario whose files together are larger than this, also after unzipping");
  AddLimit(command, "--max-nodes", limits.nodes, kHighestLimits.nodes,
           "Refuse a machine with more nodes than this");
  AddLimit(command, "--max-jobs", limits.jobs, kHighestLimits.jobs,
           "Refuse a simulation with more jobs than this");
  AddLimit(command, "--max-nesting", limits.nesting, kHighestLimits.nesting,
           "Refuse sequences, zones and attributes that are nested deeper than this");
  AddLimit(command, "--max-formula-depth", limits.formula_depth, kHighestLimits.formula_depth,
           "Refuse a formula whose parentheses are nested deeper than this");
}

}  // namespace batchloop
