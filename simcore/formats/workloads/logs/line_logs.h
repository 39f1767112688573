#pragma once

#include <absl/status/statusor.h>

#include <string_view>

#include "simcore/formats/workloads/logs/accounting_log.h"

namespace batchloop {

// An accounting file in which each line is a record that stands by itself.
struct LineFormat {
  const char* name;
  // What `workload inspect` says that we take from it.
  const char* fields_read;
  // Whether the line is a record of this format, of any type.
  bool (*has_record)(std::string_view line);
  // For such a line. Returns why it is no job, or nothing.
  SkipReason (*read)(std::string_view line, JobAccount& record);
};

extern const LineFormat kPbsFormat;
extern const LineFormat kLsfFormat;
extern const LineFormat kGridEngineFormat;

// The value in the first "name=value" that follows one of the `separators`, up to the next. It is
// empty if there is none.
std::string_view SettingIn(std::string_view text, std::string_view name,
                           std::string_view separators);

// The format of which the text has a record among its first lines, or null.
const LineFormat* FindLineFormat(std::string_view text);

absl::StatusOr<Workload> ReadLineLog(const LineFormat& format, const InputFile& file,
                                     bool keeps_cancelled, Findings& findings);

}  // namespace batchloop
