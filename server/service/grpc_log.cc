#include "server/service/grpc_log.h"

#include <grpcpp/version_info.h>

#include "server/hosting/log.h"

#if GRPC_CPP_VERSION_MAJOR > 1 || GRPC_CPP_VERSION_MINOR >= 65
#define BATCHLOOP_GRPC_LOGS_BY_ABSEIL
#include <absl/log/globals.h>
#include <absl/log/initialize.h>
#include <absl/log/log_sink.h>
#include <absl/log/log_sink_registry.h>
#else
#include <grpc/support/log.h>
#endif

namespace batchloop {

#ifdef BATCHLOOP_GRPC_LOGS_BY_ABSEIL

void DivertGrpcLog() {
  struct ErrorSink final : absl::LogSink {
    void Send(const absl::LogEntry& entry) override {
      if (entry.log_severity() >= absl::LogSeverity::kError)
        LogError("grpc", {{"message", std::string(entry.text_message())}});
    }
  };
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
  absl::AddLogSink(new ErrorSink);
}

#else

void DivertGrpcLog() {
  gpr_set_log_function([](gpr_log_func_args* entry) {
    LogError("grpc", {{"message", entry->message}});
  });
}

#endif

}  // namespace batchloop
