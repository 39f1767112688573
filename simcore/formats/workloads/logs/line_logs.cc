#include "simcore/formats/workloads/logs/line_logs.h"

#include "simcore/formats/text/delimited_text.h"
#include "simcore/model/status.h"

namespace batchloop {

std::string_view SettingIn(std::string_view text, std::string_view name,
                           std::string_view separators) {
  for (size_t place = text.find(name, 1); place != std::string_view::npos;
       place = text.find(name, place + 1)) {
    const std::string_view rest = text.substr(place + name.size());
    if (rest.starts_with('=') && separators.find(text[place - 1]) != std::string_view::npos)
      return rest.substr(1, rest.find_first_of(separators) - 1);
  }
  return "";
}

const LineFormat* FindLineFormat(std::string_view text) {
  constexpr int kLinesToTry = 20;
  Lines lines(text);
  for (int tried = 0; tried < kLinesToTry; ++tried) {
    const std::string_view line = lines.Next().value_or("");
    for (const LineFormat* format : {&kPbsFormat, &kLsfFormat, &kGridEngineFormat}) {
      if (format->has_record(line)) return format;
    }
  }
  return nullptr;
}

absl::StatusOr<Workload> ReadLineLog(const LineFormat& format, const InputFile& file,
                                     bool keeps_cancelled, Findings& findings) {
  findings.Explain("Fields read", format.fields_read);
  AccountingLog log(file.name, keeps_cancelled, findings);
  Lines lines(file.content);
  while (const std::optional<std::string_view> line = lines.Next()) {
    if (line->starts_with('#')) continue;
    JobAccount record{.line = lines.number()};
    const SkipReason reason = format.has_record(*line) ? format.read(*line, record) : kBrokenRecord;
    if (!reason) {
      RETURN_IF_ERROR(log.Add(std::move(record)));
    } else {
      log.Skip(reason, lines.number());
    }
  }
  return std::move(log).Finish();
}

}  // namespace batchloop
