#include "simcore/formats/sacct_reader.h"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include "simcore/formats/log_rules.h"
#include "simcore/formats/sacct_columns.h"
#include "simcore/formats/spelling.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

using Fields = std::vector<std::string_view>;

constexpr int kMostLinesOfARow = 100;

struct Layout {
  Header header;
  Lines rows;
  std::vector<std::pair<size_t, size_t>> spans;  // of the columns, in sacct's default table
};

// sacct's default table has a row of dashes under its header.
void FindSpans(Layout& layout) {
  Lines after = layout.rows;
  const std::string_view dashes = after.Next().value_or("");
  if (dashes.empty() || dashes.find_first_not_of("- ") != std::string_view::npos) return;
  layout.rows = after;
  Fields runs;
  SplitFields(dashes, kAnyBlanks, runs);
  if (runs.size() != layout.header.names.size()) return;
  for (const std::string_view run : runs)
    layout.spans.emplace_back(run.data() - dashes.data(), run.size());
}

absl::StatusOr<Layout> FindLayout(const InputFile& file, const std::string& columns) {
  Lines lines(file.content);
  if (std::optional<Header> header = FindHeader(lines, IsSacctHeader)) {
    Layout layout{*std::move(header), lines};
    if (layout.header.names.back().empty()) layout.header.names.pop_back();  // from `sacct -p`
    if (layout.header.separator == kAnyBlanks) FindSpans(layout);
    return layout;
  }
  if (columns.empty()) {
    return BadInput(
        "it looks like a sacct export without a header; name its fields with --columns, as they "
        "were given to sacct --format");
  }
  Header named;
  for (const auto name : absl::StrSplit(columns, absl::ByAnyChar(",|; \t"), absl::SkipEmpty())) {
    named.names.push_back(absl::AsciiStrToLower(name.substr(0, name.find('%'))));
  }
  if (!IsSacctHeader(named))
    return BadInput("--columns: expected sacct's names, such as JobID,Submit,Start,End,NCPUS");
  lines = Lines(file.content);
  const std::optional<Header> first = FindHeader(lines, [&named](const Header& row) {
    return row.separator != kAnyBlanks && row.names.size() >= named.names.size();
  });
  if (!first)
    return BadInput("expected rows of {} fields, as --columns names them", named.names.size());
  named.separator = first->separator;
  Layout layout{std::move(named), Lines(file.content)};
  // A title has none of the separators.
  for (lines = layout.rows;
       lines.Next().value_or("|\t;,").find(first->separator) == std::string_view::npos;)
    layout.rows = lines;
  return layout;
}

class Reader {
 public:
  Reader(const Layout& layout, bool day_first, bool kill_at_request, const Limits& limits)
      : layout_(layout),
        columns_(layout.header),
        times_(day_first),
        kill_at_request_(kill_at_request),
        limits_(limits) {}

  absl::Status CheckColumns() const {
    if (submit_.empty()) return BadInput("expected a column Submit, or else Eligible or Start");
    if (elapsed_raw_.empty() && elapsed_.empty() && (start_.empty() || end_.empty()))
      return BadInput("expected a column Elapsed or ElapsedRaw, or both Start and End");
    if (cpus_.empty() && hosts_.empty() && tres_.empty())
      return BadInput("expected a column for the size: NCPUS, AllocCPUS, NNodes or AllocTRES");
    return absl::OkStatus();
  }

  absl::Status ReadAll() {
    Lines lines = layout_.rows;
    bool after_row = false;
    while (const std::optional<std::string_view> line = lines.Next()) {
      const uint64_t number = lines.number();
      std::string_view reason = "it does not fit the columns";
      if (Gather(*line, lines)) {
        after_row = true;
        reason = AddJob();
      } else if (after_row && columns_.ends_in_free_text() && !absl::ascii_isdigit(line->front())) {
        continue;  // more of the last row's text
      }
      if (!reason.empty()) CountSkippedRow(reason, number, workload_);
      if (workload_.jobs.size() > limits_.jobs)
        return PastLimit("the log is", "{} jobs (--max-jobs)", limits_.jobs);
    }
    return absl::OkStatus();
  }

  Workload& workload() { return workload_; }
  bool relied_on_order() const { return times_.relied_on_order(); }

 private:
  // The places of the columns that can tell one thing, the best first.
  using Sources = std::vector<size_t>;

  Sources Find(std::initializer_list<std::string_view> names) const {
    Sources sources;
    for (const std::string_view name : names) {
      if (const std::optional<size_t> place = layout_.header.Find(name)) sources.push_back(*place);
    }
    return sources;
  }

