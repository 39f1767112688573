#include "clients/cli/implied_platform.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <utility>

#include "clients/cli/terminal.h"
#include "simcore/formats/platforms/slurm_conf.h"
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

bool MayImplyPlatform(const std::string& conf, const ScenarioSpec& spec, const Limits& limits) {
  // A pipe must keep its content for the bridge.
  if (spec.nodes > 0 || !spec.platform.empty() ||
      spec.machine != MachineOptions{.allocate = spec.machine.allocate} ||
      !std::filesystem::is_regular_file(conf))
    return false;
  DiskSource source(nullptr, limits);
  const absl::StatusOr<std::vector<ConfLine>> lines = ReadSlurmConf(conf, source);
  // A file that cannot be read gets its error as the platform, which says more than a lack of one.
  return !lines.ok() || std::any_of(lines->begin(), lines->end(), [](const ConfLine& line) {
    return line.front().Is("NodeName") && !EqualIgnoringCase(line.front().value, "DEFAULT");
  });
}

}  // namespace

absl::StatusOr<std::shared_ptr<const LoadedScenario>> LoadWithImpliedPlatform(
    const std::string& conf, ScenarioSpec& spec, InputSource& source) {
  if (!MayImplyPlatform(conf, spec, source.limits())) return LoadScenario(spec, source);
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
  return LoadScenario(spec, second);
}

}  // namespace batchloop
