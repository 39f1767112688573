#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

namespace batchloop {

// Of all the files of a simulation's folder.
inline constexpr uint32_t kStoreFormat = 2;

using RecordSink = absl::FunctionRef<absl::Status(std::string_view)>;
using RecordSource = absl::FunctionRef<absl::Status(RecordSink)>;

// A line that names a kind and a format version, then records, each with its length and checksums.
// Several threads may read one that nobody changes.
class RecordFile {
 public:
  using Pointer = std::unique_ptr<RecordFile>;
  enum class Access : uint8_t { kRead, kWrite };

  // In place of any file of that name.
  static absl::StatusOr<Pointer> Create(const std::filesystem::path& path, std::string_view kind);
  // One without a name, that goes when it is closed.
  static absl::StatusOr<Pointer> CreateTemporary(std::string_view kind);
  // A file that is missing is DATA_LOSS.
  static absl::StatusOr<Pointer> Open(const std::filesystem::path& path, std::string_view kind,
                                      Access access);

  RecordFile(int descriptor, std::string name) : descriptor_(descriptor), name_(std::move(name)) {}
  RecordFile(const RecordFile&) = delete;
  RecordFile& operator=(const RecordFile&) = delete;
  ~RecordFile();

  const std::string& name() const { return name_; }
  uint32_t format() const { return format_; }
  // The same for two names of one file, and for no two files that are open.
  std::pair<uint64_t, uint64_t> identity() const;

  // Offsets: of the first record, and after the last byte.
  uint64_t begin() const { return begin_; }
  uint64_t end() const { return end_; }

  // Reads the record at `offset` and moves that on. Returns false at the end, or at a torn record:
  // a bad one that no good one follows. Any other damage is DATA_LOSS.
  absl::StatusOr<bool> Read(uint64_t& offset, std::string& record) const;
  // The same where there must be a record.
  absl::Status ReadExpected(uint64_t& offset, std::string& record) const;
  // Whether the file ends inside a record that begins at `offset`, as after a broken-off write.
  bool EndsWithin(uint64_t offset) const;

  // If these fail, the file is as it was.
  absl::Status Append(std::string_view record);
  absl::Status AppendPartOf(const RecordFile& other, uint64_t from, uint64_t to);

  // For a file of one record. It needs no new space on the disk while the record is short.
  absl::Status Overwrite(std::string_view record);

  absl::Status Truncate(uint64_t offset);
  // Waits until the disk has it.
  absl::Status Sync() const;
  // Gives the file one more name. Fails if it has none left.
  bool LinkAs(const std::filesystem::path& path) const;

 private:
  static absl::StatusOr<Pointer> Begin(Pointer file, std::string_view kind);
  absl::Status ReadBytes(uint64_t offset, uint64_t count, std::string& bytes) const;
  absl::Status WriteAt(uint64_t offset, std::string_view bytes) const;
  absl::Status WriteBytes(std::string_view bytes, uint64_t fall_back_to);
  absl::Status DamagedAt(uint64_t offset) const;
  absl::StatusOr<bool> TornOrDamaged(uint64_t offset, uint64_t search_from) const;

  int descriptor_;
  std::string name_;
  uint32_t format_ = kStoreFormat;
  uint64_t begin_ = 0;
  uint64_t end_ = 0;
};

// The bytes that a record takes in a file.
uint64_t FramedSize(uint64_t record_bytes);

// Renames, and waits until the disk has the new name.
absl::Status RenameDurably(const std::filesystem::path& from, const std::filesystem::path& to);

}  // namespace batchloop