  void Split(std::string_view row, Fields& fields) const {
    if (layout_.spans.empty()) return SplitFields(row, layout_.header.separator, fields);
    fields.clear();
    Fields trimmed;
    for (const auto& [first, size] : layout_.spans) {
      SplitFields(row.substr(std::min(first, row.size()), size), '\n', trimmed);
      fields.push_back(trimmed.front());
    }
  }

  // Fills `fields_`. A row that a line break has cut short takes in the lines after it.
  bool Gather(std::string_view row, Lines& lines) {
    Split(row, fields_);
    if (fields_.size() >= columns_.size()) return columns_.Fit(fields_, times_);
    Lines ahead = lines;
    for (int count = 1; count < kMostLinesOfARow && fields_.size() < columns_.size(); ++count) {
      const std::optional<std::string_view> next = ahead.Next();
      if (!next || !columns_.MayBreakIn(fields_.size() - 1)) return false;
      Split(*next, fields_);
      if (!columns_.MayBreakIn(0) && columns_.Fit(fields_, times_) &&
          columns_.FitsExactly(fields_, times_))
        return false;  // a row of its own
      row = {row.begin(), next->end()};
      Split(row, fields_);
    }
    if (!columns_.Fit(fields_, times_) || !columns_.FitsExactly(fields_, times_)) return false;
    lines = ahead;
    return true;
  }

  std::string_view Text(const Sources& sources) const {
    for (const size_t place : sources) {
      if (!MeansNothing(fields_[place])) return fields_[place];
    }
    return {};
  }

  // Notes a field that has something else in it.
  template <typename Parse>
  std::optional<double> Value(const Sources& sources, Parse parse) {
    const std::string_view text = Text(sources);
    if (text.empty()) return std::nullopt;
    const std::optional<double> value = parse(text);
    unreadable_ |= !value;
    return value;
  }

  std::optional<double> Time(const Sources& sources) {
    return Value(sources, [this](std::string_view text) { return times_.Read(text); });
  }

  double Count(const Sources& sources, std::string_view resource) {
    double count = Value(sources, ReadSacctCount).value_or(0);
    for (const size_t place : tres_) {
      if (count == 0) count = ReadTres(fields_[place], resource).value_or(0);
    }
    return count;
  }

  double Gpus(double hosts) {
    const double listed = Count({}, "gres/gpu");
    const std::string_view gres = Text(gres_);  // such as "gpu:v100:2", for each host
    if (listed > 0 || !gres.starts_with("gpu")) return listed;
    return ReadSacctCount(gres.substr(gres.rfind(':') + 1)).value_or(1) * std::max(1.0, hosts);
  }

  bool IsInState(std::string_view start) const {
    return EqualIgnoringCase(Text(state_).substr(0, start.size()), start);
  }

  // Returns why the row is no job, or nothing.
  std::string_view AddJob() {
    if (EqualIgnoringCase(fields_.front(), layout_.header.names.front()) &&
        EqualIgnoringCase(fields_.back(), layout_.header.names.back()))
      return "a repeated header";
    const std::string_view id = Text(id_);
    // Such as a spreadsheet's row of totals.
    if (!id.empty() && std::none_of(id.begin(), id.end(), absl::ascii_isdigit)) return "no job id";
    if (id.find('.') != std::string_view::npos) return "a step of a job";
    unreadable_ = false;
    const std::optional<double> submit = Time(submit_);
    const std::optional<double> start = Time(start_);
    const std::optional<double> end = Time(end_);
    if (unreadable_) return "an unreadable time";
    // As a number, "never" is 0.
    const bool no_start = !start_.empty() && (!start || (*start == 0 && submit > 0));
    if (no_start || IsInState("pend") || EqualIgnoringCase(Text(node_list_), "None assigned"))
      return "it never started";
    if (IsInState("runn") || IsInState("susp")) return "it had not ended";
    if (!submit) return "no submit time";

    std::optional<double> run_time = Value(elapsed_raw_, ReadNumber);
    if (!run_time) run_time = Value(elapsed_, ReadSlurmDuration);
    if (!run_time && start && end) run_time = *end - *start;
    const double request = Value(limit_, ReadSlurmDuration).value_or(0);
    if (unreadable_ || run_time > limits::kSeconds) return "an unreadable duration";
    if (!run_time) return "it had not ended";
    if (*run_time < 0) return "negative run time";

    const double hosts = Count(hosts_, "node");
    const double cpus = Count(cpus_, "cpu");
    const double gpus = Gpus(hosts);
    if (unreadable_ || std::max({hosts, cpus, gpus}) > INT32_MAX) return "an unreadable size";
    const double size = cpus_.empty() && cpus == 0 ? hosts : cpus;
    if (size == 0) return "no size";
    // A job that was requeued has a row for each start.
    if (!id.empty() && !seen_.emplace(id, Text(cluster_), *submit, start.value_or(0)).second)
      return "a repeated row";

    Job& job = workload_.jobs.emplace_back(
        LoggedJob(*submit, *run_time, request, static_cast<uint32_t>(size), kill_at_request_));
    job.request.id = id.empty() ? std::to_string(workload_.jobs.size()) : FieldText(id);
    job.request.user = FieldText(Text(user_));
    job.request.account = FieldText(Text(account_));
    job.request.partition = FieldText(Text(partition_));
    job.request.priority = ReadNumber(Text(priority_)).value_or(0);
    if (start && submit_ != start_) job.recorded_wait = *start - *submit;
    if (hosts > 0) job.recorded_hosts = static_cast<int32_t>(hosts);
    if (gpus > 0) job.recorded_gpus = static_cast<int32_t>(gpus);
    return {};
  }

