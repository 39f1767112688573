#include "clients/bridges/common/enclosure.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <chrono>
#include <deque>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "absl/strings/match.h"
#include "clients/bridges/common/kept_log.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

namespace fs = std::filesystem;

constexpr int kAnswerMilliseconds = 100;
constexpr int kPollMicroseconds = 2000;
constexpr size_t kQuotedLines = 10;
constexpr size_t kQuotedColumns = 400;

// It outlives a SIGKILL of this process, which closes its input.
constexpr const char* kJanitor = R"(read -r _; sleep 1; cd /; exec rm -rf -- "$0")";

}  // namespace

absl::StatusOr<std::unique_ptr<Enclosure>> Enclosure::Open(Options options) {
  const bool hand_over = options.for_nobody && geteuid() == 0;
  // Root's own TMPDIR may be closed to others.
  std::string folder =
      (hand_over ? fs::path("/tmp") : fs::absolute(fs::temp_directory_path())) / "batchloop-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return SystemError(errno, "cannot make {}", folder);
  auto enclosure = std::make_unique<Enclosure>(std::move(options), folder);
  if (hand_over && chown(folder.c_str(), kNobody, kNobody) != 0)
    return SystemError(errno, "cannot give away {}", folder);
  prctl(PR_SET_CHILD_SUBREAPER, 1);  // so that grandchildren can be waited for
  ASSIGN_OR_RETURN(enclosure->janitor_, Child::Start({.name = "janitor",
                                                      .words = {"/bin/sh", "-c", kJanitor, folder},
                                                      .environment = {"PATH=/usr/bin:/bin"},
                                                      .stop_signal = 0},
                                                     folder));
  return enclosure;
}

Enclosure::~Enclosure() {
  while (!children_.empty()) children_.pop_back();
  if (!options_.keep_log.empty()) {
    const absl::Status kept = KeepLog(options_.keep_log, LogOf(options_.main_log));
    if (!kept.ok())
      fmt::print(stderr, "batchloop: warning: --scheduler-log: {}\n", MessageOf(kept));
  }
  janitor_.reset();
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

absl::Status Enclosure::Write(const std::string& name, std::string_view text) const {
  std::ofstream file(PathOf(name));
  if (!(file << text << std::flush)) return SystemError(errno, "cannot write {}", PathOf(name));
  // slurmdbd insists on this.
  fs::permissions(PathOf(name), fs::perms::owner_read | fs::perms::owner_write);
  return absl::OkStatus();
}

std::string Enclosure::LogOf(const std::string& name) const {
  return (std::ostringstream() << std::ifstream(PathOf(name + ".log")).rdbuf()).str();
}

absl::StatusOr<Child*> Enclosure::Launch(const Command& command) {
  ASSIGN_OR_RETURN(std::unique_ptr<Child> child, Child::Start(command, folder_));
  return children_.emplace_back(std::move(child)).get();
}

absl::Status Enclosure::Run(const Command& command) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Child> child, Child::Start(command, folder_));
  RETURN_IF_ERROR(Await(*child, [&child] {
    usleep(kPollMicroseconds);
    return child->ExitStatus().has_value();
  }));
  const int status = child->ExitStatus().value();
  if (status == 0) return absl::OkStatus();
  return absl::UnknownError(
      fmt::format("{} has failed with status {}{}", command.name, status, EndOfLog(command.name)));
}

absl::StatusOr<nlohmann::json> Enclosure::Ask(Child& child, const nlohmann::json& request) {
  return AskInOwnWords(child,
                       request.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

absl::StatusOr<nlohmann::json> Enclosure::AskInOwnWords(Child& child, std::string request) {
  ASSIGN_OR_RETURN(const std::string line, AskForLine(child, std::move(request)));
  return nlohmann::json::parse(line);
}

absl::StatusOr<std::string> Enclosure::AskForLine(Child& child, std::string request) {
  child.SendLine(std::move(request));
  std::optional<std::string> line;
  RETURN_IF_ERROR(
      Await(child, [&] { return (line = child.ReceiveLine(kAnswerMilliseconds)).has_value(); }));
  return std::move(line).value_or("");
}

absl::Status Enclosure::AwaitFile(Child& maker, const std::string& name) {
  return Await(maker, [&] {
    usleep(kPollMicroseconds);
    return fs::exists(PathOf(name));
  });
}

absl::Status Enclosure::Await(const Child& child, absl::FunctionRef<bool()> done) {
  const auto start = std::chrono::steady_clock::now();
  while (!done()) {
    RETURN_IF_ERROR(options_.check_interrupt());
    for (const auto& other : children_) {
      if (const std::optional<int> status = other->ExitStatus())
        return Failure(*other, fmt::format("has ended with status {}", *status));
    }
    if (std::chrono::steady_clock::now() - start >
        std::chrono::duration<double>(options_.watchdog_seconds))
      return Failure(child, fmt::format("has not answered for {} s of real time (--watchdog)",
                                        options_.watchdog_seconds));
  }
  return options_.check_interrupt();
}

absl::Status Enclosure::Failure(const Child& child, const std::string& problem) const {
  return absl::UnavailableError(
      child.name() + " " + problem + EndOfLog(child.name()) +
      (child.name() != options_.main_log ? EndOfLog(options_.main_log) : ""));
}

std::string Enclosure::EndOfLog(const std::string& name) const {
  std::deque<std::string> lines;
  std::ifstream log(PathOf(name + ".log"));
  for (std::string line; std::getline(log, line);) {
    const auto is_in_line = [&line](const std::string& noise) {
      return absl::StrContains(line, noise);
    };
    if (line.empty() ||
        std::any_of(options_.log_noise.begin(), options_.log_noise.end(), is_in_line))
      continue;
    lines.push_back(line.substr(0, kQuotedColumns));
    if (lines.size() > kQuotedLines) lines.pop_front();
  }
  return lines.empty()
             ? ""
             : fmt::format("\nThe log of {} ends with:\n  {}", name, fmt::join(lines, "\n  "));
}

}  // namespace batchloop
