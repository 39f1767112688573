#include "simcore/model/reservation_book.h"

#include "tests/support/matchers.h"

namespace batchloop {
namespace {

AdvanceReservation CoresFor(const char* user, double start, double end, uint32_t cores) {
  return {fmt::format("{} from {}", user, start), start, end, {{0, 2}}, {{2, {cores}}}, user};
}

TEST(ReservationBook, BindsOnlyTheJobsOfOthersThatReachPastItsStart) {
  ReservationBook book;
  book.Add({.name = "course", .start = 100, .end = 200, .nodes = {{2, 4}}, .account = "lab"});
  const JobRequest other{.user = "ann"};
  EXPECT_TRUE(book.NodesReservedFrom(other, 100).empty());
  EXPECT_EQ(book.NodesReservedFrom(other, 101), NodeSet(NodeRange{2, 4}));
  EXPECT_TRUE(book.NodesReservedFrom({.account = "lab"}, kNever).empty());
  EXPECT_TRUE(book.KeptFrom({}, kNever, 3).Covers({1'000'000, 1024, kUnlimitedMemory}));
  EXPECT_EQ(book.KeptFrom({}, kNever, 1), NodeShare{});
  book.Remove("course");
  EXPECT_TRUE(book.empty());
}

TEST(ReservationBook, KeepsOnlyWhatItsOwnerDoesNotUse) {
  ReservationBook book;
  book.Add(CoresFor("ann", 0, 100, 4));
  const JobRequest own{.user = "ann"};
  const JobRequest other{.user = "bob"};
  book.NoteHeld(other, {0, 2}, {2});
  book.NoteHeld(own, {1, 3}, {3});
  EXPECT_EQ(book.KeptFrom(other, 50, 0).cores, 4);
  EXPECT_EQ(book.KeptFrom(other, 50, 1).cores, 1);
  book.NoteHeld(own, {1, 2}, {3});
  EXPECT_EQ(book.KeptFrom(other, 50, 1).cores, 0);
  book.NoteReleased(own, {1, 3}, {3});
  EXPECT_EQ(book.KeptFrom(other, 50, 1).cores, 1);
}

TEST(ReservationBook, ReservationsAddUpOnlyWhileTheyOverlap) {
  ReservationBook book;
  book.Add(CoresFor("ann", 0, 100, 4));
  book.Add(CoresFor("ann", 100, 200, 3));
  EXPECT_EQ(book.KeptFrom({}, kNever, 0).cores, 4);
  book.Add(CoresFor("bob", 150, kNever, 2));
  EXPECT_EQ(book.KeptFrom({}, kNever, 0).cores, 5);
  EXPECT_EQ(book.KeptFrom({}, 150, 0).cores, 4);
}

}  // namespace
}  // namespace batchloop
