#include "simcore/results/group_figures.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>
#include <span>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_split.h"
#include "simcore/model/result_files.h"
#include "simcore/results/csv_file.h"
#include "simcore/results/job_groups.h"

namespace batchloop {

namespace {

struct JobGroup {
  std::optional<std::string> name;  // Nothing for all the smallest groups together.
  uint64_t submitted = 0;
  uint64_t not_run = 0;
  std::vector<Delay> delays;
  NodeTime time;
  double nodes = 0;  // that its utilization is a part of
};

constexpr const char* kGroupColumns[] = {"jobs",
                                         "jobs_not_run",
                                         "mean_waiting_time",
                                         "p50_waiting_time",
                                         "p90_waiting_time",
                                         "p95_waiting_time",
                                         "p99_waiting_time",
                                         "max_waiting_time",
                                         "mean_turnaround_time",
                                         "p95_turnaround_time",
                                         "mean_bounded_slowdown",
                                         "p95_bounded_slowdown",
                                         "user_fairness",
                                         "nodes",
                                         "node_seconds",
                                         "lost_node_seconds",
                                         "utilization",
                                         "useful_utilization",
                                         "window_utilization",
                                         "window_useful_utilization"};
constexpr size_t kCountColumns = 2;
using GroupRow = std::array<std::optional<double>, std::size(kGroupColumns)>;

GroupRow RowOf(const JobGroup& group, const MeasurementWindow& window) {
  Summary its;
  SummarizeDelays(group.delays, its);
  const auto if_any = [&group](std::optional<double> figure) {
    return group.delays.empty() ? std::nullopt : figure;
  };
  return {static_cast<double>(group.delays.size()),
          static_cast<double>(group.not_run),
          if_any(its.mean_waiting_time),
          its.p50_waiting_time,
          its.p90_waiting_time,
          its.p95_waiting_time,
          its.p99_waiting_time,
          if_any(its.max_waiting_time),
          if_any(its.mean_turnaround_time),
          its.p95_turnaround_time,
          if_any(its.mean_bounded_slowdown),
          its.p95_bounded_slowdown,
          its.user_fairness,
          group.nodes,
          group.time.held,
          group.time.lost,
          PartOfNodes(group.time.held, group.nodes, window.run),
          PartOfNodes(group.time.useful, group.nodes, window.run),
          PartOfNodes(group.time.held_in_window, group.nodes, window.span),
          PartOfNodes(group.time.useful_in_window, group.nodes, window.span)};
}

class Grouper {
 public:
  Grouper(const RunRecord& run, const RunFigures& figures) : run_(run), figures_(figures) {}

  // The largest first.
  template <typename TextOf>
  std::vector<JobGroup> ByText(TextOf text_of) const {
    std::vector<JobGroup> groups;
    for (auto& [text, group] : By(text_of)) {
      group.name = text;
      groups.push_back(std::move(group));
    }
    std::ranges::stable_sort(groups, std::greater(), &JobGroup::submitted);
    return groups;
  }

  // A partition's jobs count as a part of its own nodes.
  std::vector<JobGroup> ByPartition() const {
    std::vector<JobGroup> groups =
        ByText([](const JobRequest& request) -> std::string_view { return request.partition; });
    absl::flat_hash_map<std::string_view, const NodeSet*> nodes_of;
    for (const Partition& partition : run_.machine.info().partitions)
      nodes_of[partition.name] = &partition.nodes;
    for (JobGroup& group : groups) {
      NodeSet nodes;
      const std::string names = group.name.value_or("");
      for (const absl::string_view name : absl::StrSplit(names, ',')) {
        if (const auto found = nodes_of.find({name.data(), name.size()}); found != nodes_of.end())
          nodes.Add(*found->second);
      }
      if (!nodes.empty()) group.nodes = nodes.size();
    }
    return groups;
  }

  std::vector<JobGroup> BySize() const {
    auto found = By(LargestOfSizeClass);
    std::ranges::sort(found, {}, [](const auto& entry) { return entry.first; });
    std::vector<JobGroup> groups;
    for (auto& [largest, group] : found) {
      group.name = NameOfSizeClass(largest);
      groups.push_back(std::move(group));
    }
    return groups;
  }