  const Layout& layout_;
  SacctColumns columns_;
  TimeReader times_;
  bool kill_at_request_;
  Limits limits_;
  const Sources id_ = Find({"jobid", "jobidraw"});
  const Sources cluster_ = Find({"cluster"});
  const Sources submit_ = Find({"submit", "eligible", "start"});
  const Sources start_ = Find({"start"});
  const Sources end_ = Find({"end"});
  const Sources elapsed_raw_ = Find({"elapsedraw"});
  const Sources elapsed_ = Find({"elapsed"});
  const Sources limit_ = Find({"timelimit", "timelimitraw"});
  const Sources cpus_ = Find({"alloccpus", "ncpus", "reqcpus"});
  const Sources hosts_ = Find({"allocnodes", "nnodes"});
  const Sources tres_ = Find({"alloctres", "reqtres"});
  const Sources gres_ = Find({"allocgres", "reqgres"});
  const Sources state_ = Find({"state"});
  const Sources node_list_ = Find({"nodelist"});
  const Sources user_ = Find({"user", "uid"});
  const Sources account_ = Find({"account", "group"});
  const Sources partition_ = Find({"partition"});
  const Sources priority_ = Find({"priority"});

  Fields fields_;
  bool unreadable_ = false;
  absl::flat_hash_set<std::tuple<std::string_view, std::string_view, double, double>> seen_;
  Workload workload_;
};

bool SameTimes(const Job& a, const Job& b) {
  return a.request.submit_time == b.request.submit_time && a.run_time == b.run_time;
}

absl::StatusOr<Workload> Read(const InputFile& file, const std::string& columns,
                              bool kill_at_request, const Limits& limits) {
  ASSIGN_OR_RETURN(const Layout layout, FindLayout(file, columns));
  Reader month_first(layout, false, kill_at_request, limits);
  RETURN_IF_ERROR(month_first.CheckColumns());
  RETURN_IF_ERROR(month_first.ReadAll());
  Workload& first = month_first.workload();
  if (!month_first.relied_on_order() && !first.jobs.empty()) return std::move(first);

  Reader day_first(layout, true, kill_at_request, limits);
  RETURN_IF_ERROR(day_first.ReadAll());
  Workload& second = day_first.workload();
  if (first.jobs.size() == second.jobs.size() &&
      !std::equal(first.jobs.begin(), first.jobs.end(), second.jobs.begin(), SameTimes)) {
    return BadInput(
        "its dates can be read as day/month or as month/day; expected them as 2024-01-31");
  }
  return std::move(first.jobs.size() >= second.jobs.size() ? first : second);
}

}  // namespace

bool LooksLikeSacct(const std::string& text) {
  Lines lines(text);
  if (FindHeader(lines, IsSacctHeader)) return true;
  // Every field of SWF is a number.
  lines = Lines(text);
  return FindHeader(lines,
                    [](const Header& row) {
                      return row.separator == '|' && row.names.size() >= 3 &&
                             absl::ascii_isdigit(row.names.front()[0]) &&
                             (row.names.size() < 18 ||
                              std::any_of(row.names.begin(), row.names.end(),
                                          [](const std::string& field) {
                                            return !field.empty() && !ReadNumber(field);
                                          }));
                    })
      .has_value();
}

absl::StatusOr<Workload> ReadSacct(const InputFile& file, const std::string& columns,
                                   bool kill_at_request, Findings& findings) {
  absl::StatusOr<Workload> workload = Read(file, columns, kill_at_request, findings.limits());
  RETURN_IF_ERROR(Within(file.name, workload.status()));
  workload->file = file.name;
  workload->counts_cpus = true;
  SortBySubmission(workload->jobs);
  return workload;
}

}  // namespace batchloop
