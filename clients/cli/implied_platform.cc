#include "clients/cli/implied_platform.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <utility>

#include "clients/cli/terminal.h"
#include "simcore/formats/platforms/slurm_defaults.h"
#include "simcore/formats/scenario_reader.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

// Lets a scenario be read twice, though a pipe gives its content only once.
class RereadableSource final : public InputSource {
 public:
  using Files = std::map<std::pair<std::string, std::string>, InputFile>;  // by path and referrer

  RereadableSource(InputSource& source, Files& files)
      : InputSource(source.limits()), source_(source), files_(files) {}

  absl::StatusOr<InputFile> Fetch(const std::string& path, const std::string& referrer) override {
    if (const auto file = files_.find({path, referrer}); file != files_.end()) return file->second;
    ASSIGN_OR_RETURN(InputFile file, source_.Fetch(path, referrer));
    return files_[{path, referrer}] = std::move(file);
  }

  bool HasBeside(const std::string& name, const std::string& referrer) const override {
    return source_.HasBeside(name, referrer);
  }

 private:
  InputSource& source_;
  Files& files_;
};

// No lines for a pipe, which must keep its content for its other reader.
absl::StatusOr<std::vector<ConfLine>> PeekAtConf(const std::string& path, const Limits& limits) {
  if (!std::filesystem::is_regular_file(path)) return std::vector<ConfLine>();
  DiskSource source(nullptr, limits);
  return ReadSlurmConf(path, source);
}

bool DescribesNodes(const std::vector<ConfLine>& conf) {
  return std::ranges::any_of(conf, [](const ConfLine& line) {
    return line.front().Is("NodeName") && !EqualIgnoringCase(line.front().value, "DEFAULT");
  });
}

bool MayImplyPlatform(const std::string& conf, const ScenarioSpec& spec, const Limits& limits) {
  if (spec.nodes > 0 || !spec.platform.empty() ||
      spec.machine !=
          MachineOptions{.allocate = spec.machine.allocate, .watts = spec.machine.watts})
    return false;
  const absl::StatusOr<std::vector<ConfLine>> lines = PeekAtConf(conf, limits);
  // A file that cannot be read gets its error as the platform, which says more than a lack of one.
  return !lines.ok() || DescribesNodes(*lines);
}

}  // namespace

void AllocateAsSlurm(const std::string& conf, ScenarioSpec& spec, const Limits& limits) {
  // Shares cannot be oversubscribed.
  if (spec.allow_oversubscription) return;
  const absl::StatusOr<std::vector<ConfLine>> platform = PeekAtConf(spec.platform, limits);
  if (!platform.ok() || !DescribesNodes(*platform)) return;
  const absl::StatusOr<std::vector<ConfLine>> lines = PeekAtConf(conf, limits);
  if (lines.ok() && !lines->empty() && SharesNodes(*lines))
    spec.machine.allocate = Allocate::kShares;
}

void AllocateAsSlurm(const Bundle& files, ScenarioSpec& spec, const Limits& limits) {
  if (spec.allow_oversubscription || spec.platform.empty()) return;
  BundleSource source(files, limits);
  const absl::StatusOr<std::vector<ConfLine>> lines = ReadSlurmConf(spec.platform, source);
  if (lines.ok() && DescribesNodes(*lines) && SharesNodes(*lines))
    spec.machine.allocate = Allocate::kShares;
}

absl::StatusOr<std::shared_ptr<const LoadedScenario>> LoadWithImpliedPlatform(
    const std::string& conf, bool names_allocation, ScenarioSpec& spec, InputSource& source) {
  const auto load = [&](InputSource& from) {
    if (!names_allocation) AllocateAsSlurm(conf, spec, source.limits());
    return LoadScenario(spec, from);
  };
  if (!MayImplyPlatform(conf, spec, source.limits())) return load(source);
  RereadableSource::Files files;
  {
    ScenarioSpec without_machine = spec;
    without_machine.machine = {};
    RereadableSource first(source, files);
    ASSIGN_OR_RETURN(const Inputs inputs,
                     ReadInputs(without_machine, first, MachineNeed::kIfGiven));
    if (const Workload& workload = inputs.scenario.workload; !inputs.platform) {
      if (workload.machine_size == 0) {
        spec.platform = conf;
      } else {
        PrintWarnings(
            {fmt::format("the machine is the one that {} states; for the nodes of "
                         "Slurm's file, add --platform {}",
                         workload.file, conf)});
      }
    }
  }
  RereadableSource second(source, files);
  return load(second);
}

}  // namespace batchloop
