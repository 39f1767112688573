#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "batchloop/v1/simulator.pb.h"
#include "simcore/model/options.h"
#include "simcore/model/simulation.h"

namespace batchloop {

// Between the protocol's messages and the model's values. ToWire fills an empty message. What a
// client sends can be malformed, so reading it can fail; what a server sends cannot.

// Protocol Buffers refuse a string that is not UTF-8. Such text gets its high bytes escaped.
std::string WireText(std::string_view text);

void ToWire(const Window& window, v1::Window& out);
Episode EpisodeOf(const v1::Scenario& scenario);
void ToWire(const ScenarioSpec& spec, v1::Scenario& out);
absl::StatusOr<ScenarioSpec> FromWire(const v1::Scenario& scenario);

void ToWire(const Decision& decision, v1::Decision& out);
// Overwrites `decisions`.
absl::Status FromWire(const v1::StepRequest& request, std::vector<Decision>& decisions);

void ToWire(const SimulationInfo& info, v1::SimulationInfo& out);
SimulationInfo FromWire(const v1::SimulationInfo& info);

void ToWire(const StepReply& reply, v1::StepResponse& out);
// Overwrites `reply`.
void FromWire(const v1::StepResponse& response, StepReply& reply);

void ToWire(const SimulationState& state, v1::GetStateResponse& out);
SimulationState FromWire(const v1::GetStateResponse& state);

void ToWire(const WaitReason& why, v1::WhyWaitingResponse& out);
WaitReason FromWire(const v1::WhyWaitingResponse& why);

void ToWire(const Summary& summary, v1::Summary& out);
Summary FromWire(const v1::Summary& summary);

// Passes the parts of a GetResults stream to a sink.
class ResultReceiver {
 public:
  explicit ResultReceiver(ResultSink& sink) : sink_(sink) {}
  absl::Status Add(const v1::GetResultsResponse& part);
  const Summary& summary() const { return summary_; }

 private:
  ResultSink& sink_;
  std::optional<std::string> file_;
  Summary summary_;
};

// The name of its reason or, if it has none, its code in lower case. Empty if it is OK.
std::string WireReason(const absl::Status& status);
void ToWire(const absl::Status& status, v1::Error& out);
absl::Status FromWire(const v1::Error& error);

}  // namespace batchloop
