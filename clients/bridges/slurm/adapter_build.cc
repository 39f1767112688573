#include "clients/bridges/slurm/adapter_build.h"

#include <unistd.h>

#include <fstream>
#include <set>
#include <sstream>

#include "absl/strings/str_split.h"
#include "clients/bridges/common/programs.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

namespace fs = std::filesystem;

constexpr const char* kAdapterSources = "slurm_adapter";

// An adapter serves only the Slurm and the sources that it was made from.
absl::StatusOr<std::string> AdapterName(const SlurmInstallation& slurm,
                                        const std::string& version) {
  ASSIGN_OR_RETURN(const fs::path sources, FindHelper(kAdapterSources));
  std::ostringstream origin;
  origin << slurm.plugins;
  for (const fs::path& file : std::set<fs::path>(fs::directory_iterator(sources), {}))
    origin << std::ifstream(file).rdbuf();
  return fmt::format("{}-{:016x}", version, std::hash<std::string>()(origin.str()));
}

// Empty if the user has no home.
fs::path KeptAdapters(AdapterUsers users) {
  if (users == AdapterUsers::kAll) return HelperFolder() / "slurm";
  for (const auto& [variable, below] : {std::pair{"XDG_CACHE_HOME", ""}, {"HOME", ".cache"}}) {
    if (const char* folder = std::getenv(variable); folder != nullptr && *folder == '/')
      return fs::path(folder) / below / "batchloop/slurm";
  }
  return {};
}

// The compiler then refuses the headers of another release, whose records have other layouts.
std::string ReleaseCheck(const std::string& version) {
  const std::vector<std::string> parts = absl::StrSplit(version, '.');
  return fmt::format(
      "#include <slurm/slurm_version.h>\n#if SLURM_VERSION_NUMBER >> 8 != ({} << 8 | {})\n"
      "#error these headers are not those of Slurm {}\n#endif\n",
      std::stoi(parts.at(0)), std::stoi(parts.at(1)), version);
}

absl::Status CompileAdapter(const SlurmInstallation& slurm, const std::string& version,
                            Enclosure& enclosure) {
  const char* named = std::getenv("CC");
  std::vector<std::string> compiler =
      absl::StrSplit(named != nullptr ? named : "", ' ', absl::SkipEmpty());
  const absl::StatusOr<std::string> program =
      compiler.empty() ? FindProgram({"cc", "gcc"}) : FindProgram({compiler.front()});
  if (!program.ok() || slurm.headers.empty())
    return absl::NotFoundError(fmt::format(
        "the bridge has yet to be built for Slurm {}, which needs {}. Then run `batchloop "
        "slurm-setup`",
        version,
        program.ok() ? "its header slurm/slurm.h (the package libslurm-dev on Debian, slurm-devel "
                       "on Red Hat)"
                     : "a C compiler (the package gcc, or another in CC)"));
  compiler.resize(std::max<size_t>(1, compiler.size()));
  compiler.front() = *program;

  ASSIGN_OR_RETURN(const fs::path sources, FindHelper(kAdapterSources));
  RETURN_IF_ERROR(enclosure.Write("release.h", ReleaseCheck(version)));
  const auto compile = [&](std::initializer_list<std::string> words) {
    Command command{"cc", compiler};
    command.words.insert(command.words.end(),
                         {"-std=gnu99", "-O1", "-I", slurm.headers, "-include", "release.h",
                          "-Werror=implicit-function-declaration"});
    command.words.insert(command.words.end(), words);
    // A site's compiler may need what its module has set.
    for (char** variable = environ; *variable != nullptr; ++variable)
      command.environment.emplace_back(*variable);
    return WithContext("cannot build the bridge for Slurm " + version, enclosure.Run(command));
  };
  RETURN_IF_ERROR(compile({"-shared", "-fPIC", "-o", kSlurmNodes, sources / "nodes.c",
                           sources / "backfill.c", sources / "changes.c", sources / "gpu_types.c",
                           sources / "imports.c", sources / "usage.c", "-ldl", "-lm"}));
  RETURN_IF_ERROR(compile({"-o", kSlurmAgent, sources / "agent.c", sources / "database.c",
                           sources / "expansion.c", "-L", slurm.plugins, "-lslurmfull"}));
  if (access(enclosure.PathOf(kSlurmAgent).c_str(), X_OK) == 0) return absl::OkStatus();
  return absl::FailedPreconditionError(fmt::format(
      "programs cannot run in {}; run `batchloop slurm-setup` once with another folder in TMPDIR",
      fs::path(enclosure.folder()).parent_path().string()));
}

}  // namespace

absl::Status ProvideAdapter(const SlurmInstallation& slurm, const std::string& version,
                            Enclosure& enclosure) {
  ASSIGN_OR_RETURN(const std::string name, AdapterName(slurm, version));
  for (const AdapterUsers users : {AdapterUsers::kAll, AdapterUsers::kOne}) {
    const fs::path kept = KeptAdapters(users) / name;
    if (!kept.is_absolute() || access((kept / kSlurmAgent).c_str(), X_OK) != 0) continue;
    for (const char* file : {kSlurmAgent, kSlurmNodes})
      fs::create_symlink(kept / file, enclosure.PathOf(file));
    return absl::OkStatus();
  }
  return CompileAdapter(slurm, version, enclosure);
}

void CopyAdapter(const Enclosure& from, const Enclosure& to) {
  // A kept adapter stays a link, since programs may be unable to run from the enclosure's disk.
  for (const char* file : {kSlurmAgent, kSlurmNodes})
    fs::copy(from.PathOf(file), to.PathOf(file), fs::copy_options::copy_symlinks);
}

absl::StatusOr<fs::path> KeepAdapter(const SlurmInstallation& slurm, const std::string& version,
                                     const Enclosure& enclosure, AdapterUsers users) {
  ASSIGN_OR_RETURN(const std::string name, AdapterName(slurm, version));
  fs::path kept = KeptAdapters(users) / name;
  if (!kept.is_absolute()) return absl::NotFoundError("expected HOME or XDG_CACHE_HOME to be set");
  std::error_code error;
  fs::create_directories(kept, error);
  // Runs look for the agent, so it comes last, and each file appears whole.
  for (const char* file : {kSlurmNodes, kSlurmAgent}) {
    const fs::path draft = kept / fmt::format("{}.{}", file, getpid());
    if (!error) fs::copy_file(enclosure.PathOf(file), draft, error);
    if (!error) fs::rename(draft, kept / file, error);
  }
  if (error) return SystemError(error.value(), "cannot write into {}", kept.string());
  return kept;
}

}  // namespace batchloop
