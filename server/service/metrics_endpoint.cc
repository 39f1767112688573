#include "server/service/metrics_endpoint.h"

#include <prometheus/exposer.h>

#include "proto/wire/address.h"
#include "simcore/model/status.h"

namespace batchloop {

absl::StatusOr<std::unique_ptr<MetricsEndpoint>> MetricsEndpoint::Start(
    const std::string& address, std::shared_ptr<prometheus::Collectable> collector) {
  ASSIGN_OR_RETURN(Address bound, Address::Parse(address));
  if (!bound.socket_path.empty())
    return BadInput("expected HOST:PORT for metrics, found {}", address);
  if (bound.host == "localhost") bound.host = "127.0.0.1";
  auto endpoint = std::make_unique<MetricsEndpoint>();
  try {
    endpoint->exposer_ = std::make_unique<prometheus::Exposer>(bound.ToString());
  } catch (const std::exception&) {
    return absl::UnavailableError("cannot serve metrics on " + address);
  }
  bound.port = static_cast<uint16_t>(endpoint->exposer_->GetListeningPorts().front());
  endpoint->address_ = bound.ToString();
  endpoint->collector_ = std::move(collector);
  endpoint->exposer_->RegisterCollectable(endpoint->collector_);
  return endpoint;
}

MetricsEndpoint::~MetricsEndpoint() = default;

}  // namespace batchloop
