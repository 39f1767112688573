#pragma once

#include <string>
#include <vector>

#include "simcore/formats/snapshots/record_values.h"
#include "simcore/formats/snapshots/snapshot.h"

// The records of a snapshot that are not about jobs.

namespace batchloop {

// Several records may tell of one node.
void AddNodeRecord(const StateRecord& record, RecordValues& values, Snapshot& snapshot);

void AddReservationRecord(const StateRecord& record, RecordValues& values, Snapshot& snapshot);

// sshare's tree, in which an account's usage includes that of all below it.
class UsageTree {
 public:
  void Add(const StateRecord& record, Findings& findings);
  bool empty() const { return entries_.empty(); }
  // Of each user, and of each account beyond what the rows below it have.
  std::vector<PastUsage> Finish() const;

 private:
  struct Entry {
    PastUsage usage;
    std::string parent;
  };

  std::vector<Entry> entries_;
  std::vector<std::pair<double, std::string>> open_accounts_;  // with their indents
};

}  // namespace batchloop
