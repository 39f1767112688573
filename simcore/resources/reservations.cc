#include "simcore/resources/reservations.h"

#include <algorithm>
#include <string>
#include <vector>

namespace batchloop {

void NotePromise(const JobRequest& request, const Footprint& before, const Footprint& after,
                 ReservationBook& book) {
  if (!book.CountsUseBy(request)) return;
  for (const auto& [nodes, share] : before) book.NoteReleased(request, nodes, share);
  for (const auto& [nodes, share] : after) book.NoteHeld(request, nodes, share);
}

void NoteEarlierPromise(const JobRequest& request, const Footprint& promised,
                        ReservationBook& book) {
  for (const auto& [nodes, share] : promised) book.NoteHeldInNewest(request, nodes, share);
}

void Reservations::Add(const AdvanceReservation& reservation) {
  book_.Add(reservation);
  next_end_ = std::min(next_end_, reservation.end - origin_);
}

void Reservations::Remove(std::string_view name) {
  book_.Remove(name);
  next_end_ = kNever;
  for (const ReservationBook::Entry& entry : book_.entries())
    next_end_ = std::min(next_end_, entry.reservation.end - origin_);
}

void Reservations::HandleDue(double now, Outbox& outbox) {
  std::vector<std::string> ended;
  for (const ReservationBook::Entry& entry : book_.entries()) {
    if (entry.reservation.end - origin_ <= now) ended.push_back(entry.reservation.name);
  }
  for (std::string& name : ended) {
    Remove(name);
    outbox.Add(origin_ + now, ReservationEnded{std::move(name)});
  }
}

}  // namespace batchloop
