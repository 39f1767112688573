#include "simcore/formats/text/delimited_text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <algorithm>

namespace batchloop {

namespace {

std::string_view Trimmed(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t");
  return first == std::string_view::npos
             ? text.substr(0, 0)
             : text.substr(first, text.find_last_not_of(" \t") + 1 - first);
}

size_t FindSeparator(std::string_view line, char separator, size_t from) {
  return std::min(line.size(), separator == kAnyBlanks ? line.find_first_of(" \t", from)
                                                       : line.find(separator, from));
}

// Of the quoted field that `line` starts with; 0 if it starts with none.
size_t ClosingQuote(std::string_view line, char separator) {
  if (!line.starts_with('"')) return 0;
  size_t quote = line.find('"', 1);
  while (quote != std::string_view::npos && line.substr(quote).starts_with("\"\""))
    quote = line.find('"', quote + 2);
  if (quote == std::string_view::npos) return 0;
  return Trimmed(line.substr(quote + 1, FindSeparator(line, separator, quote) - quote - 1)).empty()
             ? quote
             : 0;
}

}  // namespace

std::optional<std::string_view> Lines::Next() {
  while (!rest_.empty()) {
    const size_t end =
        std::find_if(rest_.begin(), rest_.end(), [](char c) { return c == '\n' || c == '\r'; }) -
        rest_.begin();
    const std::string_view line = rest_.substr(0, end);
    rest_.remove_prefix(
        std::min(rest_.size(), end + (rest_.substr(end).starts_with("\r\n") ? 2 : 1)));
    ++number_;
    // A spreadsheet saves an empty row as its separators.
    if (line.find_first_not_of(" \t,;|\"") != std::string_view::npos) return line;
  }
  return std::nullopt;
}

void SplitFields(std::string_view line, char separator, std::vector<std::string_view>& fields) {
  fields.clear();
  if (separator == kAnyBlanks) line = Trimmed(line);
  while (true) {
    while (line.starts_with(' ') || (separator == kAnyBlanks && line.starts_with('\t')))
      line.remove_prefix(1);
    const size_t quote = ClosingQuote(line, separator);
    const size_t end = FindSeparator(line, separator, quote);
    fields.push_back(quote > 0 ? line.substr(1, quote - 1) : Trimmed(line.substr(0, end)));
    if (end == line.size()) return;
    line.remove_prefix(end + 1);
  }
}

std::string FieldText(std::string_view field) {
  std::string text(field);
  if (text.find('"') != std::string::npos) absl::StrReplaceAll({{"\"\"", "\""}}, &text);
  return text;
}

std::optional<size_t> Header::Find(std::string_view name) const {
  const auto found = std::find(names.begin(), names.end(), name);
  return found != names.end() ? std::optional<size_t>(found - names.begin()) : std::nullopt;
}

std::optional<Header> FindHeader(Lines& lines, absl::FunctionRef<bool(const Header&)> suits) {
  std::vector<std::string_view> fields;
  for (int tried = 0; tried < kMaxTitleLines; ++tried) {
    const std::optional<std::string_view> line = lines.Next();
    if (!line) break;
    for (const char separator : {'|', '\t', ';', ',', kAnyBlanks}) {
      SplitFields(*line, separator, fields);
      Header header{.separator = separator, .line = *line};
      for (const std::string_view field : fields)
        header.names.push_back(absl::AsciiStrToLower(std::string(field)));
      if (suits(header)) return header;
    }
  }
  return std::nullopt;
}

}  // namespace batchloop
