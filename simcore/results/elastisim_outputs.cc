#include "simcore/results/elastisim_outputs.h"

#include <algorithm>
#include <vector>

#include "simcore/base/ratio.h"
#include "simcore/model/status.h"
#include "simcore/results/csv_file.h"
#include "simcore/results/node_utilization.h"
#include "simcore/results/table_headers.h"

namespace batchloop {

namespace {

using NodeNames = std::vector<std::string>;

void WriteJobStatistics(const RunRecord& run, const NodeNames& /*names*/, CsvFile& file) {
  constexpr std::string_view kStatus[] = {"completed", "killed", "killed", "rejected", "failed"};
  file.Cell(kJobStatisticsHeader).EndRow();
  for (const JobRecord& record : run.history.jobs) {
    if (!record.ended()) continue;
    const JobRequest& request = record.job->request;
    file.Text(request.id).Cell(NameOf(request.type)).Number(request.submit_time);
    if (HasRun(record)) {
      file.Number(run.InputTime(record.start)).Number(run.InputTime(record.end));
      file.Number(record.start - run.SubmissionOf(record)).Number(record.end - record.start);
      file.Number(record.end - run.SubmissionOf(record));
    } else {
      file.Cell("-1,-1,-1,-1,-1");
    }
    file.Cell(kStatus[Raw(record.outcome)]).EndRow();
  }
}

void WriteTaskTimes(const RunRecord& run, const NodeNames& names, CsvFile& file) {
  file.Cell(kTaskTimesHeader).EndRow();
  // Skipped iterations are logged when the skip ends, so the log is not in the order of time.
  std::vector<const TaskTime*> ordered;
  ordered.reserve(run.history.task_times.size());
  for (const TaskTime& entry : run.history.task_times) ordered.push_back(&entry);
  std::stable_sort(ordered.begin(), ordered.end(), [](const TaskTime* a, const TaskTime* b) {
    return std::tie(a->end, a->job, a->cohort->host) < std::tie(b->end, b->job, b->cohort->host);
  });
  for (const TaskTime* entry : ordered) {
    const std::string before =
        fmt::format("{},{}", run.InputTime(entry->end),
                    CsvCell(run.history.jobs[Raw(entry->job)].job->request.id));
    const std::string after = fmt::format("{},{}", CsvCell(entry->task->name), entry->seconds);
    entry->cohort->ForEachMember(
        [&](ResourceId node) { file.Cell(before).Cell(names[Raw(node)]).Cell(after).EndRow(); });
  }
}

// One row for each sample: its time, then `cells(sample)`.
template <typename Cells>
void WriteSamples(const RunRecord& run, CsvFile& file, Cells cells) {
  uint64_t index = 0;
  for (const SampleRun& samples : run.history.samples) {
    const std::string row = cells(samples.sample);
    for (uint64_t i = 0; i < samples.repeats && file.ok(); ++i) {
      file.Number(static_cast<double>(index++) * run.elastisim_files.sensing_interval);
      file.Cell(row).EndRow();
    }
  }
}

// One column for each node, with the cell `cell(value, kind of the node)`.
template <typename Cell>
void WriteNodeSamples(const RunRecord& run, const NodeNames& names, CsvFile& file,
                      std::vector<ValueRun> Sample::*values, Cell cell) {
  file.Cell("Time");
  for (const std::string& name : names) file.Cell(name);
  file.EndRow();
  WriteSamples(run, file, [&](const Sample& sample) {
    std::string row;
    uint32_t node = 0;
    for (const ValueRun& equal : sample.*values) {
      run.machine.ForEachRun({node, node + equal.nodes}, [&](NodeRange part, const HostRun& hosts) {
        const std::string text = cell(equal.value, run.machine.KindOf(hosts)) + ',';
        for (uint32_t i = 0; i < part.size(); ++i) row += text;
      });
      node += equal.nodes;
    }
    row.pop_back();
    return row;
  });
}

void WriteCpuUtilization(const RunRecord& run, const NodeNames& names, CsvFile& file) {
  WriteNodeSamples(run, names, file, &Sample::busy_cores,
                   [](double cores, const HostKind&) { return fmt::format("{:.6f}", cores); });
}

void WriteGpuUtilization(const RunRecord& run, const NodeNames& names, CsvFile& file) {
  WriteNodeSamples(run, names, file, &Sample::busy_gpus, [](double busy, const HostKind& kind) {
    return kind.gpus == 0 ? "0" : fmt::format("{:.6f}", busy / kind.gpus);
  });
}

void WriteNetworkActivity(const RunRecord& run, const NodeNames& /*names*/, CsvFile& file) {
  const auto links = static_cast<double>(run.machine.network().CountNetworkLinks());
  file.Cell(kNetworkActivityHeader).EndRow();
  WriteSamples(run, file, [links](const Sample& sample) {
    return fmt::format("{:g}", Ratio(sample.network, links));
  });
}

void WritePfsUtilization(const RunRecord& run, const NodeNames& /*names*/, CsvFile& file) {
  const FileSystemRates& capacity = run.machine.info().file_system_capacity;
  file.Cell(kPfsUtilizationHeader).EndRow();
  WriteSamples(run, file, [&capacity](const Sample& sample) {
    const auto [read, write] = sample.file_system;
    return fmt::format("{:g},{:g},{:g},{:g}", read, write,
                       Ratio(read, capacity.read_bytes_per_second),
                       Ratio(write, capacity.write_bytes_per_second));
  });
}

}  // namespace

absl::Status WriteElastiSimOutputs(const RunRecord& run, ResultSink& sink) {
  const ElastiSimFiles& outputs = run.elastisim_files;
  NodeNames names;
  for (const auto& [name, write] : {std::pair(&outputs.job_statistics, &WriteJobStatistics),
                                    std::pair(&outputs.node_utilization, &WriteNodeUtilization),
                                    std::pair(&outputs.cpu_utilization, &WriteCpuUtilization),
                                    std::pair(&outputs.gpu_utilization, &WriteGpuUtilization),
                                    std::pair(&outputs.network_activity, &WriteNetworkActivity),
                                    std::pair(&outputs.pfs_utilization, &WritePfsUtilization),
                                    std::pair(&outputs.task_times, &WriteTaskTimes)}) {
    if (name->empty()) continue;
    while (names.size() < run.machine.num_nodes()) {
      names.push_back(CsvCell(run.machine.NameOf(static_cast<ResourceId>(names.size()))));
    }
    CsvFile file(sink, *name);
    write(run, names, file);
    RETURN_IF_ERROR(file.Finish());
  }
  return absl::OkStatus();
}

}  // namespace batchloop
