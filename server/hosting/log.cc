#include "server/hosting/log.h"

#include <fmt/chrono.h>

#include <chrono>
#include <cstdio>
#include <nlohmann/json.hpp>

namespace batchloop {
namespace {

bool silent = false;

void Log(const char* level, std::string_view event, LogFields fields) {
  if (silent) return;
  using std::chrono::system_clock;
  const system_clock::time_point now = system_clock::now();
  const auto milliseconds = now.time_since_epoch() / std::chrono::milliseconds(1) % 1000;
  nlohmann::ordered_json line = {
      {"time",
       fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(system_clock::to_time_t(now)), milliseconds)},
      {"level", level},
      {"event", event}};
  for (const auto& [key, value] : fields) line[std::string(key)] = value;
  const std::string text =
      line.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
  std::fwrite(text.data(), 1, text.size(), stderr);
}

}  // namespace

void SilenceLog() { silent = true; }
void LogInfo(std::string_view event, LogFields fields) { Log("info", event, fields); }
void LogError(std::string_view event, LogFields fields) { Log("error", event, fields); }

}  // namespace batchloop
