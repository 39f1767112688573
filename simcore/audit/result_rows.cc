#include "simcore/audit/result_rows.h"

#include <cmath>

#include "simcore/formats/delimited_text.h"
#include "simcore/formats/outage_reader.h"
#include "simcore/formats/spelling.h"
#include "simcore/formats/time_text.h"
#include "simcore/model/status.h"

namespace batchloop {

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
      const std::optional<double> value = ReadNumber(text(name));
      if (!value && !text(name).empty())
        status.Update(BadInput("{}: expected a number, found {}", name, Quoted(text(name))));
      return value.value_or(std::nan(""));
    };
    const std::optional<NodeSet> nodes = ReadNodeSet(text("allocated_resources"));
    if (!nodes)
      return BadInput("{}:{}: allocated_resources: expected ids such as \"0-3 7\"", file.name,
                      lines.number());
    rows.push_back({FieldText(text("job_id")), number("starting_time"), number("finish_time"),
                    *nodes, number("submission_time"), number("requested_time"),
                    number("requested_number_of_resources"), number("max_number_of_resources"),
                    FieldText(text("dependencies"))});
    if (!status.ok()) return Within(fmt::format("{}:{}", file.name, lines.number()), status);
  }
  return rows;
}

}  // namespace batchloop
