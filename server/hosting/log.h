#pragma once

#include <initializer_list>
#include <string_view>
#include <utility>

namespace batchloop {

using LogFields = std::initializer_list<std::pair<std::string_view, std::string_view>>;

// Turns the log off, for a command that is not a server. Call it before any thread is started.
void SilenceLog();

// These write one line of JSON to standard error. Thread-safe.
void LogInfo(std::string_view event, LogFields fields = {});
void LogError(std::string_view event, LogFields fields = {});

}  // namespace batchloop