 private:
  // In the order of their first jobs. Nothing if all jobs have one key.
  template <typename KeyOf, typename Key = std::invoke_result_t<KeyOf, const JobRequest&>>
  std::vector<std::pair<Key, JobGroup>> By(KeyOf key_of) const {
    const std::vector<JobRecord>& jobs = run_.history.jobs;
    std::vector<std::pair<Key, JobGroup>> groups;
    if (std::ranges::all_of(jobs, [&](const JobRecord& record) {
          return key_of(record.job->request) == key_of(jobs.front().job->request);
        })) {
      return groups;
    }
    absl::flat_hash_map<Key, uint32_t> places;
    std::vector<uint32_t> group_of(jobs.size());
    for (uint32_t job = 0; job < jobs.size(); ++job) {
      const JobRecord& record = jobs[job];
      const Key key = key_of(record.job->request);
      const auto [place, is_new] = places.try_emplace(key, groups.size());
      if (is_new) groups.emplace_back(key, JobGroup{.nodes = 1.0 * run_.machine.num_nodes()});
      group_of[job] = place->second;
      JobGroup& group = groups[group_of[job]].second;
      ++group.submitted;
      group.not_run += record.ended() && !HasRun(record) && IsMeasured(run_, record) ? 1 : 0;
      group.time.Add(figures_.node_times[job]);
    }
    for (auto& [key, group] : groups) group.delays.reserve(group.submitted);
    for (const Delay& delay : figures_.delays)
      groups[group_of[delay.job]].second.delays.push_back(delay);
    return groups;
  }

  const RunRecord& run_;
  const RunFigures& figures_;
};

JobGroup Together(std::span<const JobGroup> groups, double nodes) {
  JobGroup all{.nodes = nodes};
  for (const JobGroup& group : groups) {
    all.not_run += group.not_run;
    all.delays.insert(all.delays.end(), group.delays.begin(), group.delays.end());
    all.time.Add(group.time);
  }
  return all;
}

nlohmann::ordered_json GroupAsJson(const JobGroup& group, const GroupRow& row) {
  nlohmann::ordered_json json = {{"group", nullptr}};
  if (group.name) json["group"] = group.name->substr(0, kLongestGroupName);
  for (size_t column = 0; column < row.size(); ++column) {
    const std::optional<double> figure = row[column];
    if (!figure) continue;
    json[kGroupColumns[column]] = *figure;
    if (column < kCountColumns) json[kGroupColumns[column]] = static_cast<uint64_t>(*figure);
  }
  return json;
}

}  // namespace

absl::Status WriteGroups(const RunRecord& run, const RunFigures& figures, ResultSink& sink,
                         nlohmann::ordered_json& in_summary) {
  CsvFile file(sink, kGroupsFile);
  file.Cell("by,group");
  for (const char* column : kGroupColumns) file.Cell(column);
  file.EndRow();
  const auto add = [&](std::string_view by, const std::vector<JobGroup>& groups, bool summarized) {
    const size_t listed = groups.size() <= kMostGroups ? groups.size() : kMostGroups - 1;
    for (size_t i = 0; i < groups.size(); ++i) {
      const GroupRow row = RowOf(groups[i], figures.window);
      file.Cell(by).Text(groups[i].name.value_or(""));
      for (const std::optional<double>& figure : row)
        file.NumberIf(figure.has_value(), figure.value_or(0));
      file.EndRow();
      if (summarized && i < listed)
        in_summary[std::string(by)].push_back(GroupAsJson(groups[i], row));
    }
    if (!summarized || listed == groups.size()) return;
    const JobGroup rest = Together(std::span(groups).subspan(listed), run.machine.num_nodes());
    in_summary[std::string(by)].push_back(GroupAsJson(rest, RowOf(rest, figures.window)));
  };
  using Request = const JobRequest&;
  const Grouper grouper(run, figures);
  add("partition", grouper.ByPartition(), true);
  add("account", grouper.ByText([](Request job) -> std::string_view { return job.account; }), true);
  add("qos", grouper.ByText([](Request job) -> std::string_view { return job.resources->qos; }),
      true);
  add("size", grouper.BySize(), true);
  add("kind", grouper.ByText([](Request job) { return NameOf(job.type); }), true);
  add("user", grouper.ByText([](Request job) -> std::string_view { return job.user; }), false);
  return file.Finish();
}

}  // namespace batchloop
