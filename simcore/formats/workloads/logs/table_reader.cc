#include "simcore/formats/workloads/logs/table_reader.h"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <map>

#include "simcore/formats/text/calendar.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/formats/workloads/logs/accounting_log.h"
#include "simcore/formats/workloads/logs/clock_changes.h"
#include "simcore/formats/workloads/logs/sacct_columns.h"
#include "simcore/formats/workloads/logs/sbatch_options.h"
#include "simcore/formats/workloads/logs/table_resources.h"
#include "simcore/formats/workloads/logs/table_survey.h"
#include "simcore/formats/workloads/logs/table_units.h"
#include "simcore/model/quantities.h"
#include "simcore/model/reservation.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

using enum Meaning;

// From Slurm before 20.11: such as "gpu:v100:2" or "PER_NODE:gpu:2,mps:1". A request counts for
// each host, unless it says otherwise.
double GpusInGres(std::string_view list, bool is_request, const LoggedSize& size) {
  constexpr const char* kPluginOfGpus = "7696487";  // which some versions write for "gpu"
  double gpus = 0;
  double times = is_request ? std::max(1.0, size.hosts) : 1;
  for (const auto item : absl::StrSplit(absl::AsciiStrToLower(std::string(list)), ',')) {
    const std::vector<std::string> words = absl::StrSplit(item, absl::ByAnyChar(":/="));
    if (words.front() == "per_node") times = std::max(1.0, size.hosts);
    if (words.front() == "per_job") times = 1;
    if (words.front() == "per_task") times = std::max(1.0, size.cpus);
    if (std::ranges::count(words, "gpu") > 0 || words.front() == kPluginOfGpus)
      gpus += times * (words.size() > 1 ? ReadSacctCount(words.back()).value_or(1) : 1);
  }
  return gpus;
}

class TableReader {
 public:
  TableReader(const LogTable& table, TableHabits habits, const std::string& file,
              const WorkloadOptions& options, Findings& findings)
      : table_(table),
        habits_(std::move(habits)),
        file_(file),
        findings_(findings),
        log_(file, options.replay_cancelled, findings, options.for_slurm) {
    if (options.warm) log_.KeepNodeLists();
  }

  absl::StatusOr<Workload> Read() && {
    table_.rows().ForEach([this](uint64_t line, Cells cells) {
      line_ = line;
      JobAccount record{.line = line};
      const SkipReason reason = cells.empty() ? kMisfitRow : ReadRow(cells, record);
      if (!reason) {
        status_.Update(log_.Add(std::move(record)));
      } else {
        log_.Skip(reason, line);
      }
      return status_.ok();
    });
    RETURN_IF_ERROR(status_);
    Warn();
    absl::StatusOr<Workload> workload = std::move(log_).Finish();
    if (first_unreadable_.empty()) return workload;
    if (!workload.ok()) return WithLine(workload.status(), first_unreadable_);
    findings_.Warn(first_unreadable_);
    return workload;
  }

 private:
  std::string_view Text(Meaning meaning) const { return table_.Text(meaning, cells_); }

  bool HasIdColumn(std::string_view name) const {
    const std::span<const Column> columns = table_[table_[kId].empty() ? kRawId : kId];
    return !columns.empty() && EqualIgnoringCase(columns.front().name, name);
  }

  void NoteUnreadable(const Column& column) {
    unreadable_ = true;
    if (!first_unreadable_.empty()) return;
    first_unreadable_ =
        fmt::format("{}:{}: cannot read {} in the column {}{}", file_, line_,
                    Quoted(cells_[column.place]), Quoted(column.name),
                    HasTwoParts(cells_[column.place]) && cells_[column.place].size() < 6
                        ? "; if it begins with hours, give such as --columns MEANING=NAME:hours"
                        : "");
  }

