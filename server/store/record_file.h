#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

namespace batchloop {

// A line that names a kind and a format version, then records, each with its length and checksums.
// It only grows at its end. Not thread-safe.
class RecordFile {
 public:
  using Pointer = std::unique_ptr<RecordFile>;
  enum class Access : uint8_t { kRead, kWrite };

  // In place of any file of that name.
  static absl::StatusOr<Pointer> Create(const std::filesystem::path& path, std::string_view kind);
  // One without a name, that goes when it is closed.
  static absl::StatusOr<Pointer> CreateTemporary(std::string_view kind);
  static absl::StatusOr<Pointer> Open(const std::filesystem::path& path, std::string_view kind,
                                      Access access);

  RecordFile(int descriptor, std::string name) : descriptor_(descriptor), name_(std::move(name)) {}
  RecordFile(const RecordFile&) = delete;
  RecordFile& operator=(const RecordFile&) = delete;
  ~RecordFile();

  // Offsets: of the first record, and after the last byte.
  uint64_t begin() const { return begin_; }
  uint64_t end() const { return end_; }

  // Reads the record at `offset` and moves that on. Returns false at the end, or at a torn record:
  // a bad one that no good one follows. Any other damage is DATA_LOSS.
  absl::StatusOr<bool> Read(uint64_t& offset, std::string& record) const;

  // If these fail, the file is as it was.
  absl::Status Append(std::string_view record);
  absl::Status AppendAllOf(const RecordFile& other);

  absl::Status Truncate(uint64_t offset);
  // Waits until the disk has it.
  absl::Status Sync() const;
  // Gives the file one more name. Fails if it has none left.
  bool LinkAs(const std::filesystem::path& path) const;

 private:
  static absl::StatusOr<Pointer> Begin(Pointer file, std::string_view kind);
  absl::Status ReadBytes(uint64_t offset, uint64_t count, std::string& bytes) const;
  absl::Status WriteBytes(std::string_view bytes, uint64_t fall_back_to);
  absl::StatusOr<bool> TornOrDamaged(uint64_t offset, uint64_t search_from) const;

  int descriptor_;
  std::string name_;
  uint64_t begin_ = 0;
  uint64_t end_ = 0;
};

// Renames, and waits until the disk has the new name.
absl::Status RenameDurably(const std::filesystem::path& from, const std::filesystem::path& to);

}  // namespace batchloop
