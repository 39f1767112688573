#pragma once

#include <grpcpp/grpcpp.h>

#include <memory>
#include <string>

#include "batchloop/v1/simulator.grpc.pb.h"
#include "tests/support/scenarios.h"

namespace batchloop {

using Rpc = v1::SimulatorService::Stub;

// The protocol's own messages, without the client library.
class RawClient {
 public:
  explicit RawClient(const std::string& address);

  v1::SimulatorService::Stub& stub() { return *stub_; }

  // Calls a unary method. The request is in the text format of Protocol Buffers.
  template <typename Request, typename Response>
  absl::StatusOr<Response> Call(grpc::Status (v1::SimulatorService::Stub::*method)(
                                    grpc::ClientContext*, const Request&, Response*),
                                const std::string& text,
                                std::chrono::milliseconds deadline = std::chrono::minutes(2)) {
    Request request;
    Parse(text, request);
    grpc::ClientContext context;
    context.set_deadline(std::chrono::system_clock::now() + deadline);
    Response response;
    absl::Status status = Convert((stub().*method)(&context, request, &response));
    if (!status.ok()) return status;
    return response;
  }

  absl::StatusOr<v1::StepResponse> Step(const std::string& text) {
    return Call(&v1::SimulatorService::Stub::Step, text);
  }
  // `first` is merged into the first message. The steering key is "k".
  absl::Status Create(const TestScenario& scenario, const std::string& first);

  static void Parse(const std::string& text, google::protobuf::Message& message);
  static absl::Status Convert(const grpc::Status& status);

 private:
  std::unique_ptr<v1::SimulatorService::Stub> stub_;
};

// The body of a page on a loopback address.
std::string HttpGet(const std::string& address, const std::string& path);

}  // namespace batchloop
