#include "simcore/history/rank_record.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <string>

#include "simcore/base/limits.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

constexpr size_t kBlockSteps = 4096;
constexpr ssize_t kBlockBytes = kBlockSteps * sizeof(RankStep);

}  // namespace

class RankRecord::Spool {
 public:
  Spool() {
    std::error_code error;  // mkostemp fails as well
    folder_ = std::filesystem::temp_directory_path(error);
    std::string name = folder_ + "/batchloop-ranks-XXXXXX";
    file_ = mkostemp(name.data(), O_CLOEXEC);
    if (file_ >= 0) unlink(name.c_str());
  }
  Spool(const Spool&) = delete;
  Spool& operator=(const Spool&) = delete;
  ~Spool() {
    if (file_ >= 0) close(file_);
  }

  // Returns the block's place.
  absl::StatusOr<uint64_t> Append(const std::vector<RankStep>& block) {
    if (file_ < 0) return Failure();
    errno = ENOSPC;  // a short write sets none
    if (pwrite(file_, block.data(), kBlockBytes, OffsetOf(blocks_)) != kBlockBytes)
      return Failure();
    return blocks_++;
  }

  absl::Status Read(uint64_t place, std::vector<RankStep>& block) const {
    block.resize(kBlockSteps);
    return pread(file_, block.data(), kBlockBytes, OffsetOf(place)) == kBlockBytes
               ? absl::OkStatus()
               : Failure();
  }

 private:
  static off_t OffsetOf(uint64_t place) { return static_cast<off_t>(place) * kBlockBytes; }
  absl::Status Failure() const {
    return SystemError(errno, "cannot keep the record of ranks in {}", folder_);
  }

  std::string folder_;
  int file_ = -1;
  uint64_t blocks_ = 0;
};

absl::Status RankRecord::Add(const RankStep& step) {
  if (++count_ > limits::kRankSteps)
    return PastLimit("record_ranks: the run is", "{} recorded steps", limits::kRankSteps);
  newest_.push_back(step);
  if (newest_.size() < kBlockSteps) return absl::OkStatus();
  if (diverted_) {
    RETURN_IF_ERROR(diverted_(newest_));
  } else {
    if (!spool_) spool_ = std::make_shared<Spool>();
    ASSIGN_OR_RETURN(blocks_.emplace_back(), spool_->Append(newest_));
  }
  newest_.clear();
  return absl::OkStatus();
}

absl::Status RankRecord::Read(const Reader& reader) const {
  std::vector<RankStep> block;
  for (const uint64_t place : blocks_) {
    RETURN_IF_ERROR(spool_->Read(place, block));
    RETURN_IF_ERROR(reader(block));
  }
  return newest_.empty() ? absl::OkStatus() : reader(newest_);
}

}  // namespace batchloop