  template <typename Parse>
  std::optional<double> Value(Meaning meaning, Parse parse) {
    const Column* column = table_.Source(meaning, cells_);
    if (column == nullptr) return std::nullopt;
    const std::optional<double> value = parse(cells_[column->place], *column);
    if (!value) NoteUnreadable(*column);
    return value;
  }

  std::optional<double> Time(Meaning meaning) {
    return Value(meaning, [this](std::string_view text, const Column& column) {
      return habits_.cells.Time(text, column);
    });
  }

  std::optional<double> Duration(Meaning meaning) {
    return Value(meaning, [this](std::string_view text, const Column& column) {
      // Of "14-00:00:+", only the seconds are cut off.
      if (text.ends_with('+') && text.find('-') != std::string_view::npos)
        text = text.substr(0, text.rfind(':'));
      return habits_.cells.Duration(text, column);
    });
  }

  // Slurm's database has a number in place of the name of a resource.
  double Count(Meaning meaning, std::initializer_list<std::string_view> resource_names = {}) {
    for (const Column& column : table_[meaning]) {
      if (MeansNothing(cells_[column.place])) continue;
      const std::optional<double> count = habits_.cells.Count(cells_[column.place]);
      if (!count) NoteUnreadable(column);
      if (!count || *count > 0) return count.value_or(0);
    }
    for (const Meaning list : {kAllocatedTres, kRequestedTres}) {
      for (const std::string_view name : resource_names) {
        if (const double count = ReadTres(Text(list), name).value_or(0); count > 0) return count;
      }
    }
    return 0;
  }

  // sacct's default table ends a cell that is too long with a plus.
  void NoteCutCells() {
    if (table_.rows().spans().empty()) return;
    for (size_t meaning = 0; meaning < kNumMeanings; ++meaning) {
      // What is left of these tells all that we take from them.
      if (meaning == Raw(kState) || meaning == Raw(kNodeList)) continue;
      for (const Column& column : table_[static_cast<Meaning>(meaning)]) {
        if (cells_[column.place].ends_with('+')) cut_columns_.try_emplace(column.name, line_);
      }
    }
  }

  // Only a job has a user, a partition or a limit; its steps have none.
  bool IsStepWithCutId() {
    for (const Meaning meaning : {kUser, kPartition, kLimit}) {
      if (!table_[meaning].empty()) return cells_[table_[meaning].front().place].empty();
    }
    status_.Update(
        BadInput("{}:{}: the job id is cut off, so a job cannot be told from its steps; export "
                 "with sacct -P",
                 file_, line_));
    return true;
  }

  bool IsStep(std::string_view id) {
    const size_t dot = id.find('.');
    if (dot == std::string_view::npos) {
      if (!is_from_sacct_) ids_.emplace(id);
      return id.ends_with('+') && IsStepWithCutId();
    }
    // Elsewhere a dot may part a job from its server, or an array from its task.
    return is_from_sacct_ ? habits_.dots_mark_steps || id.ends_with('+')
                          : ids_.contains(std::string(id.substr(0, dot)));
  }

  SkipReason ReadId(JobAccount& record) {
    record.raw_id = Text(kRawId);
    std::string_view id = Text(kId);
    if (id.empty() || (id.ends_with('+') && !record.raw_id.empty())) id = record.raw_id;
    // Other scripts have digits of their own.
    const auto may_be_digit = [](char sign) {
      return absl::ascii_isdigit(sign) || !absl::ascii_isascii(sign);
    };
    if (habits_.ids_have_digits && !id.empty() && std::ranges::none_of(id, may_be_digit))
      return {"no job id"};
    const std::string ungrouped = habits_.cells.Ungrouped(id);
    id = ungrouped;
    if (IsStep(id)) return {"a step of a job"};
    if (id.ends_with(".0")) id.remove_suffix(2);  // from a column of floating-point numbers
    record.id = FieldText(id);
    record.id_is_whole = !id.ends_with('+');
    return {};
  }

