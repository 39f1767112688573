#include "simcore/formats/text/job_complaints.h"

#include <fmt/format.h>

#include "simcore/formats/text/spelling.h"

namespace batchloop {

void JobComplaints::Add(const JobRequest& request, const std::string& fate) {
  Complaint& complaint = complaints_[fate];
  if (complaint.jobs++ == 0) complaint.first_id = request.id;
}

std::vector<std::string> JobComplaints::Take() {
  std::vector<std::string> lines;
  lines.reserve(complaints_.size());
  for (const auto& [fate, complaint] : complaints_) {
    lines.push_back(complaint.jobs == 1
                        ? fmt::format("job {} {}", Quoted(complaint.first_id), fate)
                        : fmt::format("{} jobs {} (the first is {})", complaint.jobs, fate,
                                      Quoted(complaint.first_id)));
  }
  complaints_.clear();
  return lines;
}

}  // namespace batchloop
