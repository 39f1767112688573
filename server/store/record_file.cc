#include "server/store/record_file.h"

#include <absl/strings/numbers.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <optional>

#include "simcore/model/status.h"

namespace batchloop {

namespace {

constexpr uint64_t kLongestFirstLine = 64;
constexpr uint64_t kCopyBytes = uint64_t{1} << 20;

// It comes before each record. The second checksum keeps a damaged length from passing for a record
// that was cut short.
struct Frame {
  uint32_t length = 0;
  uint32_t record_checksum = 0;
  uint32_t frame_checksum = 0;  // of the two fields above
};
static_assert(sizeof(Frame) == 12 && std::endian::native == std::endian::little);

uint32_t Checksum(const void* bytes, size_t count) {
  return crc32_z(0, static_cast<const Bytef*>(bytes), count);
}
uint32_t Checksum(std::string_view bytes) { return Checksum(bytes.data(), bytes.size()); }
uint32_t Checksum(const Frame& frame) { return Checksum(&frame, offsetof(Frame, frame_checksum)); }

std::optional<Frame> FrameAt(std::string_view bytes) {
  Frame frame;
  if (bytes.size() < sizeof(frame)) return std::nullopt;
  std::memcpy(&frame, bytes.data(), sizeof(frame));
  return Checksum(frame) == frame.frame_checksum ? std::optional(frame) : std::nullopt;
}

std::string Framed(std::string_view record) {
  Frame frame{static_cast<uint32_t>(record.size()), Checksum(record)};
  frame.frame_checksum = Checksum(frame);
  std::string bytes(sizeof(frame), '\0');
  std::memcpy(bytes.data(), &frame, sizeof(frame));
  return std::move(bytes.append(record));
}

std::string Title(std::string_view kind) { return fmt::format("batchloop {} ", kind); }

}  // namespace

absl::StatusOr<RecordFile::Pointer> RecordFile::Create(const std::filesystem::path& path,
                                                       std::string_view kind) {
  const int descriptor = open(path.c_str(), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  if (descriptor < 0) return SystemError(errno, "cannot create {}", path.string());
  return Begin(std::make_unique<RecordFile>(descriptor, fmt::format("the {}", kind)), kind);
}

absl::StatusOr<RecordFile::Pointer> RecordFile::CreateTemporary(std::string_view kind) {
  std::error_code error;
  std::string path = std::filesystem::temp_directory_path(error) / "batchloop-XXXXXX";
  const int descriptor = error ? -1 : mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0)
    return SystemError(error ? error.value() : errno, "cannot create a temporary file");
  unlink(path.c_str());
  return Begin(std::make_unique<RecordFile>(descriptor, "a temporary file"), kind);
}

absl::StatusOr<RecordFile::Pointer> RecordFile::Begin(Pointer file, std::string_view kind) {
  RETURN_IF_ERROR(file->WriteBytes(fmt::format("{}{}\n", Title(kind), kStoreFormat), 0));
  file->begin_ = file->end_;
  return file;
}

absl::StatusOr<RecordFile::Pointer> RecordFile::Open(const std::filesystem::path& path,
                                                     std::string_view kind, Access access) {
  const int descriptor =
      open(path.c_str(), (access == Access::kRead ? O_RDONLY : O_RDWR) | O_CLOEXEC);
  if (descriptor < 0 && errno == ENOENT)
    return absl::DataLossError(path.string() + ": it is missing");
  if (descriptor < 0) return SystemError(errno, "cannot open {}", path.string());
  auto file = std::make_unique<RecordFile>(descriptor, path.string());
  file->end_ = std::max<off_t>(0, lseek(descriptor, 0, SEEK_END));
  std::string line;
  RETURN_IF_ERROR(file->ReadBytes(0, std::min(file->end_, kLongestFirstLine), line));
  const std::string title = Title(kind);
  const size_t line_end = line.find('\n');
  uint32_t version = 0;
  if (!line.starts_with(title) || line_end == std::string::npos ||
      !absl::SimpleAtoi(line.substr(title.size(), line_end - title.size()), &version) ||
      version == 0) {
    return absl::DataLossError(fmt::format("{}: expected a batchloop {} file", file->name_, kind));
  }
  if (version > kStoreFormat) {
    return absl::FailedPreconditionError(
        fmt::format("{}: it has format {}, and this release reads up to {}; use a later release",
                    file->name_, version, kStoreFormat));
  }
  file->format_ = version;
  file->begin_ = line_end + 1;
  return file;
}

RecordFile::~RecordFile() { close(descriptor_); }

std::pair<uint64_t, uint64_t> RecordFile::identity() const {
  struct stat file {};
  fstat(descriptor_, &file);
  return {file.st_dev, file.st_ino};
}

absl::Status RecordFile::DamagedAt(uint64_t offset) const {
  return absl::DataLossError(
      fmt::format("{}: it is damaged or cut short at byte {}", name_, offset));
}

absl::Status RecordFile::ReadBytes(uint64_t offset, uint64_t count, std::string& bytes) const {
  bytes.resize(count);
  for (uint64_t done = 0; done < count;) {
    const ssize_t got =
        pread(descriptor_, &bytes[done], count - done, static_cast<off_t>(offset + done));
    if (got == 0) return DamagedAt(offset + done);
    if (got < 0) return SystemError(errno, "cannot read {}", name_);
    done += got;
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> RecordFile::Read(uint64_t& offset, std::string& record) const {
  if (offset + sizeof(Frame) > end_) return false;
  RETURN_IF_ERROR(ReadBytes(offset, sizeof(Frame), record));
  const std::optional<Frame> frame = FrameAt(record);
  if (!frame) return TornOrDamaged(offset, offset + 1);
  const uint64_t next = offset + sizeof(Frame) + frame->length;
  if (next > end_) return false;
  RETURN_IF_ERROR(ReadBytes(offset + sizeof(Frame), frame->length, record));
  if (Checksum(record) != frame->record_checksum) return TornOrDamaged(offset, next);
  offset = next;
  return true;
}

absl::Status RecordFile::ReadExpected(uint64_t& offset, std::string& record) const {
  ASSIGN_OR_RETURN(const bool found, Read(offset, record));
  return found ? absl::OkStatus() : DamagedAt(offset);
}

bool RecordFile::EndsWithin(uint64_t offset) const {
  std::string bytes;
  if (offset + sizeof(Frame) > end_) return true;
  const auto frame = ReadBytes(offset, sizeof(Frame), bytes).ok() ? FrameAt(bytes) : std::nullopt;
  return frame && offset + FramedSize(frame->length) > end_;
}

absl::StatusOr<bool> RecordFile::TornOrDamaged(uint64_t offset, uint64_t search_from) const {
  std::string rest;
  RETURN_IF_ERROR(ReadBytes(search_from, end_ - search_from, rest));
  for (std::string_view bytes = rest; !bytes.empty(); bytes.remove_prefix(1)) {
    if (FrameAt(bytes)) return DamagedAt(offset);
  }
  return false;
}

absl::Status RecordFile::WriteAt(uint64_t offset, std::string_view bytes) const {
  for (uint64_t done = 0; done < bytes.size();) {
    const ssize_t written =
        pwrite(descriptor_, &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done));
    if (written < 0) return SystemError(errno, "cannot write {}", name_);
    done += written;
  }
  return absl::OkStatus();
}

absl::Status RecordFile::WriteBytes(std::string_view bytes, uint64_t fall_back_to) {
  absl::Status status = WriteAt(end_, bytes);
  end_ += bytes.size();
  if (!status.ok()) Truncate(fall_back_to).IgnoreError();
  return status;
}

absl::Status RecordFile::Append(std::string_view record) {
  return WriteBytes(Framed(record), end_);
}

absl::Status RecordFile::AppendPartOf(const RecordFile& other, uint64_t from, uint64_t to) {
  const uint64_t before = end_;
  std::string bytes;
  for (uint64_t offset = from; offset < to; offset += bytes.size()) {
    RETURN_IF_ERROR(other.ReadBytes(offset, std::min(kCopyBytes, to - offset), bytes));
    RETURN_IF_ERROR(WriteBytes(bytes, before));
  }
  return absl::OkStatus();
}

absl::Status RecordFile::Overwrite(std::string_view record) {
  end_ = begin_ + FramedSize(record.size());
  return WriteAt(begin_, Framed(record));
}

absl::Status RecordFile::Truncate(uint64_t offset) {
  end_ = offset;
  if (ftruncate(descriptor_, static_cast<off_t>(offset)) == 0) return absl::OkStatus();
  return SystemError(errno, "cannot shorten {}", name_);
}

absl::Status RecordFile::Sync() const {
  return fdatasync(descriptor_) == 0 ? absl::OkStatus()
                                     : SystemError(errno, "cannot write {}", name_);
}

bool RecordFile::LinkAs(const std::filesystem::path& path) const {
  const std::string self = fmt::format("/proc/self/fd/{}", descriptor_);
  return linkat(AT_FDCWD, self.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

uint64_t FramedSize(uint64_t record_bytes) { return sizeof(Frame) + record_bytes; }

absl::Status RenameDurably(const std::filesystem::path& from, const std::filesystem::path& to) {
  if (rename(from.c_str(), to.c_str()) != 0)
    return SystemError(errno, "cannot make {}", to.string());
  // The new name stands, so a failure from here on must not be reported as if it did not.
  const int folder = open(to.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder >= 0) {
    fsync(folder);
    close(folder);
  }
  return absl::OkStatus();
}

}  // namespace batchloop
