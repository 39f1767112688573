#include "simcore/results/usage_table.h"

#include "simcore/model/result_files.h"
#include "simcore/results/csv_file.h"
#include "simcore/results/table_headers.h"

namespace batchloop {

absl::Status WriteUsage(const RunRecord& run, ResultSink& sink) {
  const double interval = run.scenario.options.sample_every;
  if (interval == 0) return absl::OkStatus();
  const auto links = static_cast<double>(run.machine.network().CountNetworkLinks());
  CsvFile file(sink, kUsageFile);
  file.Cell(kUsageHeader).EndRow();
  uint64_t index = 0;
  for (const auto& [usage, repeats] : run.history.usage) {
    const std::string cells = fmt::format(
        "{:g},{:g},{:g},{}", links > 0 ? usage.network / links : 0,
        usage.file_system.read_bytes_per_second, usage.file_system.write_bytes_per_second,
        run.machine.has_power() ? fmt::format("{:g}", usage.watts) : "");
    for (uint64_t i = 0; i < repeats && file.ok(); ++i)
      file.Number(run.InputTime(static_cast<double>(index++) * interval)).Cell(cells).EndRow();
  }
  return file.Finish();
}

}  // namespace batchloop
