#include "tests/support/service.h"

#include <google/protobuf/text_format.h>

#include "proto/wire/wire.h"
#include "tests/support/process.h"

namespace batchloop {

RawClient::RawClient(const std::string& address)
    : stub_(v1::SimulatorService::NewStub(
          grpc::CreateChannel(address, grpc::InsecureChannelCredentials()))) {}

void RawClient::Parse(const std::string& text, google::protobuf::Message& message) {
  if (!google::protobuf::TextFormat::MergeFromString(text, &message))
    throw std::runtime_error("cannot read " + text);
}

absl::Status RawClient::Convert(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

absl::Status RawClient::Create(const TestScenario& scenario, const std::string& first) {
  v1::CreateSimulationRequest request;
  ToWire(scenario.spec, *request.mutable_scenario());
  request.set_steering_key("k");
  Parse(first, request);
  for (const auto& [name, content] : scenario.files) {
    v1::FileChunk& file = *request.add_files();
    file.set_name(name);
    file.set_data(content);
  }
  grpc::ClientContext context;
  v1::CreateSimulationResponse response;
  const auto writer = stub().CreateSimulation(&context, &response);
  writer->WriteLast(request, {});
  return Convert(writer->Finish());
}

std::string HttpGet(const std::string& address, const std::string& path) {
  return RunCommand({"curl", "--silent", "--globoff", "--noproxy", "*", "http://" + address + path})
      .out;
}

}  // namespace batchloop
