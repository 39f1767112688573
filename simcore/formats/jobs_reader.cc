#include "simcore/formats/jobs_reader.h"

#include <algorithm>
#include <utility>

#include "absl/container/node_hash_map.h"
#include "simcore/formats/application_reader.h"
#include "simcore/formats/spelling.h"
#include "simcore/model/formula_scope.h"
#include "simcore/model/limits.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

constexpr std::string_view kJobTypes[] = {NameOf(JobType::kRigid), NameOf(JobType::kMoldable),
                                          NameOf(JobType::kMalleable), NameOf(JobType::kEvolving),
                                          NameOf(JobType::kAdaptive)};

constexpr std::string_view kJobKeys[] = {"type",
                                         "submit_time",
                                         "num_nodes",
                                         "num_nodes_min",
                                         "num_nodes_max",
                                         "num_gpus_per_node",
                                         "num_gpus_per_node_min",
                                         "num_gpus_per_node_max",
                                         "walltime",
                                         "arguments",
                                         "attributes",
                                         "application_model"};

CountRange ReadGpus(const JsonValue& job, bool rigid) {
  const uint32_t fixed = job["num_gpus_per_node"].Count(0, limits::kGpusPerNode, 0);
  const JsonValue min = job["num_gpus_per_node_min"];
  const JsonValue max = job["num_gpus_per_node_max"];
  if (rigid || (!min.present() && !max.present())) return {fixed, fixed};
  const uint32_t least = min.Count(0, limits::kGpusPerNode, 0);
  return {least, max.Count(least, limits::kGpusPerNode)};
}

CountRange ReadNodes(const JsonValue& job, bool rigid) {
  const uint32_t least = job[rigid ? "num_nodes" : "num_nodes_min"].Count(1, limits::kNodes);
  return {least, rigid ? least : job["num_nodes_max"].Count(least, limits::kNodes)};
}

void ReadArguments(const JsonValue& job, JobRequest& request) {
  if (const JsonValue arguments = job["arguments"]; arguments.present()) {
    if (arguments.size() > limits::kArguments) {
      return arguments.Fail(fmt::format("past the limit of {} arguments", limits::kArguments));
    }
    request.arguments.reserve(arguments.size());
    arguments.ForEachMember([&request](const std::string& name, const JsonValue& value) {
      if (const std::optional<double> number = value.NumberIfAny()) {
        request.arguments.emplace_back(name, *number);
      }
      if (!value.is_number()) request.text_arguments.emplace_back(name, value.AsWritten());
    });
  }
  if (const JsonValue attributes = job["attributes"]; attributes.present()) {
    attributes.ForEachMember([&request](const std::string& name, const JsonValue& value) {
      request.attributes.emplace_back(name, value.AsWritten());
    });
  }
}

class Reader {
 public:
  explicit Reader(const JobsContext& context) : context_(context) {}

  Job ReadJob(const JsonValue& value) {
    value.ExpectKeys(kJobKeys);
    Job job;
    JobRequest& request = job.request;
    request.type = static_cast<JobType>(value["type"].Choice(kJobTypes));
    request.submit_time = value["submit_time"].Number(0, limits::kSeconds);
    const double walltime = value["walltime"].Number(0, limits::kSeconds, 0);
    request.walltime = walltime > 0 ? walltime : kNever;
    request.nodes = ReadNodes(value, request.type == JobType::kRigid);
    request.gpus_per_node = ReadGpus(value, request.type == JobType::kRigid);
    ReadArguments(value, request);
    if (context_.round_arguments) {
      for (auto& [name, number] : request.arguments) number = std::stod(std::to_string(number));
    }

    const ReadApplication& model = FindModel(value["application_model"]);
    if (value.findings().failed()) return job;
    job.application = model.application;
    for (const VariableUse& use : model.variables) Bind(use, value, job);
    if (job.application->traits.gpus) {
      if (request.gpus_per_node.max == 0) {
        value.Fail("its application has a gpu task; expected num_gpus_per_node of at least 1");
      }
      request.gpus_per_node.min = std::max(request.gpus_per_node.min, 1U);
    }
    return job;
  }

