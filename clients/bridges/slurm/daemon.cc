#include "clients/bridges/slurm/daemon.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "clients/bridges/common/programs.h"
#include "clients/bridges/slurm/adapter_build.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

namespace fs = std::filesystem;

constexpr int kOldestYear = 22;
constexpr double kWatchdogSeconds = 60;
// The nodes register meanwhile.
constexpr int64_t kWarmUp = 10 * SlurmDaemon::kSecond;
// The watchdog allows its time for each stretch.
constexpr int64_t kStretch = 60 * SlurmDaemon::kSecond;

bool SetsLogging(absl::string_view line) {
  return absl::StartsWithIgnoreCase(line, "SlurmctldDebug") ||
         absl::StartsWithIgnoreCase(line, "DebugFlags");
}

// Whether a folder in PluginDir, other than Slurm's own, has a plugin that picks nodes.
bool HasOwnSelection(absl::string_view line, const fs::path& system_plugins) {
  if (!absl::ConsumePrefix(&line, "PluginDir=")) return false;
  for (const absl::string_view part : absl::StrSplit(line, absl::ByAnyChar(":\""))) {
    const fs::path folder = std::string(part);
    if (folder == system_plugins) continue;
    std::error_code unreadable;
    for (const fs::path& plugin : fs::directory_iterator(folder, unreadable)) {
      for (const char* kind : {"sched_", "select_", "topology_", "preempt_"}) {
        if (plugin.filename().string().starts_with(kind)) return true;
      }
    }
  }
  return false;
}

}  // namespace

absl::StatusOr<std::unique_ptr<SlurmDaemon>> SlurmDaemon::Open(
    SlurmInstallation slurm, const ManagerOptions& options,
    std::function<absl::Status()> check_interrupt) {
  auto daemon = std::make_unique<SlurmDaemon>();
  daemon->slurm_ = std::move(slurm);
  daemon->keeps_log_ = !options.keep_log.empty();
  const double watchdog =
      options.watchdog_seconds > 0 ? options.watchdog_seconds : kWatchdogSeconds;
  ASSIGN_OR_RETURN(daemon->enclosure_,
                   Enclosure::Open({.main_log = "slurmctld",
                                    .keep_log = options.keep_log,
                                    .watchdog_seconds = watchdog,
                                    .check_interrupt = std::move(check_interrupt),
                                    .log_noise = {"pmix", "PMIx", "MPI: Cannot create context",
                                                  "state file", "Trying backup state save"}}));
  Enclosure& enclosure = *daemon->enclosure_;
  // LD_PRELOAD cannot take a path with a blank, so they get short names.
  for (const char* library : {"libslurm_site.so", "libslurm_clock.so"}) {
    ASSIGN_OR_RETURN(const std::string path, FindHelper(library));
    fs::create_symlink(path, enclosure.PathOf(library));
  }
  // Under any other name, such as Debian's, parts of Slurm take it for a client.
  fs::create_symlink(daemon->slurm_.slurmctld, enclosure.PathOf("slurmctld"));
  fs::create_directory(enclosure.PathOf("state"));
  RETURN_IF_ERROR(daemon->ReadVersion());
  return daemon;
}

absl::StatusOr<std::string> SlurmDaemon::VersionOf(SlurmInstallation slurm) {
  ASSIGN_OR_RETURN(const auto daemon, Open(std::move(slurm), {}, absl::OkStatus));
  return daemon->version_;
}

absl::StatusOr<std::unique_ptr<SlurmDaemon>> SlurmDaemon::Prepare(
    SlurmInstallation slurm, const ManagerOptions& options,
    std::function<absl::Status()> check_interrupt, const SlurmDaemon* earlier) {
  ASSIGN_OR_RETURN(auto daemon, Open(std::move(slurm), options, std::move(check_interrupt)));
  Enclosure& enclosure = *daemon->enclosure_;
  if (earlier != nullptr) {
    CopyAdapter(earlier->enclosure(), enclosure);
  } else {
    RETURN_IF_ERROR(ProvideAdapter(daemon->slurm_, daemon->version_, enclosure));
  }
  return daemon;
}

