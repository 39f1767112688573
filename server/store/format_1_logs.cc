#include "server/store/format_1_logs.h"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <cmath>

#include "server/store/format_1_files.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/formats/text/time_text.h"
#include "simcore/formats/workloads/logs/log_rules.h"
#include "simcore/formats/workloads/logs/sacct_columns.h"
#include "simcore/formats/workloads/logs/swf_lines.h"
#include "simcore/formats/workloads/logs/table_rows.h"
#include "simcore/model/quantities.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

Job& AddJob(double submit_time, double run_time, double limit, double size, Workload& workload) {
  const auto nodes = static_cast<uint32_t>(std::min<double>(size, UINT32_MAX));
  Job& job = workload.jobs.emplace_back(
      Job{.request = {.submit_time = submit_time, .nodes = {nodes, nodes}},
          .run_time = run_time,
          .busy = true});
  SetLoggedLimit(limit, job);
  return job;
}

// Any text that was no sacct export. Its status, its preceding jobs and its calendar were not read.
Workload ReadAsSwf(std::string_view text) {
  using enum SwfField;
  Workload workload;
  uint32_t max_processors = 0;
  uint32_t max_nodes = 0;
  SwfLines lines(text);
  for (auto kind = lines.Next(); kind != SwfLines::Kind::kEnd; kind = lines.Next()) {
    for (const auto& [key, size] :
         {std::pair{"MaxProcs", &max_processors}, {"MaxNodes", &max_nodes}}) {
      if (kind != SwfLines::Kind::kComment) break;
      const double number = SwfNumberIn(SwfValueOf(lines.text(), key).value_or("")).value_or(0);
      if (number >= 1 && number <= limits::kNodes && number == std::floor(number))
        *size = static_cast<uint32_t>(number);
    }
    if (kind != SwfLines::Kind::kRow) continue;
    const SwfRow& row = lines.row();
    const auto number = [&row](SwfField field) { return ReadNumber(row[field]).value_or(-1); };
    const auto name = [&row](SwfField field) {
      return row[field].starts_with('-') ? "" : row[field];
    };
    const double size = number(number(kProcessors) > 0 ? kProcessors : kRequestedProcessors);
    if (size <= 0 || number(kRunTime) < 0 || number(kSubmitTime) < 0) {
      const char* negative = number(kRunTime) < 0 ? "negative run time" : "negative submit time";
      CountSkippedRow(size <= 0 ? "no size" : negative, lines.number(), workload);
      continue;
    }
    Job& job =
        AddJob(number(kSubmitTime), number(kRunTime), number(kRequestedTime), size, workload);
    job.request.id = row[kJobNumber];
    job.request.user = name(kUser);
    job.request.account = name(kGroup);
    job.request.partition = name(kPartition);
    job.recorded_wait = number(kWaitTime);
  }
  workload.machine_size = max_processors > 0 ? max_processors : max_nodes;
  workload.has_one_cpu_per_node = max_nodes > 0 && max_nodes == workload.machine_size;
  return workload;
}

// It knew only sacct's own names, and took no notice of Eligible, of how a job ended, or of its
// QOS.
class SacctReader {
 public:
  SacctReader(const TableRows& table, bool day_first) : table_(table), times_(day_first) {}

  Workload Read() && {
    table_.ForEach([this](uint64_t line, Cells cells) {
      cells_ = cells;
      const std::string_view reason = cells.empty() ? "it does not fit the columns" : ReadRow();
      if (!reason.empty()) CountSkippedRow(reason, line, workload_);
      return true;
    });
    return std::move(workload_);
  }

 private:
  using Names = std::initializer_list<std::string_view>;

  bool Has(Names names) const {
    return std::ranges::any_of(
        names, [this](auto name) { return table_.header().Find(name).has_value(); });
  }

  std::string_view Text(Names names) const {
    for (const std::string_view name : names) {
      const std::optional<size_t> place = table_.header().Find(name);
      if (place && !MeansNothing(cells_[*place])) return cells_[*place];
    }
    return {};
  }

  template <typename Parse>
  std::optional<double> Value(Names names, Parse parse) {
    if (Text(names).empty()) return std::nullopt;
    const std::optional<double> value = parse(Text(names));
    unreadable_ |= !value;
    return value;
  }

  double Count(Names names, std::string_view resource) {
    double count = Value(names, ReadSacctCount).value_or(0);
    for (const std::string_view list : {"alloctres", "reqtres"}) {
      if (count == 0) count = ReadTres(Text({list}), resource).value_or(0);
    }
    return count;
  }

