#include "simcore/formats/text/input_source.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "simcore/base/huge_pages.h"
#include "simcore/base/limits.h"
#include "simcore/formats/text/digester.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

namespace fs = std::filesystem;

constexpr size_t kBlockBytes = size_t{1} << 16;
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

absl::Status TooLarge(const std::string& name, uint64_t limit) {
  return PastLimit(name + ": the input is", "{} bytes, unzipped (--max-input-bytes)", limit);
}

absl::Status ExpectText(const std::string& name, std::string_view text) {
  if (text.find('\0') == std::string_view::npos) return absl::OkStatus();
  return BadInput("{}: expected UTF-8 text, plain or gzipped", name);
}

// Stops once it has more than `most` bytes.
absl::StatusOr<std::string> Gunzip(const InputFile& file, uint64_t most) {
  z_stream stream{};
  stream.next_in = reinterpret_cast<const Bytef*>(file.content.data());
  stream.avail_in = file.content.size();
  if (inflateInit2(&stream, 16 + MAX_WBITS) == Z_MEM_ERROR) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> cleanup(&stream, inflateEnd);
  std::string text;
  ReserveTable(text, std::min(file.content.size() * 10, most));
  for (int result = Z_OK; result != Z_STREAM_END || stream.avail_in > 0;) {
    if (result == Z_STREAM_END) inflateReset(&stream);  // gzip files can be joined
    const size_t done = text.size();
    if (done > most) break;
    text.resize(done + kBlockBytes);
    stream.next_out = reinterpret_cast<Bytef*>(&text[done]);
    stream.avail_out = kBlockBytes;
    result = inflate(&stream, Z_NO_FLUSH);
    text.erase(text.size() - stream.avail_out);
    if (result == Z_MEM_ERROR) throw std::bad_alloc();
    if (result != Z_OK && result != Z_STREAM_END) {
      return BadInput("{}: expected whole gzip data: {}", file.name,
                      stream.msg != nullptr ? stream.msg : "the file is cut short");
    }
  }
  return text;
}

absl::StatusOr<std::string> ReadFile(const std::string& path, uint64_t limit) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rb"), std::fclose);
  std::string content;
  std::error_code not_regular;
  if (const uintmax_t size = fs::file_size(path, not_regular); !not_regular) {
    if (size > limit) return TooLarge(path, limit);
    ReserveTable(content, size + kBlockBytes);
  }
  while (file && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0) {
    const size_t done = content.size();
    if (done > limit) return TooLarge(path, limit);
    content.resize(done + kBlockBytes);
    content.resize(done + std::fread(&content[done], 1, kBlockBytes, file.get()));
  }
  if (!file || std::ferror(file.get()) != 0) {
    return BadInput("{}: cannot read it: {}", path, std::strerror(errno));
  }
  return content;
}

// `path` under `folder` and under each folder above it.
std::vector<std::string> PlacesFrom(fs::path folder, const std::string& path) {
  std::vector<std::string> places;
  for (bool top = false; !top; folder = folder.parent_path()) {
    places.push_back((folder / fs::path(path).relative_path()).lexically_normal());
    top = !folder.has_relative_path();
  }
  return places;
}

bool IsFile(const std::string& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

bool HaveSameContent(const std::string& path, const std::string& other, uint64_t limit) {
  std::error_code ignored;
  return fs::equivalent(path, other, ignored) || ReadFile(path, limit) == ReadFile(other, limit);
}

std::string NamedIn(const std::string& referrer, const std::string& path) {
  return fmt::format("{} (named in {})", path, referrer);
}

}  // namespace

void InputSource::BeginDigests() {
  keeps_digests_ = true;
  digests_.clear();
  digested_.clear();
}

void InputSource::AddDigest(const std::string& name, const std::function<InputDigest()>& make) {
  if (keeps_digests_ && digested_.insert(name).second) digests_.push_back(make());
}