// The last entry is LD_PRELOAD.
std::vector<std::string> SlurmDaemon::Environment() const {
  // A site's build may find its other libraries by the path that its module has set.
  const char* libraries = std::getenv("LD_LIBRARY_PATH");
  return {"SLURM_CONF=" + enclosure_->PathOf("slurm.conf"), "TZ=UTC0", "PATH=/usr/bin:/bin",
          fmt::format("LD_LIBRARY_PATH={}:{}", slurm_.plugins.string(),
                      libraries != nullptr ? libraries : slurm_.plugins.string()),
          "LD_PRELOAD=./libslurm_site.so"};
}

// It prints "slurm 24.11.5", or another name before the number.
absl::Status SlurmDaemon::ReadVersion() {
  RETURN_IF_ERROR(WithContext(
      slurm_.slurmctld.string(),
      enclosure_->Run({"slurmctld-V", {enclosure_->PathOf("slurmctld"), "-V"}, Environment()})));
  const std::string printed(absl::StripAsciiWhitespace(enclosure_->LogOf("slurmctld-V")));
  version_ = printed.substr(printed.rfind(' ') + 1);
  int year = 0;
  int month = 0;
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): both have two digits.
  if (std::sscanf(version_.c_str(), "%2d.%2d", &year, &month) != 2 || year < kOldestYear ||
      version_.find('/') != std::string::npos)
    return absl::FailedPreconditionError(fmt::format("{}: expected Slurm 22.05 or later, found {}",
                                                     slurm_.slurmctld.string(), Quoted(printed)));
  return absl::OkStatus();
}

absl::StatusOr<std::string> SlurmDaemon::Review(const std::string& conf) {
  // No Slurm knows the last key, so each stops once it has read the file.
  RETURN_IF_ERROR(enclosure_->Write("slurm.conf", conf + "BatchloopStopsHere=1\n"));
  std::filesystem::remove(enclosure_->PathOf("review.log"));
  const absl::Status status =
      enclosure_->Run({"review", {enclosure_->PathOf("slurmctld"), "-D"}, Environment()});
  if (!absl::IsUnknown(status)) RETURN_IF_ERROR(status);
  return enclosure_->LogOf("review");
}

absl::Status SlurmDaemon::Configure(const SiteConf& conf,
                                    const std::map<std::string, uint32_t>& user_ids) {
  for (const auto& [name, text] : conf.files) RETURN_IF_ERROR(enclosure_->Write(name, text));
  // A log that is kept shows all that Slurm would do.
  shortens_passes_ = !keeps_log_;
  std::string slurm_conf;
  for (const absl::string_view line : absl::StrSplit(conf.slurm_conf, '\n', absl::SkipEmpty())) {
    if (keeps_log_ || !SetsLogging(line)) slurm_conf += std::string(line) + "\n";
    if (HasOwnSelection(line, slurm_.plugins)) shortens_passes_ = false;
  }
  RETURN_IF_ERROR(enclosure_->Write("slurm.conf", slurm_conf));
  std::string passwd = fmt::format("batchloop::{}:{}::/:\n", getuid(), getgid());
  for (const auto& [name, id] : user_ids)
    passwd += fmt::format("{}::{}:{}::/:\n", name, id, getgid());
  return enclosure_->Write("passwd", passwd);
}

