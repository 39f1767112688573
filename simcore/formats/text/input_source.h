#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "simcore/base/limits.h"
#include "simcore/model/input_digest.h"

namespace batchloop {

struct InputFile {
  std::string name;  // where it was found, for messages
  std::string content;
};

// Where the readers get their files.
class InputSource {
 public:
  explicit InputSource(const Limits& limits) : limits_(limits) {}
  virtual ~InputSource() = default;

  const Limits& limits() const { return limits_; }

  // The file as stored. `referrer` is the name of the file that refers to `path`, or empty if the
  // user has given the path.
  virtual absl::StatusOr<InputFile> Fetch(const std::string& path, const std::string& referrer) = 0;

  // Whether a file of this name lies in the same folder as the file `referrer`.
  virtual bool HasBeside(const std::string& name, const std::string& referrer) const = 0;

  // Like Fetch(), but unzipped and without a byte-order mark.
  absl::StatusOr<InputFile> Read(const std::string& path, const std::string& referrer);

  // Like Read(), but passes the text to `on_block` in pieces, with the name of the file, which it
  // also returns. It stops at the first fault of `on_block`.
  using OnText = absl::FunctionRef<absl::Status(const std::string& name, std::string_view block)>;
  virtual absl::StatusOr<std::string> Stream(const std::string& path, const std::string& referrer,
                                             OnText on_block);

  // Passes the file as stored to `on_block` in pieces, for a file that may not fit in memory.
  virtual absl::Status Scan(const std::string& path,
                            absl::FunctionRef<void(std::string_view)> on_block);

  // From now on it keeps a digest of each file that is read or streamed, in that order.
  void BeginDigests();
  // Past a few hundred, the last one stands for all other files. It is the digest of their digests.
  std::vector<InputDigest> Digests() const;

 protected:
  // It does nothing for a `name`, as in InputFile, that it has had before.
  void AddDigest(const std::string& name, const std::function<InputDigest()>& make);

 private:
  Limits limits_;
  bool keeps_digests_ = false;
  std::vector<InputDigest> digests_;
  std::set<std::string> digested_;
  uint64_t bytes_read_ = 0;
  // By path and referrer. A file that is streamed twice counts once.
  std::map<std::pair<std::string, std::string>, uint64_t> bytes_streamed_;
};

// Files by the path that refers to them. Where one path means different files, those that another
// file names are under "PATH (named in REFERRER)", where REFERRER is that file's own key.
using Bundle = std::map<std::string, std::string>;

// Opens the user's own paths as they are. A path in a file is tried as given if it is absolute,
// then under the referrer's folder and each folder above it. The working folder comes last, so that
// a file that happens to lie there hides none of the project's.
class DiskSource final : public InputSource {
 public:
  // If `copy` is not null, it gets every file that is read, so that a BundleSource can serve them.
  explicit DiskSource(Bundle* copy = nullptr, const Limits& limits = {})
      : InputSource(limits), copy_(copy) {}

  absl::StatusOr<InputFile> Fetch(const std::string& path, const std::string& referrer) override;
  bool HasBeside(const std::string& name, const std::string& referrer) const override;
  // Unless it keeps a copy, it holds one block at a time, and the file counts against no limit.
  absl::StatusOr<std::string> Stream(const std::string& path, const std::string& referrer,
                                     OnText on_block) override;
  absl::Status Scan(const std::string& path,
                    absl::FunctionRef<void(std::string_view)> on_block) override;

  // The paths at which the fetched files were found.
  const std::vector<std::string>& fetched() const { return fetched_; }
  // A warning for each path that was found only in the working folder, or that means a different
  // file there.
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  absl::StatusOr<std::string> Find(const std::string& path, const std::string& referrer);
  void Copy(const std::string& path, const std::string& referrer, const InputFile& file);

  Bundle* copy_;
  std::vector<std::string> fetched_;
  std::vector<std::string> warnings_;
  std::map<std::string, std::string> keys_by_place_;  // Each file's key in the copy.
  std::map<std::string, std::string> places_;         // Where each path has led first.
  // For each path in the copy, the files that refer by that path to the content stored under it.
  std::map<std::string, std::vector<std::string>> referrers_;
};

// Looks a path up among the names of a bundle: as named in its referrer, as given, then under the
// referrer's folder and each folder above it. It never opens a file.
class BundleSource final : public InputSource {
 public:
  explicit BundleSource(const Bundle& bundle, const Limits& limits = {})
      : InputSource(limits), bundle_(bundle) {}

  absl::StatusOr<InputFile> Fetch(const std::string& path, const std::string& referrer) override;
  bool HasBeside(const std::string& name, const std::string& referrer) const override;

 private:
  const Bundle& bundle_;
};

}  // namespace batchloop