  LoggedState State() {
    const std::string_view code = Text(kExitCode);
    for (const Column& column : table_[kState]) {
      const std::string_view word = cells_[column.place];
      // In PBS, F stands for finished.
      if (word == "F" && !code.empty()) break;
      if (const auto state = is_from_slurmdbd_ ? ReadSlurmdbdState(word) : ReadState(word))
        return *state;
    }
    if (!code.empty())
      return {.ending = code.find_first_of("123456789") == std::string_view::npos
                            ? Ending::kSuccess
                            : Ending::kFailure};
    if (!Text(kState).empty() && unknown_states_++ == 0)
      first_unknown_state_ = fmt::format("{} on line {}", Quoted(Text(kState)), line_);
    return {};
  }

  // Slurm gives a job that was cancelled in the queue that time as its start and its end.
  bool NeverStarted(const JobAccount& record) const {
    // As a number, "never" is 0.
    if (!table_[kStart].empty() && (!record.start || (*record.start == 0 && record.submit > 0)))
      return true;
    if (record.node_list.size() > 4 && EqualIgnoringCase(record.node_list.substr(0, 5), "None "))
      return true;
    const bool took_no_time = record.run_time ? record.run_time == 0 : record.start == record.end;
    return record.state.ending == Ending::kCancellation && took_no_time &&
           record.node_list.empty() && Text(kAllocatedTres).empty();
  }

  // Among Unix times, "never" is written as 0 or as the highest number, and then in a local zone.
  static void DropPlaceholders(JobAccount& record) {
    if (record.end == 0 && record.start > 0) record.end.reset();
    if (std::max({record.submit, record.start, record.end}) < kEarliestUnixTime) return;
    for (std::optional<double>* time :
         {&record.submit, &record.eligible, &record.start, &record.end}) {
      if (*time && (**time < kSecondsInADay || std::abs(**time - UINT32_MAX) < kSecondsInADay))
        time->reset();
    }
  }

  // Exports that were joined repeat their header, which must be the same each time.
  bool IsHeader() {
    const auto is_name = [](std::string_view cell) {
      return !cell.empty() && !absl::ascii_isdigit(cell.front()) && LookUpColumn(cell);
    };
    if (!std::ranges::any_of(kPointsInTime, [&](Meaning time) { return is_name(Text(time)); }))
      return false;
    const Header& header = table_.rows().header();
    if (!header.line.empty() && !std::ranges::equal(cells_, header.names, EqualIgnoringCase)) {
      status_.Update(
          BadInput("{}:{}: this header differs from the first; expected the same columns in all "
                   "exports that are joined",
                   file_, line_));
    }
    return true;
  }

  std::optional<double> Limit() {
    if (const std::optional<double> limit = Duration(kLimit))
      return *limit <= limits::kSeconds ? *limit : kNever;
    // Such as UNLIMITED and Partition_Limit.
    const auto has_word = [this](const Column& column) {
      return !cells_[column.place].empty() && cells_[column.place] != "-1";
    };
    return std::ranges::any_of(table_[kLimit], has_word) ? std::optional(kNever) : std::nullopt;
  }