 private:
  const ReadApplication& FindModel(const JsonValue& value) {
    if (value.is_object()) return inline_model_ = ReadApplicationModel(value, formulas_);
    if (!value.is_string()) {
      value.Expected("a file name or an application");
      return inline_model_;
    }
    const auto [entry, added] = models_.try_emplace(value.Text());
    if (!added) return entry->second;
    const absl::StatusOr<InputFile> file = context_.source.Read(entry->first, context_.referrer);
    if (!file.ok()) {
      value.Fail(MessageOf(file.status()));
      return entry->second;
    }
    const JsonDocument document(*file, value.findings());
    return entry->second = ReadApplicationModel(document.root(), formulas_);
  }

  bool IsNumeric(const std::string& name, const Job& job, bool in_evolving_request) const {
    const std::vector<std::string_view>& built_in = built_in_[in_evolving_request ? 1 : 0];
    const auto& promised = context_.runtime_arguments;
    return FindOrNull(job.request.arguments, name) != nullptr ||
           std::find(built_in.begin(), built_in.end(), name) != built_in.end() ||
           std::find(promised.begin(), promised.end(), name) != promised.end();
  }

  // Makes sure that the job gives the variable a value.
  void Bind(const VariableUse& use, const JsonValue& value, Job& job) {
    if (IsNumeric(use.name, job, use.in_evolving_request) ||
        FindOrNull(job.formula_arguments, use.name) != nullptr) {
      return;
    }
    const std::string* text = FindOrNull(job.request.text_arguments, use.name);
    if (text == nullptr) {
      std::vector<std::string_view> known = BuiltInVariables(use.in_evolving_request);
      for (const auto& [name, unused] : job.request.arguments) known.push_back(name);
      return value.Fail(fmt::format(
          "{}: unknown variable {}; expected one of the job's arguments, a built-in variable, or a "
          "name listed in runtime_arguments (the nearest is \"{}\")",
          use.where, Quoted(use.name), Nearest(use.name, known)));
    }
    const JsonValue arguments = value["arguments"];
    absl::StatusOr<Formula> formula = formulas_.Compile(*text);
    if (!formula.ok()) return arguments[use.name].Fail(MessageOf(formula.status()));
    for (const std::string& name : formula->variables()) {
      if (IsNumeric(name, job, false) &&
          (FindOrNull(job.request.arguments, name) != nullptr ||
           FindOrNull(job.request.text_arguments, name) == nullptr)) {
        continue;
      }
      return arguments[use.name].Expected(
          "a number, or a formula over numeric arguments and built-in variables");
    }
    job.formula_arguments.emplace_back(use.name, *std::move(formula));
  }

  const JobsContext& context_;
  const std::vector<std::string_view> built_in_[2] = {BuiltInVariables(false),
                                                      BuiltInVariables(true)};
  FormulaCache formulas_;
  absl::node_hash_map<std::string, ReadApplication> models_;
  ReadApplication inline_model_;
};

}  // namespace

Workload ReadJobList(const InputFile& file, const JobsContext& context, Findings& findings) {
  const JsonDocument document(file, findings);
  const JsonValue root = document.root();
  if (root["profiles"].present()) {
    root.Fail("this is a Batsim workload; expected an ElastiSim job list or an SWF log");
  }
  if (root["jobs_file"].present()) {
    root.Fail("this is an ElastiSim configuration; expected a job list or an SWF log");
  }
  constexpr std::string_view kKeys[] = {"jobs"};
  if (!root.is_array()) root.ExpectKeys(kKeys);
  const JsonValue list = root.is_array() ? root : root["jobs"];

  Workload workload{.file = file.name};
  workload.jobs.reserve(list.size());
  Reader reader(context);
  list.ForEachElement([&](const JsonValue& value) {
    workload.jobs.push_back(reader.ReadJob(value));
    workload.jobs.back().position = workload.jobs.size() - 1;
  });
  SortBySubmission(workload.jobs);
  for (size_t i = 0; i < workload.jobs.size(); ++i) workload.jobs[i].request.id = std::to_string(i);
  return workload;
}

}  // namespace batchloop
