#include "server/store/record_file.h"

#include "tests/support/files.h"
#include "tests/support/matchers.h"

namespace batchloop {
namespace {

class Records : public ::testing::Test {
 protected:
  Records() {
    const auto file = Must(RecordFile::Create(folder_ / "whole", "journal"));
    for (const char* record : {"first", "", "the last one"}) Must(file->Append(record));
    whole_ = ReadWholeFile(folder_ / "whole");
  }

  absl::StatusOr<std::vector<std::string>> ReadAll(const std::string& bytes) const {
    const auto file =
        RecordFile::Open(folder_.Write("copy", bytes), "journal", RecordFile::Access::kRead);
    if (!file.ok()) return file.status();
    std::vector<std::string> records;
    std::string record;
    for (uint64_t offset = (*file)->begin();; records.push_back(record)) {
      const absl::StatusOr<bool> found = (*file)->Read(offset, record);
      if (!found.ok()) return found.status();
      if (!*found) return records;
    }
  }

  static constexpr size_t kLastBytes = 24;
  TempDir folder_;
  std::string whole_;
};

TEST_F(Records, ALastRecordThatIsTornAnywhereIsDropped) {
  EXPECT_THAT(Must(ReadAll(whole_)), ElementsAre("first", "", "the last one"));
  for (size_t lost = 1; lost <= kLastBytes; ++lost) {
    const std::string kept = whole_.substr(0, whole_.size() - lost);
    for (const std::string& tail :
         {std::string(), std::string(4096, '\0'), std::string(lost, '?')}) {
      EXPECT_THAT(Must(ReadAll(kept + tail)), ElementsAre("first", "")) << lost;
    }
  }
}

TEST_F(Records, DamageAnywhereElseIsReported) {
  for (size_t at = whole_.find('\n') + 1; at < whole_.size() - kLastBytes; ++at) {
    std::string damaged = whole_;
    damaged[at] ^= 0x40;
    EXPECT_FAILS(ReadAll(damaged), kDataLoss, "damaged") << at;
  }
}

TEST_F(Records, AnotherKindOrALaterFormatIsRefused) {
  EXPECT_FAILS(ReadAll("batchloop results 1\n"), kDataLoss, "expected a batchloop journal");
  EXPECT_FAILS(ReadAll(""), kDataLoss, "expected a batchloop journal");
  EXPECT_FAILS(ReadAll("batchloop journal 3\n"), kFailedPrecondition, "format 3");
}

}  // namespace
}  // namespace batchloop
