#pragma once

#include <cstdint>
#include <string>

#include "simcore/formats/text/json_reader.h"
#include "simcore/formats/workloads/logs/accounting_log.h"

namespace batchloop {

// Dates without a zone are a site's local time, which may jump by an hour twice a year. This mends
// the records that show such a jump, and notes those that may hide one.
class ClockChanges {
 public:
  void Mend(JobAccount& record);
  void Warn(const std::string& file, Findings& findings) const;

 private:
  uint64_t touched_ = 0;  // records
  uint64_t first_line_ = 0;
};

}  // namespace batchloop
