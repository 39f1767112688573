#include "simcore/formats/workloads/logs/swf_lines.h"

#include <algorithm>

#include "simcore/formats/text/spelling.h"
#include "simcore/model/quantities.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

constexpr char kBlanks = ' ';  // as a separator: any run of spaces and tabs

bool IsBlank(char c) { return c == ' ' || c == '\t'; }

// Also takes off the quotes that a spreadsheet adds.
std::string_view Trim(std::string_view text) {
  const auto is_padding = [](char c) { return IsBlank(c) || c == '"'; };
  while (!text.empty() && is_padding(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_padding(text.back())) text.remove_suffix(1);
  return text;
}

SwfRow Split(std::string_view line, char separator) {
  SwfRow row;
  const char* at = line.data();
  const char* const end = at + line.size();
  if (separator == kBlanks) {
    const bool has_quotes = line.find('"') != std::string_view::npos;
    while (at < end && *at != ';' && *at != '#') {
      const char* start = at;
      while (at < end && !IsBlank(*at)) ++at;
      row.Add(has_quotes ? Trim({start, at}) : std::string_view(start, at));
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

size_t NumbersIn(const SwfRow& row) {
  return std::ranges::count_if(
      row.fields, [](std::string_view field) { return ReadNumber(field).has_value(); });
}

}  // namespace

std::optional<std::string_view> SwfValueOf(std::string_view comment, std::string_view key) {
  const size_t colon = comment.find(':');
  if (colon == std::string_view::npos || !EqualIgnoringCase(Trim(comment.substr(0, colon)), key))
    return std::nullopt;
  return Trim(comment.substr(colon + 1));
}

std::optional<double> SwfNumberIn(std::string_view value) {
  const size_t end = std::min(value.size(), value.find_first_of(" \t,;|\"("));
  // "1,024" is not 1.
  if (end + 1 < value.size() && value[end] == ',' && value[end + 1] >= '0' && value[end + 1] <= '9')
    return std::nullopt;
  return ReadNumber(value.substr(0, end));
}

SwfLines::SwfLines(std::string_view text)
    : rest_(text), line_end_(text.find('\n') != std::string_view::npos ? '\n' : '\r') {}

SwfLines::Kind SwfLines::Next() {
  while (!rest_.empty()) {
    text_ = rest_.substr(0, rest_.find(line_end_));
    rest_.remove_prefix(std::min(rest_.size(), text_.size() + 1));
    ++number_;
    while (text_.ends_with('\r')) text_.remove_suffix(1);
    while (!text_.empty() && IsBlank(text_.front())) text_.remove_prefix(1);
    if (text_.find_first_not_of(" \t,;|\"\x1a") == std::string_view::npos) continue;
    if (const std::string_view bare = Trim(text_); bare.front() == ';' || bare.front() == '#') {
      text_ = bare.substr(1);
      return Kind::kComment;
    }
    if (separator_ == 0 && !FindSeparator()) {
      row_ = Split(text_, kBlanks);
      return row_.count > 2 && NumbersIn(row_) == row_.count ? Kind::kRow : Kind::kTitle;
    }
    row_ = Split(text_, separator_);
    return Kind::kRow;
  }
  return Kind::kEnd;
}

// The first row of data decides.
bool SwfLines::FindSeparator() {
  for (const char separator : {kBlanks, ';', ',', '|'}) {
    const SwfRow row = Split(text_, separator);
    if (row.count < kFewestSwfFields || NumbersIn(row) < kFewestSwfFields / 2) continue;
    separator_ = separator;
    expected_fields_ = std::min(row.count, kSwfFields);
    // A cell that a spreadsheet left empty keeps its place between tabs.
    if (separator == kBlanks && text_.find(' ') == std::string_view::npos &&
        Split(text_, '\t').count == kSwfFields) {
      separator_ = '\t';
      expected_fields_ = kSwfFields;
    }
    return true;
  }
  return false;
}

absl::Status SwfLines::ExpectWholeRow() const {
  if (row_.count >= expected_fields_) return absl::OkStatus();
  return BadInput("expected {} fields, found {} in {}", expected_fields_, row_.count,
                  Quoted(text_));
}

}  // namespace batchloop
