#include "server/store/state_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "simcore/model/status.h"

namespace batchloop {

namespace fs = std::filesystem;

absl::StatusOr<std::unique_ptr<StateFolder>> StateFolder::Open(const fs::path& root) {
  const fs::path simulations = root / "simulations";
  std::error_code error;
  if (fs::create_directories(simulations, error))
    fs::permissions(simulations, fs::perms::owner_all, error);
  if (error)
    return BadInput("--state: cannot create {}: {}", simulations.string(), error.message());
  const int lock = open((root / "lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (lock < 0) return SystemError(errno, "cannot write to {}", root.string());
  auto folder = std::make_unique<StateFolder>(simulations, lock);
  if (flock(lock, LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return SystemError(errno, "cannot lock {}", root.string());
    return absl::UnavailableError("another server keeps its state in " + root.string());
  }
  const std::string partial = HiddenTwin("");
  for (const fs::directory_entry& entry : fs::directory_iterator(simulations, error)) {
    const std::string name = entry.path().filename();
    std::error_code ignored;
    if (name.starts_with(partial)) {
      fs::remove_all(entry, ignored);
    } else if (entry.is_directory(ignored)) {
      folder->ids_.push_back(name);
    }
  }
  if (error) return SystemError(error.value(), "cannot read {}", simulations.string());
  return folder;
}

StateFolder::~StateFolder() { close(lock_); }

}  // namespace batchloop
