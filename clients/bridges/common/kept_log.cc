#include "clients/bridges/common/kept_log.h"

#include <filesystem>
#include <fstream>

#include "simcore/model/status.h"
#include "simcore/output/sealed_file.h"

namespace batchloop {

namespace {

namespace fs = std::filesystem;

constexpr SealedKind kLog{"--scheduler-log", "# A scheduler's log, kept by batchloop, crc32 "};

// Whether it is there to be written to, so that nothing is replaced.
bool IsStream(const std::string& path) {
  // These lead to a plain file if the shell has redirected them.
  if (path == "/dev/stdout" || path == "/dev/stderr" || path.starts_with("/dev/fd/")) return true;
  std::error_code absent;
  return fs::is_character_file(path, absent) || fs::is_fifo(path, absent);
}

}  // namespace

absl::Status ExpectRoomForLog(const std::string& path, std::span<const std::string> inputs) {
  return IsStream(path) ? absl::OkStatus() : ExpectReplaceable(path, kLog, inputs);
}

absl::Status KeepLog(const std::string& path, std::string_view log) {
  if (!IsStream(path))
    return WriteSealedFile(path, kLog, Seal(kLog.opening, fmt::format("\n{}", log)));
  if (std::ofstream(path, std::ios::app) << log << std::flush) return absl::OkStatus();
  return SystemError(errno, "cannot write {}", path);
}

}  // namespace batchloop