  // Returns why the row is no job, or nothing.
  SkipReason ReadRow(Cells cells, JobAccount& record) {
    cells_ = cells;
    if (IsHeader()) return {"a repeated header"};
    if (const SkipReason reason = ReadId(record)) return reason;
    NoteCutCells();
    unreadable_ = false;
    record.submit = Time(kSubmit);
    record.eligible = Time(kEligible);
    record.start = Time(kStart);
    record.end = Time(kEnd);
    if (unreadable_) return kUnreadableTime;
    DropPlaceholders(record);
    record.wait = Duration(kWait);
    record.run_time = Duration(kRunTime);
    record.limit = Limit();
    record.state = State();
    record.node_list = Text(kNodeList);
    if (NeverStarted(record)) {
      if (!log_.keeps_cancelled() || unreadable_) return kNotStarted;
      record.state.stage = Stage::kNeverStarted;
      record.was_never_eligible = !table_[kEligible].empty() && !record.eligible;
    }
    if (unreadable_) return kUnreadableDuration;
    if (habits_.cells.was_local_date() && record.state.stage != Stage::kNeverStarted)
      clock_changes_.Mend(record);

    LoggedSize& size = record.size;
    size = {Count(kCpus, {"cpu", "1"}), Count(kHosts, {"node", "4"}), Count(kGpus, {"gres/gpu"})};
    if (is_from_slurmdbd_) size.cpus = ReadTres(Text(kAllocatedTres), "1").value_or(size.cpus);
    if (size.cpus == 0) size.cpus = size.hosts * Count(kCpusPerHost);
    if (size.gpus == 0) size.gpus = std::max(1.0, size.hosts) * Count(kGpusPerHost);
    if (size.gpus == 0) size.gpus = GpusInGres(Text(kAllocatedGres), false, size);
    if (size.gpus == 0) size.gpus = GpusInGres(Text(kRequestedGres), true, size);
    if (unreadable_) return kUnreadableSize;

    record.cluster = Text(kCluster);
    record.user = FieldText(Text(kUser));
    record.account = FieldText(Text(kAccount));
    record.partition = FieldText(Text(kPartition));
    record.qos = FieldText(Text(kQos));
    record.constraint = FieldText(Text(kConstraint));
    if (const std::string_view name = Text(kReservation); !name.empty() && name != "(null)")
      record.attributes.emplace_back(kReservationAttribute, FieldText(name));
    record.priority = habits_.cells.Number(Text(kPriority)).value_or(0);
    record.dependency = Text(kDependency);
    if (record.dependency == "(null)") record.dependency.clear();
    ReadTableResources(table_, habits_.cells, is_from_slurmdbd_, cells_, record);
    const bool has_tres = !Text(kAllocatedTres).empty() || !Text(kRequestedTres).empty();
    CompleteFromSubmitLine(Text(kSubmitLine), has_tres, record);
    return {};
  }

  void Warn() {
    for (const auto& [name, line] : cut_columns_) {
      findings_.Warn(fmt::format(
          "{}:{}: sacct has cut off cells of {}, and what they lack is lost; export with sacct -P",
          file_, line, Quoted(name)));
    }
    if (unknown_states_ > 0) {
      findings_.Warn(
          fmt::format("{}: {} jobs count as completed, since their state is not known, such as {}",
                      file_, unknown_states_, first_unknown_state_));
    }
    clock_changes_.Warn(file_, findings_);
  }

  const LogTable& table_;
  TableHabits habits_;
  const std::string& file_;
  Findings& findings_;
  AccountingLog log_;
  ClockChanges clock_changes_;
  const bool is_from_sacct_ = HasIdColumn("JobID") || HasIdColumn("JobIDRaw");
  const bool is_from_slurmdbd_ = HasIdColumn("id_job");
  absl::Status status_;
  Cells cells_;
  uint64_t line_ = 0;
  bool unreadable_ = false;  // in this row
  std::string first_unreadable_;
  absl::flat_hash_set<std::string> ids_;         // so far, unless the table is sacct's
  std::map<std::string, uint64_t> cut_columns_;  // with the first line of each
  uint64_t unknown_states_ = 0;
  std::string first_unknown_state_;
};

}  // namespace

absl::StatusOr<Workload> ReadJobTable(const InputFile& file, const WorkloadOptions& options,
                                      Findings& findings) {
  absl::StatusOr<LogTable> table = LogTable::Find(file, options.columns, findings);
  RETURN_IF_ERROR(WithContext(file.name, table.status()));
  absl::StatusOr<TableHabits> habits = SurveySpelling(*table);
  RETURN_IF_ERROR(WithContext(file.name, habits.status()));
  RETURN_IF_ERROR(WithContext(file.name, SettleUnits(habits->cells, *table, file.name, findings)));
  table->Explain(findings);
  return TableReader(*table, *std::move(habits), file.name, options, findings).Read();
}

}  // namespace batchloop
