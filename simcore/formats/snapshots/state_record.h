#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>
#include <absl/status/status.h>

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "simcore/formats/text/json_reader.h"

// Slurm's tools tell the same things as tables, as KEY=VALUE and as JSON. These functions bring all
// three into one form, so that each kind of record is understood in one place.

namespace batchloop {

enum class RecordKind : uint8_t { kJob, kNodes, kReservation, kUsage };

using FieldNames = std::initializer_list<std::string_view>;

struct StateRecord {
  RecordKind kind = RecordKind::kJob;
  std::string place;  // for messages, such as "queue.txt:7"
  bool is_json = false;
  bool day_first = false;  // in its dates
  // By BareName(). The name of a value within JSON's objects is its whole path, as in "timelimit".
  absl::flat_hash_map<std::string, std::string> fields;

  bool Has(FieldNames names) const;
  // The first of these fields that has a value. Words such as "N/A" and "(null)" are none.
  std::string Text(FieldNames names) const;
  // Likewise. A value that cannot be read goes to `findings`.
  std::optional<double> Count(FieldNames names, Findings& findings) const;
  // As Slurm writes durations. A bare number counts `unit` seconds.
  std::optional<double> Seconds(FieldNames names, double unit, Findings& findings) const;
};

// What a file tells besides its records.
struct FileFacts {
  bool lists_reservations = false;  // even if there are none
  std::string written_at;           // the date or Unix time of a list of jobs, if it has one
};

using RecordVisitor = absl::FunctionRef<void(const StateRecord&)>;

// Each fails unless it knows the file for the output of one of the tools.
absl::StatusOr<FileFacts> ReadTextRecords(const InputFile& file, RecordVisitor visit);
absl::StatusOr<FileFacts> ReadJsonRecords(const InputFile& file, Findings& findings,
                                          RecordVisitor visit);

}  // namespace batchloop
