#include "simcore/results/provenance.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

namespace batchloop {

namespace {

// Each of these gives an option's value as the Python package takes it.
template <typename Form, typename Value>
nlohmann::ordered_json OptionAsJson(const Form& /*form*/, const Value& value) {
  return value;
}

template <typename Enum>
nlohmann::ordered_json OptionAsJson(const option::Choice& form, const Enum& value) {
  return form.Words().at(Raw(value));
}

nlohmann::ordered_json OptionAsJson(const option::File& /*form*/, const std::string& path) {
  return WithoutFolder(path);
}

nlohmann::ordered_json OptionAsJson(const option::Files& /*form*/, std::vector<std::string> paths) {
  for (std::string& path : paths) path = WithoutFolder(path);
  return paths;
}

nlohmann::ordered_json OptionAsJson(const option::LinkShare& /*form*/, const LinkShares& shares) {
  return {{"host", shares[LinkClass::kHost]},
          {"switch", shares[LinkClass::kSwitch]},
          {"global", shares[LinkClass::kGlobal]},
          {"file_system", shares[LinkClass::kFileSystem]}};
}

nlohmann::ordered_json OptionsAsJson(const ScenarioSpec& options) {
  auto all = nlohmann::ordered_json::object();
  ForEachOption(options, [&all](const OptionInfo& info, const auto& form, const auto& value) {
    all[std::string(info.name)] = OptionAsJson(form, value);
  });
  return all;
}

nlohmann::ordered_json GivenOptions(const RunRecord& run) {
  const nlohmann::ordered_json defaults = OptionsAsJson({});
  const nlohmann::ordered_json all = OptionsAsJson(run.scenario.options);
  auto given = nlohmann::ordered_json::object();
  for (const auto& [name, value] : all.items()) {
    if (value != defaults[name]) given[name] = value;
  }
  const Window& window = run.episode.window;
  if (window.first_job > 0) given["first_job"] = window.first_job;
  if (window.num_jobs > 0) given["num_jobs"] = window.num_jobs;
  return given;
}

}  // namespace

nlohmann::ordered_json InputAsJson(const InputDigest& input, std::string_view option) {
  return {{"option", option.empty() ? nullptr : nlohmann::ordered_json(option)},
          {"name", WithoutFolder(input.path)},
          {"bytes", input.bytes},
          {"sha256", input.sha256}};
}

void AddProvenance(const RunRecord& run, nlohmann::ordered_json& summary) {
  summary["version"] = BATCHLOOP_VERSION;
  summary["scheduler"] = nullptr;
  summary["options"] = GivenOptions(run);
  std::map<std::string, std::string_view> option_of;  // by path
  ForEachOption(run.scenario.options, [&option_of]<typename Form>(const OptionInfo& info,
                                                                  const Form&, const auto& value) {
    if constexpr (std::is_same_v<Form, option::File>) option_of[value] = info.name;
    if constexpr (std::is_same_v<Form, option::Files>) {
      for (const std::string& path : value) option_of[path] = info.name;
    }
  });
  auto inputs = nlohmann::ordered_json::array();
  for (const InputDigest& input : run.scenario.inputs)
    inputs.push_back(InputAsJson(input, option_of[input.path]));
  summary["inputs"] = std::move(inputs);
}

}  // namespace batchloop
