#include "proto/wire/parts.h"
#include "proto/wire/wire.h"
#include "simcore/base/overloaded.h"

namespace batchloop {
namespace {

using What = decltype(Event::what);

void EarlierStartToWire(const EarlierStart& start, v1::EarlierStart& out) {
  out.set_time(start.time);
  ToWire(start.nodes.ranges(), *out.mutable_nodes());
  ToWire(start.shares, *out.mutable_shares());
  out.set_gpus_per_node(start.gpus_per_node);
}

std::shared_ptr<const EarlierStart> EarlierStartOf(const v1::JobSubmitted& submitted) {
  if (!submitted.has_running()) return nullptr;
  const v1::EarlierStart& start = submitted.running();
  return std::make_shared<const EarlierStart>(EarlierStart{
      start.time(), FromWire(start.nodes()), FromWire(start.shares()), start.gpus_per_node()});
}

void EventToWire(const Event& event, v1::Event& out) {
  out.set_time(event.time);
  out.set_trigger(event.trigger);
  std::visit(
      Overloaded{[&](const JobEnded& what) {
                   v1::JobEnded& ended = *out.mutable_ended();
                   ended.set_job(Raw(what.job));
                   ended.set_outcome(EnumToWire(what.outcome));
                   ToWire(what.nodes.ranges(), *ended.mutable_nodes());
                 },
                 [&](const JobResized& what) {
                   v1::JobResized& resized = *out.mutable_resized();
                   resized.set_job(Raw(what.job));
                   resized.set_gpus_per_node(what.gpus_per_node);
                   ToWire(what.nodes.ranges(), *resized.mutable_nodes());
                   ToWire(what.shares, *resized.mutable_shares());
                 },
                 [&](const JobStarted& what) { out.mutable_started()->set_job(Raw(what.job)); },
                 [&](const ResizeRequested& what) {
                   out.mutable_resize_requested()->set_job(Raw(what.job));
                   out.mutable_resize_requested()->set_num_nodes(what.num_nodes);
                   out.mutable_resize_requested()->set_progress(what.progress);
                 },
                 [&](const SchedulingPoint& what) {
                   out.mutable_scheduling_point()->set_job(Raw(what.job));
                   out.mutable_scheduling_point()->set_progress(what.progress);
                 },
                 [&](const JobSubmitted& what) {
                   out.mutable_submitted()->set_job(Raw(what.job));
                   out.mutable_submitted()->set_held(what.held);
                   ToWire(*what.request, *out.mutable_submitted()->mutable_request());
                   if (what.eligibility)
                     ToWire(*what.eligibility, *out.mutable_submitted()->mutable_eligibility());
                   if (what.running)
                     EarlierStartToWire(*what.running, *out.mutable_submitted()->mutable_running());
                 },
                 [&](const JobQueued& what) {
                   v1::JobQueued& queued = *out.mutable_queued();
                   queued.set_job(Raw(what.job));
                   queued.set_requeued(what.requeued);
                   queued.set_progress(what.progress);
                 },
                 [&](const NodesChanged& what) {
                   v1::NodesChanged& changed = *out.mutable_nodes_changed();
                   ToWire(what.nodes.ranges(), *changed.mutable_nodes());
                   changed.set_availability(EnumToWire(what.availability));
                 },
                 [&](const PowerChanged& what) { ToWire(what, *out.mutable_power_changed()); },
                 [&](const ReservationEnded& what) {
                   out.mutable_reservation_ended()->set_name(WireText(what.name));
                 },
                 [&](const WakeUp& what) { out.mutable_wake_up()->set_periodic(what.periodic); }},
      event.what);
}

// Empty for a kind that a later server has added.
std::optional<What> EventFromWire(const v1::Event& event) {
  switch (event.kind_case()) {
    case v1::Event::kEnded:
      return JobEnded{JobIndex{event.ended().job()},
                      EnumFromWire<JobOutcome>(event.ended().outcome()),
                      FromWire(event.ended().nodes())};
    case v1::Event::kResized:
      return JobResized{JobIndex{event.resized().job()}, FromWire(event.resized().nodes()),
                        event.resized().gpus_per_node(), FromWire(event.resized().shares())};
    case v1::Event::kStarted:
      return JobStarted{JobIndex{event.started().job()}};
    case v1::Event::kResizeRequested:
      return ResizeRequested{JobIndex{event.resize_requested().job()},
                             event.resize_requested().num_nodes(),
                             event.resize_requested().progress()};
    case v1::Event::kSchedulingPoint:
      return SchedulingPoint{JobIndex{event.scheduling_point().job()},
                             event.scheduling_point().progress()};
    case v1::Event::kSubmitted:
      return JobSubmitted{
          JobIndex{event.submitted().job()},
          std::make_shared<const JobRequest>(FromWire(event.submitted().request())),
          event.submitted().held(),
          event.submitted().has_eligibility()
              ? std::make_shared<const Eligibility>(FromWire(event.submitted().eligibility()))
              : nullptr,
          EarlierStartOf(event.submitted())};
    case v1::Event::kQueued:
      return JobQueued{JobIndex{event.queued().job()}, event.queued().requeued(),
                       event.queued().progress()};
    case v1::Event::kNodesChanged:
      return NodesChanged{NodeSet(FromWire(event.nodes_changed().nodes())),
                          EnumFromWire<Availability>(event.nodes_changed().availability())};
    case v1::Event::kPowerChanged:
      return FromWire(event.power_changed());
    case v1::Event::kReservationEnded:
      return ReservationEnded{event.reservation_ended().name()};
    case v1::Event::kWakeUp:
      return WakeUp{event.wake_up().periodic()};
    case v1::Event::KIND_NOT_SET:
      break;
  }
  return std::nullopt;
}

void DrawToWire(const PowerDraw& draw, v1::PowerDraw& out) {
  out.set_watts(draw.watts);
  for (const JobDraw& job : draw.jobs) {
    v1::JobDraw& entry = *out.add_jobs();
    entry.set_job(Raw(job.job));
    entry.set_watts(job.watts);
    entry.set_peak_watts(job.peak_watts);
  }
}

PowerDraw DrawFromWire(const v1::PowerDraw& message) {
  PowerDraw draw{.watts = message.watts()};
  for (const v1::JobDraw& job : message.jobs())
    draw.jobs.push_back({JobIndex{job.job()}, job.watts(), job.peak_watts()});
  return draw;
}

}  // namespace

void ToWire(const StepReply& reply, v1::StepResponse& out) {
  out.set_time(reply.time);
  out.mutable_lapsed_decisions()->Add(reply.lapsed_decisions.begin(), reply.lapsed_decisions.end());
  out.set_status(EnumToWire(reply.status));
  for (const Event& event : reply.events) EventToWire(event, *out.add_events());
  if (!reply.gone_nodes.empty())
    ToWire(reply.gone_nodes.ranges(), *out.mutable_events()->rbegin()->mutable_gone_nodes());
  ToWire(reply.counts, *out.mutable_counts());
  ToWire(reply.free_trees, *out.mutable_free_trees());
  if (reply.file_system_load) ToWire(*reply.file_system_load, *out.mutable_file_system_load());
  if (reply.next_event_time) out.set_next_event_time(*reply.next_event_time);
  if (reply.power_draw) DrawToWire(*reply.power_draw, *out.mutable_power_draw());
}

void FromWire(const v1::StepResponse& response, StepReply& reply) {
  reply.time = response.time();
  reply.lapsed_decisions.assign(response.lapsed_decisions().begin(),
                                response.lapsed_decisions().end());
  reply.status = EnumFromWire<RunStatus>(response.status());
  reply.events.clear();
  reply.gone_nodes = {};
  for (const v1::Event& event : response.events()) {
    if (event.gone_nodes_size() > 0) reply.gone_nodes = NodeSet(FromWire(event.gone_nodes()));
    if (std::optional<What> what = EventFromWire(event)) {
      reply.events.push_back({event.time(), *std::move(what), event.trigger()});
    }
  }
  reply.counts = FromWire(response.counts());
  reply.free_trees = FromWire(response.free_trees());
  reply.file_system_load.reset();
  reply.next_event_time.reset();
  if (response.has_file_system_load())
    reply.file_system_load = FromWire(response.file_system_load());
  if (response.has_next_event_time()) reply.next_event_time = response.next_event_time();
  reply.power_draw.reset();
  if (response.has_power_draw()) reply.power_draw = DrawFromWire(response.power_draw());
}

}  // namespace batchloop