std::vector<InputDigest> InputSource::Digests() const {
  constexpr size_t kMostListed = 200;
  // An upload has a file once for each path that names it.
  std::vector<InputDigest> distinct;
  std::set<std::pair<fs::path, std::string_view>> seen;
  for (const InputDigest& digest : digests_) {
    if (seen.emplace(fs::path(digest.path).filename(), digest.sha256).second)
      distinct.push_back(digest);
  }
  if (distinct.size() <= kMostListed) return distinct;
  // The options' own files are read both before and after those that a workload names.
  constexpr size_t kAtEachEnd = kMostListed / 2 - 1;
  const std::span others =
      std::span(distinct).subspan(kAtEachEnd, distinct.size() - 2 * kAtEachEnd);
  Digester together(fmt::format("{} other files", others.size()));
  uint64_t bytes = 0;
  for (const InputDigest& digest : others) {
    together.Add(digest.sha256 + "\n");
    bytes += digest.bytes;
  }
  std::vector<InputDigest> listed(distinct.begin(), distinct.begin() + kAtEachEnd);
  listed.insert(listed.end(), distinct.end() - kAtEachEnd, distinct.end());
  listed.emplace_back(together.Finish()).bytes = bytes;
  return listed;
}

absl::StatusOr<InputFile> InputSource::Read(const std::string& path, const std::string& referrer) {
  ASSIGN_OR_RETURN(InputFile file, Fetch(path, referrer));
  AddDigest(file.name, [&] {
    Digester digester(path);
    digester.Add(file.content);
    return digester.Finish();
  });
  if (file.content.starts_with("\x1f\x8b")) {
    ASSIGN_OR_RETURN(file.content, Gunzip(file, limits_.input_bytes - bytes_read_));
  }
  if (file.content.size() > limits_.input_bytes - bytes_read_) {
    return TooLarge(file.name, limits_.input_bytes);
  }
  bytes_read_ += file.content.size();
  if (file.content.starts_with(kByteOrderMark)) file.content.erase(0, kByteOrderMark.size());
  RETURN_IF_ERROR(ExpectText(file.name, file.content));
  return file;
}

absl::StatusOr<std::string> InputSource::Stream(const std::string& path,
                                                const std::string& referrer, OnText on_block) {
  uint64_t& counted = bytes_streamed_[{path, referrer}];
  bytes_read_ -= std::exchange(counted, 0);
  ASSIGN_OR_RETURN(const InputFile file, Read(path, referrer));
  counted = file.content.size();
  RETURN_IF_ERROR(on_block(file.name, file.content));
  return file.name;
}

absl::StatusOr<std::string> DiskSource::Stream(const std::string& path, const std::string& referrer,
                                               OnText on_block) {
  if (copy_ != nullptr) return InputSource::Stream(path, referrer, on_block);
  ASSIGN_OR_RETURN(std::string name, Find(path, referrer));
  fetched_.push_back(name);
  absl::Status scanned;
  AddDigest(name, [&] {
    Digester digester(path);
    scanned = Scan(name, [&digester](std::string_view block) { digester.Add(block); });
    return digester.Finish();
  });
  RETURN_IF_ERROR(scanned);
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(gzopen(name.c_str(), "rbe"), gzclose);
  if (!file) return BadInput("{}: cannot read it: {}", name, std::strerror(errno));
  const auto buffer = std::make_unique_for_overwrite<char[]>(kBlockBytes);
  for (bool first = true; gzeof(file.get()) == 0; first = false) {
    std::string_view block(buffer.get(), gzfread(buffer.get(), 1, kBlockBytes, file.get()));
    int error = Z_OK;
    // zlib's message begins with the name.
    const char* message = gzerror(file.get(), &error);
    if (error != Z_OK) return BadInput("cannot read {}", message);
    if (first && block.starts_with(kByteOrderMark)) block.remove_prefix(kByteOrderMark.size());
    RETURN_IF_ERROR(ExpectText(name, block));
    RETURN_IF_ERROR(on_block(name, block));
  }
  return name;
}

absl::Status InputSource::Scan(const std::string& path,
                               absl::FunctionRef<void(std::string_view)> on_block) {
  ASSIGN_OR_RETURN(const InputFile file, Fetch(path, ""));
  on_block(file.content);
  return absl::OkStatus();
}

