#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "simcore/formats/snapshots/state_record.h"
#include "simcore/formats/text/calendar.h"
#include "simcore/formats/text/host_list.h"

namespace batchloop {

// Reads the values that need more than their own text. What it cannot read goes to `findings`.
class RecordValues {
 public:
  // Times are on the clock that has `calendar`.
  RecordValues(const Calendar& calendar, Findings& findings)
      : unix_start_(calendar.unix_start),
        findings_(findings),
        dates_{{calendar, false}, {calendar, true}} {}

  Findings& findings() const { return findings_; }

  std::optional<double> Time(const StateRecord& record, FieldNames names);
  std::vector<std::string> Hosts(const StateRecord& record, std::string_view list);
  // Nothing if it is no host list, as where a table has cut it short.
  std::optional<std::vector<std::string>> HostsIfAny(std::string_view list);

  bool has_local_dates() const { return has_local_dates_; }
  bool has_unix_times() const { return has_unix_times_; }

 private:
  double unix_start_;
  Findings& findings_;
  DateReader dates_[2];  // with the month first, and with the day
  HostLists hosts_;
  bool has_local_dates_ = false;
  bool has_unix_times_ = false;
};

// The words between the commas.
std::vector<std::string> ItemsOf(const std::string& list);

// The GPUs in such as "gres/gpu:2", "gres:gpu:a100=2" or "gpu:a100:4(S:0-1),mps:100".
uint32_t CountGpus(const std::string& list);

}  // namespace batchloop
