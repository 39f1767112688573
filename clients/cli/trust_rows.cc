#include "clients/cli/trust_rows.h"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "clients/cli/terminal.h"
#include "simcore/formats/text/spelling.h"

namespace batchloop {

namespace {

constexpr std::pair<const char*, const char*> kGapLabels[] = {
    {"mean", "  of the mean"},    {"distribution", "  distribution"},
    {"by_period", "  over time"}, {"by_partition", "  by partition"},
    {"by_qos", "  by QOS"},       {"by_size", "  by size"},
    {"by_job", "  job by job"}};

// Such as "12.5%", or in seconds where the mean wait is 0.
std::string ShareOfMean(double seconds, double mean) {
  return mean > 0 ? fmt::format("{:.1f}%", 100 * seconds / mean) : DescribeDuration(seconds);
}

std::string DescribeGroup(const nlohmann::json& error, const std::string& key,
                          const nlohmann::json& name) {
  if (key == "percentiles") return fmt::format("at {}%", name.get<int>());
  if (key == "by_period") {
    const double from = name.get<double>() - error.at(key).at(0).at("group").get<double>();
    return from > 0 ? "from " + DescribeDuration(from) : "at first";
  }
  if (name.is_null()) return "the smallest";
  auto text = name.get<std::string>();
  if (key == "by_size") return text;
  return text.empty() ? "none" : Quoted(text);
}

// The group that adds most to a gap, with its two waits.
std::string DescribeWorstGroup(const nlohmann::json& error, const std::string& gap) {
  const std::string key = gap == "distribution" ? "percentiles" : gap;
  const auto groups = error.find(key);
  if (groups == error.end()) return "";
  const auto weight = [](const nlohmann::json& group) {
    return std::abs(group.at("simulated").get<double>() - group.at("recorded").get<double>()) *
           group.value("jobs", 1.0);
  };
  const nlohmann::json* worst = &groups->at(0);
  for (const nlohmann::json& group : *groups) {
    if (weight(group) > weight(*worst)) worst = &group;
  }
  if (weight(*worst) == 0) return "";
  return fmt::format("{}: {}, recorded {}", DescribeGroup(error, key, worst->at("group")),
                     DescribeDuration(worst->at("simulated")),
                     DescribeDuration(worst->at("recorded")));
}

void PrintGaps(const nlohmann::json& error, const nlohmann::json& noise) {
  const auto columns = [&noise](const std::string& of_error, const std::string& of_noise,
                                const std::string& worst) {
    return fmt::format("{:>7}{}{}", of_error, noise.is_null() ? "" : fmt::format("{:>9}", of_noise),
                       worst.empty() ? "" : "   " + worst);
  };
  const double recorded = error.at("recorded");
  PrintRow("Waits", columns("error", "noise", "furthest off"));
  for (const auto& [key, label] : kGapLabels) {
    if (!error.at("gaps").contains(key)) continue;
    const double gap = error.at("gaps").at(key);
    std::string of_error = ShareOfMean(gap, recorded);
    if (std::string_view(key) == "mean" && gap > 0)
      of_error.insert(0, error.at("simulated") < recorded ? "-" : "+");
    const bool has_noise = !noise.is_null() && noise.at("gaps").contains(key);
    PrintRow(label, columns(of_error, has_noise ? ShareOfMean(noise["gaps"][key], recorded) : "",
                            DescribeWorstGroup(error, key)));
  }
  if (const uint64_t not_run = error.at("jobs_not_run"); not_run > 0)
    PrintRow("  left out", fmt::format("{} that ran only on the real machine", not_run));
}

}  // namespace

void PrintTrust(const std::string& summary) try {
  nlohmann::json json = nlohmann::json::parse(summary);
  const nlohmann::json error = json["wait_error"];
  const nlohmann::json noise = json["noise"];
  if (!error.is_null()) PrintGaps(error, noise);
  if (!noise.is_null()) {
    const nlohmann::json& wait = noise.at("mean_waiting_time");
    PrintRow("Noise", fmt::format("mean waits of {:.1f} to {:.1f} s in {} runs with {} of jitter",
                                  wait.at("low").get<double>(), wait.at("high").get<double>(),
                                  noise.at("runs").get<uint64_t>(),
                                  DescribeDuration(noise.at("jitter_seconds"))));
  } else if (!error.is_null()) {
    PrintRow("Noise", "not measured; --noise 5 adds five runs with perturbed timing");
  }
} catch (const nlohmann::json::exception& problem) {  // The text may come from a server.
  PrintWarnings({fmt::format("summary.json: {}", problem.what())});
}

}  // namespace batchloop
