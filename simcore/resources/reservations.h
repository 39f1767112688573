#pragma once

#include <string_view>

#include "simcore/model/reservation_book.h"
#include "simcore/resources/footprint.h"
#include "simcore/resources/outbox.h"

namespace batchloop {

// Tells `book` that a job is promised `after` in place of `before`.
void NotePromise(const JobRequest& request, const Footprint& before, const Footprint& after,
                 ReservationBook& book);
// Tells it of a promise that is older than its newest reservation.
void NoteEarlierPromise(const JobRequest& request, const Footprint& promised,
                        ReservationBook& book);

// The book of reservations, and the clock that ends them. That clock counts from `origin`.
class Reservations {
 public:
  explicit Reservations(double origin) : origin_(origin) {}

  const ReservationBook& book() const { return book_; }
  double NextDue() const { return next_end_; }

  // NoteEarlierPromise() must follow for each job that has one.
  void Add(const AdvanceReservation& reservation);
  void Remove(std::string_view name);
  // Ends those whose time has come, and announces each.
  void HandleDue(double now, Outbox& outbox);

  void NotePromise(const JobRequest& request, const Footprint& before, const Footprint& after) {
    batchloop::NotePromise(request, before, after, book_);
  }
  void NoteEarlierPromise(const JobRequest& request, const Footprint& promised) {
    batchloop::NoteEarlierPromise(request, promised, book_);
  }

 private:
  ReservationBook book_;
  double origin_;
  double next_end_ = kNever;
};

}  // namespace batchloop