absl::Status SlurmDaemon::Launch(int64_t start) {
  Command command{"slurmctld", {enclosure_->PathOf("slurmctld"), "-D", "-c", "-i"}, Environment()};
  command.one_core = true;  // Its threads take turns, and a handover between cores is slow.
  command.environment.back() += fmt::format(":./libslurm_clock.so:./{}", kSlurmNodes);
  now_ = start - kWarmUp;
  command.environment.push_back(fmt::format("BATCHLOOP_CLOCK_START={}", now_));
  // A test of a job makes and frees a few small blocks for each node.
  command.environment.emplace_back(
      "GLIBC_TUNABLES=glibc.malloc.tcache_count=20000:glibc.malloc.arena_max=1");
  if (keeps_log_) command.environment.emplace_back("BATCHLOOP_KEEPS_RECORDS=1");
  if (shortens_passes_)
    command.environment.push_back("BATCHLOOP_BACKFILL=" +
                                  (slurm_.plugins / "sched_backfill.so").string());
  ASSIGN_OR_RETURN(slurmctld_, enclosure_->Launch(command));
  const absl::StatusOr<bool> reached_nodes = RunUntil(start);
  if (const absl::Status& status = reached_nodes.status(); !status.ok())
    return absl::StrContains(status.message(), "fatal:") ? BadInput("{}", MessageOf(status))
                                                         : status;
  if (!*reached_nodes)
    return absl::FailedPreconditionError(fmt::format(
        "the bridge cannot answer for the nodes of {}; expected a build of Slurm that uses "
        "libslurmfull.so, and not one with --without-shared-libslurm",
        slurm_.slurmctld.string()));
  RETURN_IF_ERROR(RunUntil(start).status());
  ASSIGN_OR_RETURN(
      agent_, enclosure_->Launch({kSlurmAgent, {enclosure_->PathOf(kSlurmAgent)}, Environment()}));
  return absl::OkStatus();
}

absl::StatusOr<Child*> SlurmDaemon::LaunchClient(const std::string& name,
                                                 const std::string& program) {
  // Its standard input is a socket, on which it is to answer too.
  Command command{name, {"/bin/sh", "-c", R"(exec "$0" >&0)", program}, Environment()};
  const char* path = std::getenv("PATH");
  std::erase_if(command.environment, [](const auto& entry) { return entry.starts_with("PATH="); });
  command.environment.push_back(
      fmt::format("PATH={}:{}", (slurm_.slurmctld.parent_path().parent_path() / "bin").string(),
                  path != nullptr ? path : "/usr/bin:/bin"));
  // Slurm's own variables could lead its commands to the site's real cluster.
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string entry = *variable;
    const std::string key = entry.substr(0, entry.find('=') + 1);
    const auto is_same = [&key](const std::string& own) { return own.starts_with(key); };
    if (!key.starts_with("SLURM_") && std::ranges::none_of(command.environment, is_same))
      command.environment.push_back(entry);
  }
  return enclosure_->Launch(command);
}

absl::StatusOr<bool> SlurmDaemon::RunUntil(int64_t limit) {
  do {
    ASSIGN_OR_RETURN(const nlohmann::json answer,
                     enclosure_->Ask(*slurmctld_, std::min(limit, now_ + kStretch)));
    now_ = answer.at(0);
    if (answer.at(1)) return true;
  } while (now_ < limit);
  return false;
}

absl::StatusOr<nlohmann::json> SlurmDaemon::Call(const nlohmann::json& request) {
  std::string line;
  for (const auto& [key, value] : request.items()) {
    std::string text = value.is_string() ? value.get<std::string>() : value.dump();
    // A job's name must not end its field or the line.
    std::replace_if(text.begin(), text.end(), absl::ascii_iscntrl, ' ');
    line += fmt::format("{}={}\t", key, text);
  }
  return enclosure_->AskInOwnWords(*agent_, std::move(line));
}

absl::StatusOr<nlohmann::json> SlurmDaemon::CallAt(int64_t past, const nlohmann::json& request) {
  RETURN_IF_ERROR(enclosure_->AskInOwnWords(*slurmctld_, fmt::format("told {}", past)).status());
  ASSIGN_OR_RETURN(nlohmann::json reply, Call(request));
  RETURN_IF_ERROR(enclosure_->AskInOwnWords(*slurmctld_, "told 0").status());
  return reply;
}

}  // namespace batchloop