absl::Status DiskSource::Scan(const std::string& path,
                              absl::FunctionRef<void(std::string_view)> on_block) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rb"), std::fclose);
  std::string block(kBlockBytes, 0);
  while (file && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0)
    on_block({block.data(), std::fread(block.data(), 1, block.size(), file.get())});
  if (!file || std::ferror(file.get()) != 0)
    return BadInput("{}: cannot read it: {}", path, std::strerror(errno));
  return absl::OkStatus();
}

absl::StatusOr<InputFile> DiskSource::Fetch(const std::string& path, const std::string& referrer) {
  InputFile file{path};
  if (!referrer.empty()) {
    ASSIGN_OR_RETURN(file.name, Find(path, referrer));
  }
  ASSIGN_OR_RETURN(file.content, ReadFile(file.name, limits().input_bytes));
  fetched_.push_back(file.name);
  if (copy_ != nullptr) Copy(path, referrer, file);
  return file;
}

bool DiskSource::HasBeside(const std::string& name, const std::string& referrer) const {
  return IsFile(fs::path(referrer).replace_filename(name));
}

absl::StatusOr<std::string> DiskSource::Find(const std::string& path, const std::string& referrer) {
  const bool is_there_as_given = IsFile(path);
  if (is_there_as_given && fs::path(path).is_absolute()) return path;
  std::error_code ignored;
  const fs::path folder = fs::absolute(referrer, ignored).lexically_normal().parent_path();
  const std::vector<std::string> places = PlacesFrom(folder, path);
  const auto found = std::find_if(places.begin(), places.end(), IsFile);
  const auto warn = [&](const std::string& text) {
    std::string warning = fmt::format("{}: \"{}\" {}", referrer, path, text);
    if (std::find(warnings_.begin(), warnings_.end(), warning) == warnings_.end())
      warnings_.push_back(std::move(warning));
  };
  if (found != places.end()) {
    if (is_there_as_given && !HaveSameContent(path, *found, limits().input_bytes))
      warn(fmt::format("is taken to be {}, and not the file in the working folder", *found));
    return *found;
  }
  if (!is_there_as_given) {
    return BadInput("expected a file \"{}\", as given or under {} or a folder above it", path,
                    folder.string());
  }
  warn(fmt::format("is taken from the working folder, as it is not under {} or a folder above it",
                   folder.string()));
  return path;
}

void DiskSource::Copy(const std::string& path, const std::string& referrer, const InputFile& file) {
  const std::string referring_key = referrer.empty() ? "" : keys_by_place_[referrer];
  std::string& key = keys_by_place_[file.name] = path;
  std::string& content = copy_->try_emplace(path, file.content).first->second;
  std::vector<std::string>& referrers = referrers_[path];
  // Equal files in two folders may name different files by the same paths.
  const std::string& first_place = places_.try_emplace(path, file.name).first->second;
  std::error_code ignored;
  if (content == file.content &&
      (referrer.empty() || fs::equivalent(first_place, file.name, ignored))) {
    if (!referrer.empty()) referrers.push_back(referring_key);
  } else if (!referrer.empty()) {
    key = NamedIn(referring_key, path);
    (*copy_)[key] = file.content;
  } else {
    // The scenario names the user's own file by this path, so the file that has it must make way.
    for (const std::string& earlier : std::exchange(referrers, {}))
      (*copy_)[NamedIn(earlier, path)] = content;
    content = file.content;
  }
}

bool BundleSource::HasBeside(const std::string& name, const std::string& referrer) const {
  return bundle_.contains(NamedIn(referrer, name)) || bundle_.contains(name) ||
         bundle_.contains(PlacesFrom(fs::path(referrer).parent_path(), name).front());
}

absl::StatusOr<InputFile> BundleSource::Fetch(const std::string& path,
                                              const std::string& referrer) {
  for (const std::string& name : {NamedIn(referrer, path), path}) {
    if (const auto file = bundle_.find(name); file != bundle_.end())
      return InputFile{name, file->second};
  }
  for (const std::string& place : PlacesFrom(fs::path(referrer).parent_path(), path)) {
    if (const auto file = bundle_.find(place); file != bundle_.end())
      return InputFile{place, file->second};
  }
  return BadInput("expected a file \"{}\" among those uploaded", path);
}

}  // namespace batchloop