  std::string_view ReadRow() {
    const std::vector<std::string>& header = table_.header().names;
    if (EqualIgnoringCase(cells_.front(), header.front()) &&
        EqualIgnoringCase(cells_.back(), header.back()))
      return "a repeated header";
    const std::string_view id = Text({"jobid", "jobidraw"});
    if (!id.empty() && std::ranges::none_of(id, absl::ascii_isdigit)) return "no job id";
    if (id.find('.') != std::string_view::npos) return "a step of a job";
    unreadable_ = false;
    const auto time = [this](std::string_view text) { return times_.Read(text); };
    const std::optional<double> submit = Value({"submit", "eligible", "start"}, time);
    const std::optional<double> start = Value({"start"}, time);
    const std::optional<double> end = Value({"end"}, time);
    if (unreadable_) return "an unreadable time";
    const std::string state = absl::AsciiStrToLower(std::string(Text({"state"}).substr(0, 4)));
    if ((Has({"start"}) && (!start || (*start == 0 && submit > 0))) || state == "pend" ||
        EqualIgnoringCase(Text({"nodelist"}), "None assigned"))
      return "it never started";
    if (state == "runn" || state == "susp") return "it had not ended";
    if (!submit) return "no submit time";

    std::optional<double> run_time = Value({"elapsedraw"}, ReadNumber);
    if (!run_time) run_time = Value({"elapsed"}, ReadSlurmDuration);
    if (!run_time && start && end) run_time = *end - *start;
    const double limit = Value({"timelimit", "timelimitraw"}, ReadSlurmDuration).value_or(0);
    if (unreadable_ || run_time > limits::kSeconds) return "an unreadable duration";
    if (!run_time) return "it had not ended";
    if (*run_time < 0) return "negative run time";

    const Names cpu_columns = {"alloccpus", "ncpus", "reqcpus"};
    const double hosts = Count({"allocnodes", "nnodes"}, "node");
    const double cpus = Count(cpu_columns, "cpu");
    double gpus = Count({}, "gres/gpu");
    if (const std::string_view gres = Text({"allocgres", "reqgres"});
        gpus == 0 && gres.starts_with("gpu"))
      gpus = ReadSacctCount(gres.substr(gres.rfind(':') + 1)).value_or(1) * std::max(1.0, hosts);
    if (unreadable_ || std::max({hosts, cpus, gpus}) > INT32_MAX) return "an unreadable size";
    const double size = !Has(cpu_columns) && cpus == 0 ? hosts : cpus;
    if (size == 0) return "no size";
    if (!id.empty() && !seen_.emplace(id, Text({"cluster"}), *submit, start.value_or(0)).second)
      return "a repeated row";

    Job& job = AddJob(*submit, *run_time, limit, size, workload_);
    job.request.id = id.empty() ? std::to_string(workload_.jobs.size()) : FieldText(id);
    job.request.user = FieldText(Text({"user", "uid"}));
    job.request.account = FieldText(Text({"account", "group"}));
    job.request.partition = FieldText(Text({"partition"}));
    job.request.priority = ReadNumber(Text({"priority"})).value_or(0);
    if (start && Has({"submit", "eligible"})) job.recorded_wait = *start - *submit;
    if (hosts > 0) job.recorded_hosts = static_cast<int32_t>(hosts);
    if (gpus > 0) job.recorded_gpus = static_cast<int32_t>(gpus);
    return {};
  }

  const TableRows& table_;
  TimeReader times_;
  Cells cells_;
  bool unreadable_ = false;
  absl::flat_hash_set<std::tuple<std::string_view, std::string_view, double, double>> seen_;
  Workload workload_;
};

bool IsSacctHeader(const Header& header) {
  const auto is_known = [](const std::string& name) {
    return IsSacctColumn(name) && name.find('=') == std::string::npos;
  };
  const auto has = [&header](auto... names) { return (header.Find(names) || ...); };
  return std::ranges::count_if(header.names, is_known) >= 3 &&
         has("start", "end", "elapsed", "elapsedraw", "state", "alloccpus", "ncpus");
}

// sacct's default table was cut at the places of its columns, even where a cell overflowed.
void BlankOutOverflows(const TableRows& table, std::string& text) {
  Lines lines(text);
  while (const std::optional<std::string_view> line = lines.Next()) {
    if (line->data() <= table.header().line.data()) continue;
    for (const auto& [first, width] : table.spans()) {
      if (first + width < line->size()) text[line->data() - text.data() + first + width] = ' ';
    }
  }
}

absl::StatusOr<Workload> ReadLog(std::string text, const std::string& columns) {
  Lines lines(text);
  std::optional<Header> header = FindHeader(lines, IsSacctHeader);
  if (!header && columns.empty()) return ReadAsSwf(text);
  std::vector<std::string> names;
  for (const auto name : absl::StrSplit(columns, absl::ByAnyChar(",|; \t"), absl::SkipEmpty()))
    names.push_back(absl::AsciiStrToLower(name.substr(0, name.find('%'))));
  ASSIGN_OR_RETURN(const TableRows table, header ? TableRows::Below(*std::move(header), lines)
                                                 : TableRows::Named(names, text));
  BlankOutOverflows(table, text);
  // The order of day and month that gave more jobs counted.
  Workload month_first = SacctReader(table, false).Read();
  Workload day_first = SacctReader(table, true).Read();
  return std::move(month_first.jobs.size() >= day_first.jobs.size() ? month_first : day_first);
}

}  // namespace

absl::StatusOr<Workload> ReadFormat1Workload(const InputFile& file, const WorkloadOptions& options,
                                             const JobsContext& context, Findings& findings) {
  const bool is_log = !options.columns.empty() || !LooksLikeJson(file.content);
  ASSIGN_OR_RETURN(Workload workload, is_log ? ReadLog(file.content, options.columns)
                                             : ReadWorkload(file, options, context, findings));
  for (Job& job : workload.jobs) {
    for (auto& [key, value] : job.request.attributes) {
      if (key.starts_with(kHiddenKeyPrefix)) key.erase(0, kHiddenKeyPrefix.size());
    }
  }
  workload.file = file.name;
  workload.counts_cpus = is_log;
  SortBySubmission(workload.jobs);
  return workload;
}

}  // namespace batchloop
