#include "simcore/audit/result_rows.h"

#include <absl/strings/str_replace.h>

#include <cmath>

#include "simcore/formats/text/delimited_text.h"
#include "simcore/formats/text/node_text.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/quantities.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

ResultRow::State StateNamed(std::string_view name) {
  using State = ResultRow::State;
  if (name == "COMPLETED_SUCCESSFULLY") return State::kCompleted;
  if (name == "COMPLETED_WALLTIME_REACHED" || name == "COMPLETED_KILLED") return State::kKilled;
  if (name == "REJECTED") return State::kRejected;
  return name == "COMPLETED_FAILED" ? State::kFailed : State::kUnknown;
}

}  // namespace

std::string WithoutGuard(std::string text) {
  const size_t first = text.find_first_not_of('\'');
  if (first > 0 && first != std::string::npos && text.find_first_of("=+-@\t\r") == first)
    text.erase(0, 1);
  return text;
}

absl::StatusOr<std::vector<ResultRow>> ReadResultRows(const InputFile& file) {
  Lines lines(file.content);
  const std::optional<Header> header = FindHeader(lines, [](const Header& row) {
    return row.Find("job_id") && row.Find("starting_time") && row.Find("finish_time") &&
           row.Find("allocated_resources");
  });
  if (!header)
    return BadInput(
        "{}: expected a header with job_id, starting_time, finish_time and allocated_resources",
        file.name);
  std::vector<ResultRow> rows;
  std::vector<std::string_view> fields;
  while (std::optional<std::string_view> line = lines.Next()) {
    // A quoted name may hold a line break.
    for (auto quotes = std::count(line->begin(), line->end(), '"'); quotes % 2 == 1;) {
      const std::optional<std::string_view> more = lines.Next();
      if (!more) break;
      quotes += std::count(more->begin(), more->end(), '"');
      line = std::string_view(line->begin(), more->end());
    }
    SplitFields(*line, header->separator, fields);
    if (fields.size() != header->names.size()) {
      return BadInput("{}:{}: expected {} fields, found {}", file.name, lines.number(),
                      header->names.size(), fields.size());
    }
    absl::Status status;
    const auto text = [&](std::string_view name) {
      const std::optional<size_t> place = header->Find(name);
      return place ? fields[*place] : "";
    };
    const auto number = [&](std::string_view name) {
      const std::string_view cell = text(name);
      std::optional<double> value = ReadNumber(cell);
      // A spreadsheet may have written a decimal comma.
      if (!value && !cell.empty())
        value = ReadNumber(absl::StrReplaceAll(std::string(cell), {{",", "."}}));
      if (!value && !cell.empty())
        status.Update(BadInput("{}: expected a number, found {}", name, Quoted(cell)));
      return value.value_or(std::nan(""));
    };
    const std::optional<NodeSet> nodes = ReadNodeSet(text("allocated_resources"));
    if (!nodes)
      return BadInput("{}:{}: allocated_resources: expected ids such as \"0-3 7\"", file.name,
                      lines.number());
    rows.push_back({.id = WithoutGuard(FieldText(text("job_id"))),
                    .start = number("starting_time"),
                    .finish = number("finish_time"),
                    .nodes = *nodes,
                    .submission = number("submission_time"),
                    .walltime = number("requested_time"),
                    .least_nodes = number("requested_number_of_resources"),
                    .max_nodes = number("max_number_of_resources"),
                    .dependencies = WithoutGuard(FieldText(text("dependencies"))),
                    .state = StateNamed(text("final_state")),
                    .size = number("number_of_resources"),
                    .reconfigurations = number("reconfigurations"),
                    .requeues = number("requeues"),
                    .wait = number("waiting_time"),
                    .turnaround = number("turnaround_time"),
                    .bounded_slowdown = number("bounded_slowdown"),
                    .recorded_wait = number("recorded_waiting_time"),
                    .communication_time = number("communication_time"),
                    .communication_slowdown = number("communication_slowdown")});
    if (!status.ok()) return WithContext(fmt::format("{}:{}", file.name, lines.number()), status);
  }
  return rows;
}

}  // namespace batchloop
