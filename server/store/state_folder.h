#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

namespace batchloop {

// The folder of `serve --state`, with a folder for each journal. One server has it at a time.
class StateFolder {
 public:
  // Creates it if need be, and clears away what a crash has left half made.
  static absl::StatusOr<std::unique_ptr<StateFolder>> Open(const std::filesystem::path& root);

  StateFolder(std::filesystem::path simulations, int lock)
      : simulations_(std::move(simulations)), lock_(lock) {}
  StateFolder(const StateFolder&) = delete;
  StateFolder& operator=(const StateFolder&) = delete;
  ~StateFolder();

  // Those that were there when it was opened.
  const std::vector<std::string>& ids() const { return ids_; }

  // `id` is a plain name.
  std::filesystem::path FolderOf(const std::string& id) const { return simulations_ / id; }

 private:
  std::filesystem::path simulations_;
  int lock_;
  std::vector<std::string> ids_;
};

// The name under which `path` is made or removed, so that it is never seen in part.
inline std::filesystem::path HiddenTwin(const std::filesystem::path& path) {
  return path.parent_path() / (".partial-" + path.filename().string());
}

}  // namespace batchloop
