#pragma once

#include <span>

#include "batchloop/v1/events.pb.h"
#include "proto/wire/enums.h"
#include "simcore/model/simulation.h"

namespace batchloop {

// The values that several messages share.

template <typename Message>
using Repeated = google::protobuf::RepeatedPtrField<Message>;

void ToWire(std::span<const NodeRange> ranges, Repeated<v1::NodeRange>& out);
NodeList FromWire(const Repeated<v1::NodeRange>& ranges);

void ToWire(const Named<std::string>& values, Repeated<v1::NamedText>& out);
Named<std::string> FromWire(const Repeated<v1::NamedText>& values);
void ToWire(const Named<double>& values, Repeated<v1::NamedNumber>& out);
Named<double> FromWire(const Repeated<v1::NamedNumber>& values);

void ToWire(const JobRequest& request, v1::JobRequest& out);
JobRequest FromWire(const v1::JobRequest& request);

void ToWire(const Subscriptions& subscriptions, v1::Subscriptions& out);
Subscriptions FromWire(const v1::Subscriptions& subscriptions);

void ToWire(const PowerChanged& change, v1::PowerChanged& out);
PowerChanged FromWire(const v1::PowerChanged& change);
void ToWire(const LinkLayout& layout, Repeated<v1::GroupLinks>& out);
LinkLayout FromWire(const Repeated<v1::GroupLinks>& layout);

void ToWire(const std::vector<FreeTrees>& switches, Repeated<v1::FreeTrees>& out);
std::vector<FreeTrees> FromWire(const Repeated<v1::FreeTrees>& switches);

void ToWire(const LinkShares& shares, v1::LinkShares& out);
LinkShares FromWire(const v1::LinkShares& shares);

void ToWire(const Counts& counts, v1::Counts& out);
Counts FromWire(const v1::Counts& counts);

void ToWire(const FileSystemRates& rates, v1::FileSystemRates& out);
FileSystemRates FromWire(const v1::FileSystemRates& rates);

void ToWire(const NodeShares& shares, Repeated<v1::ShareRun>& out);
NodeShares FromWire(const Repeated<v1::ShareRun>& shares);
void ToWire(const Eligibility& eligibility, v1::Eligibility& out);
Eligibility FromWire(const v1::Eligibility& eligibility);
void ToWire(const AdvanceReservation& reservation, v1::Reservation& out);
AdvanceReservation FromWire(const v1::Reservation& reservation);
void ToWire(const Partition& partition, v1::Partition& out);
Partition FromWire(const v1::Partition& partition);

}  // namespace batchloop
