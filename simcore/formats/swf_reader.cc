#include "simcore/formats/swf_reader.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>

#include "simcore/formats/log_rules.h"
#include "simcore/formats/spelling.h"
#include "simcore/model/huge_pages.h"
#include "simcore/model/limits.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

// Numbered from 1, as the format's definition does.
enum Field : size_t {
  kJobNumber = 1,
  kSubmitTime = 2,
  kWaitTime = 3,
  kRunTime = 4,
  kProcessors = 5,
  kRequestedProcessors = 8,
  kRequestedTime = 9,
  kUser = 12,
  kGroup = 13,
  kPartition = 16,
};
constexpr size_t kStandardFields = 18;
constexpr size_t kFewestFields = kRequestedTime;
constexpr char kBlanks = ' ';  // as a separator: any run of spaces and tabs

bool IsBlank(char c) { return c == ' ' || c == '\t'; }

// Also takes off the quotes that a spreadsheet adds.
std::string_view Trim(std::string_view text) {
  const auto is_padding = [](char c) { return IsBlank(c) || c == '"'; };
  while (!text.empty() && is_padding(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_padding(text.back())) text.remove_suffix(1);
  return text;
}

std::optional<double> ToNumber(std::string_view text) {
  const char* end = text.end();
  int64_t whole = 0;
  if (const auto [stop, error] = std::from_chars(text.begin(), end, whole);
      stop == end && error == std::errc()) {
    return static_cast<double>(whole);
  }
  double number = 0;
  const auto [stop, error] = std::from_chars(text.begin(), end, number);
  if (stop != end || error != std::errc() || !std::isfinite(number)) return std::nullopt;
  return number;
}

struct Row {
  std::array<std::string_view, kStandardFields> fields;
  size_t count = 0;

  void Add(std::string_view field) {
    if (count < fields.size()) fields[count] = field;
    ++count;
  }
  size_t Numbers() const {
    return std::count_if(fields.begin(), fields.end(),
                         [](std::string_view field) { return ToNumber(field).has_value(); });
  }
};

Row Split(std::string_view line, char separator) {
  Row row;
  const char* at = line.data();
  const char* const end = at + line.size();
  if (separator == kBlanks) {
    while (at < end && *at != ';' && *at != '#') {
      const char* start = at;
      while (at < end && !IsBlank(*at)) ++at;
      row.Add(Trim({start, at}));
      while (at < end && IsBlank(*at)) ++at;
    }
    return row;
  }
  for (bool more = true; more; ++at) {
    const char* start = at;
    for (bool quoted = false; at < end && (quoted || *at != separator); ++at) quoted ^= *at == '"';
    row.Add(Trim({start, at}));
    more = at < end;
  }
  return row;
}

class Reader {
 public:
  Reader(const InputFile& file, bool kill_at_request, Findings& findings)
      : kill_at_request_(kill_at_request),
        findings_(findings),
        workload_{.file = file.name, .counts_cpus = true} {}

  absl::StatusOr<Workload> Read(std::string_view text) && {
    const char line_end = text.find('\n') != std::string_view::npos ? '\n' : '\r';
    ReserveTable(workload_.jobs,
                 std::min<size_t>(std::count(text.begin(), text.end(), line_end) + 1,
                                  text.size() / (2 * kFewestFields)));
    while (!text.empty()) {
      std::string_view line = text.substr(0, text.find(line_end));
      text.remove_prefix(std::min(text.size(), line.size() + 1));
      ++line_;
      while (line.ends_with('\r')) line.remove_suffix(1);
      const absl::Status status = ReadLine(line);
      if (!status.ok()) return Within(fmt::format("{}:{}", workload_.file, line_), status);
    }
    if (separator_ == 0) {
      return BadInput(
          "{}: found no jobs; expected an SWF log, with {} numbers in a row, or an ElastiSim job "
          "list",
          workload_.file, kStandardFields);
    }
    workload_.machine_size = max_processors_ > 0 ? max_processors_ : max_nodes_;
    workload_.has_one_cpu_per_node = max_nodes_ > 0 && max_nodes_ == workload_.machine_size;
    SortBySubmission(workload_.jobs);
    return std::move(workload_);
  }

 private:
  absl::Status ReadLine(std::string_view line) {
    while (!line.empty() && IsBlank(line.front())) line.remove_prefix(1);
    if (line.find_first_not_of(" \t,;|\"\x1a") == std::string_view::npos) return absl::OkStatus();
    if (const std::string_view bare = Trim(line); bare.front() == ';' || bare.front() == '#') {
      ReadComment(bare.substr(1));
      return absl::OkStatus();
    }
    if (separator_ == 0 && !FindSeparator(line)) return SkipTitle(line);
    const Row row = Split(line, separator_);
    if (row.count < expected_fields_) {
      return BadInput("expected {} fields, found {} in {}", expected_fields_, row.count,
                      Quoted(line));
    }
    return ReadJob(row);
  }

  void ReadComment(std::string_view comment) {
    const size_t colon = comment.find(':');
    if (colon == std::string_view::npos) return;
    const std::string_view key = Trim(comment.substr(0, colon));
    const bool processors = EqualIgnoringCase(key, "MaxProcs");
    if (!processors && !EqualIgnoringCase(key, "MaxNodes")) return;
    const std::string_view value = Trim(comment.substr(colon + 1));
    const size_t end = std::min(value.size(), value.find_first_of(" \t,;|\"("));
    // "1,024" is not 1.
    const bool grouped = end + 1 < value.size() && value[end] == ',' && value[end + 1] >= '0' &&
                         value[end + 1] <= '9';
    const double size = ToNumber(value.substr(0, end)).value_or(0);
    if (!grouped && size >= 1 && size <= limits::kNodes && size == std::floor(size)) {
      (processors ? max_processors_ : max_nodes_) = static_cast<uint32_t>(size);
    } else if (size != -1 && findings_.WantsWarning(key)) {
      findings_.Warn(fmt::format("{}:{}: {} is ignored: expected a whole number from 1 to {}",
                                 workload_.file, line_, key, limits::kNodes));
    }
  }

  // The first row of data decides.
  bool FindSeparator(std::string_view line) {
    for (const char separator : {kBlanks, ';', ',', '|'}) {
      const Row row = Split(line, separator);
      if (row.count < kFewestFields || row.Numbers() < kFewestFields / 2) continue;
      separator_ = separator;
      expected_fields_ = std::min(row.count, kStandardFields);
      // A cell that a spreadsheet left empty keeps its place between tabs.
      if (separator == kBlanks && line.find(' ') == std::string_view::npos &&
          Split(line, '\t').count == kStandardFields) {
        separator_ = '\t';
        expected_fields_ = kStandardFields;
      }
      return true;
    }
    return false;
  }

  absl::Status SkipTitle(std::string_view line) {
    const Row row = Split(line, kBlanks);
    if (row.count > 2 && row.Numbers() == row.count) {
      return BadInput("expected {} fields, found {} in {}", kStandardFields, row.count,
                      Quoted(line));
    }
    if (findings_.WantsWarning("title")) {
      findings_.Warn(fmt::format("{}:{}: text above the first job is ignored: {}", workload_.file,
                                 line_, Quoted(line)));
    }
    return absl::OkStatus();
  }

  absl::Status ReadJob(const Row& row) {
    absl::Status status;
    const auto number = [&](Field field, const char* name, double most) {
      const std::string_view text = row.fields[field - 1];
      const std::optional<double> value = text.empty() ? -1 : ToNumber(text);
      if (value && *value <= most) return *value;
      const bool comma = text.find(',') != std::string_view::npos;
      status.Update(BadInput("field {} ({}): expected a number up to {:g}{}, found {}",
                             static_cast<size_t>(field), name, most,
                             comma ? ", with a decimal point and no thousands separator" : "",
                             Quoted(text)));
      return 0.0;
    };
    const double submit_time = number(kSubmitTime, "submit time", limits::kSeconds);
    const double run_time = number(kRunTime, "run time", limits::kSeconds);
    const double request = number(kRequestedTime, "requested time", limits::kSeconds);
    double size = number(kProcessors, "processors", UINT32_MAX);
    if (size <= 0) size = number(kRequestedProcessors, "requested processors", UINT32_MAX);
    RETURN_IF_ERROR(status);
    if (size > 0 && size != std::floor(size)) {
      return BadInput("expected a whole number of processors, found {}", size);
    }
    if (size <= 0) return Skip("no size");
    if (run_time < 0) return Skip("negative run time");
    if (submit_time < 0) return Skip("negative submit time");

    if (workload_.jobs.size() == findings_.limits().jobs) {
      return PastLimit("the log is", "{} jobs (--max-jobs)", findings_.limits().jobs);
    }
    Job& job = workload_.jobs.emplace_back(
        LoggedJob(submit_time, run_time, request, static_cast<uint32_t>(size), kill_at_request_));
    job.request.id = row.fields[kJobNumber - 1];
    job.recorded_wait = ToNumber(row.fields[kWaitTime - 1]).value_or(-1);
    for (const auto& [field, text] : {std::pair{kUser, &job.request.user},
                                      {kGroup, &job.request.account},
                                      {kPartition, &job.request.partition}}) {
      if (!row.fields[field - 1].starts_with('-')) *text = row.fields[field - 1];
    }
    return absl::OkStatus();
  }

  absl::Status Skip(std::string_view reason) {
    CountSkippedRow(reason, line_, workload_);
    return absl::OkStatus();
  }

  bool kill_at_request_;
  Findings& findings_;
  Workload workload_;
  uint64_t line_ = 0;
  char separator_ = 0;
  size_t expected_fields_ = kStandardFields;
  uint32_t max_processors_ = 0;
  uint32_t max_nodes_ = 0;
};

}  // namespace

absl::StatusOr<Workload> ReadSwf(const InputFile& file, bool kill_at_request, Findings& findings) {
  return Reader(file, kill_at_request, findings).Read(file.content);
}

}  // namespace batchloop
