#include "tests/support/unequal_nodes.h"

namespace batchloop {
namespace {

std::unique_ptr<Simulation> StartOnTwoNodes(const std::vector<SubmitJob>& jobs,
                                            Allocate allocate = Allocate::kShares) {
  return BuiltScenario(MachineOf({{2, {8, 0, 32 * kGiB}}}), allocate, jobs).Begin();
}

SubmitJob Of(const char* user, SubmitJob job) {
  job.request.user = user;
  return job;
}

// Of node 0, for the user "ann". With no cores it is for the whole node.
MakeReservation Reserve(const char* name, double start, double end, uint32_t cores = 0) {
  return {
      {name, start, end, Nodes(0, 0), cores > 0 ? NodeShares{{1, {cores}}} : NodeShares{}, "ann"}};
}

TEST(Reservations, KeepWholeNodesFromJobsOfOthersThatReachPastTheStart) {
  for (const Allocate allocate : {Allocate::kNodes, Allocate::kShares}) {
    const auto simulation = StartOnTwoNodes(
        {Asks(1, {}, 10, 50), Asks(1, {}, 10, 51), Asks(1, {}, 10), Of("ann", Asks(1, {}))},
        allocate);
    const MakeReservation make = Reserve("course", 50, 200);
    EXPECT_THAT(VerdictOn(*simulation, {make, Start(1, 0, 0)}), IsRefusal("reserved", "course"));
    Decide(*simulation, {make});
    EXPECT_THAT(Must(simulation->GetState()).reservations, ElementsAre(make.reservation));
    EXPECT_EQ(VerdictOn(*simulation, {Start(0, 0, 0), Start(1, 1, 1)}), "accepted");
    EXPECT_THAT(VerdictOn(*simulation, {Start(2, 0, 0)}), IsRefusal("reserved", "node 0"));
    EXPECT_EQ(VerdictOn(*simulation, {Start(3, 0, 0)}), "accepted");
    EXPECT_EQ(VerdictOn(*simulation, {CancelReservation{"course"}, Start(2, 0, 0)}), "accepted");
  }
}

TEST(Reservations, TheOwnersJobsUseUpTheReservedShareFirst) {
  const auto simulation = StartOnTwoNodes({Of("ann", Asks(1, {3})), Asks(1, {4}), Asks(1, {5})});
  const std::vector<Decision> both = {StartOn(0, 0, 0, {3}), Reserve("half", 0, kNever, 4)};
  EXPECT_EQ(VerdictOn(*simulation, {both[0], both[1], StartOn(1, 0, 0, {4})}), "accepted");
  EXPECT_EQ(VerdictOn(*simulation, {both[1], both[0], StartOn(1, 0, 0, {4})}), "accepted");
  Decide(*simulation, both);
  const auto expect_room_for_four = [&] {
    EXPECT_EQ(VerdictOn(*simulation, {StartOn(1, 0, 0, {4})}), "accepted");
    EXPECT_THAT(VerdictOn(*simulation, {StartOn(2, 0, 0, {5})}),
                IsRefusal("reserved", "5 needed, 4 free"));
  };
  expect_room_for_four();
  EXPECT_THAT(VerdictOn(*simulation, {KillJob{}, StartOn(2, 0, 0, {5})}), HasSubstr("4 free"));
  EXPECT_EQ(Describe(Step(*simulation)), "100: ended 0");
  expect_room_for_four();
}

TEST(Reservations, AJobThatWaitsForTheEndOfOneHasNotStalled) {
  const auto simulation = StartOnTwoNodes({Asks(2, {})}, Allocate::kNodes);
  EXPECT_EQ(Step(*simulation, {Reserve("course", 50, 200)}, 10).status, RunStatus::kRunning);
  const StepReply reply = Step(*simulation, {Subscribe{{false, false, false, false}}});
  EXPECT_EQ(reply.status, RunStatus::kRunning);
  EXPECT_THAT(reply.events, ElementsAre(Event{200, ReservationEnded{"course"}, true}));
  EXPECT_THAT(VerdictOn(*simulation, {CancelReservation{"course"}}),
              IsRefusal("bad_reservation", "has ended"));
  EXPECT_EQ(Describe(Step(*simulation, {Reserve("course", 0, 900), CancelReservation{"course"}})),
            "200: stalled");
}

TEST(Reservations, NeedRoomBesideJobsAndOtherReservations) {
  const auto simulation = StartOnTwoNodes({Asks(1, {5, 0, kGiB}, 100, 100)});
  Decide(*simulation, {StartOn(0, 0, 0, {5, 0, kGiB})});
  EXPECT_THAT(VerdictOn(*simulation, {Reserve("a", 99, 200, 4)}),
              IsRefusal("busy_cores", "node 0 (node0) is short of cores: 4 needed, 3 free"));
  EXPECT_EQ(VerdictOn(*simulation, {Reserve("a", 100, 200)}), "accepted");
  EXPECT_THAT(VerdictOn(*simulation, {Suspend(0), Reserve("a", 100, 200)}),
              IsRefusal("busy_memory", "32G needed, 31G free"));
  EXPECT_THAT(VerdictOn(*simulation, {Reserve("a", 100, 200, 9)}), IsRefusal("hardware", "8 free"));
  Decide(*simulation, {Reserve("a", 100, 200, 4), Reserve("b", 200, 300, 4)});
  EXPECT_EQ(VerdictOn(*simulation, {Reserve("c", 100, 300, 4)}), "accepted");
  EXPECT_THAT(VerdictOn(*simulation, {Reserve("c", 250, 400, 5)}), IsRefusal("reserved", "\"b\""));
}

TEST(Reservations, BindAJobThatGrowsOrResumesByWhatIsLeftOfItsWalltime) {
  SubmitJob grows = Malleable({1, 2}, {.cores_per_node = {1, 1}});
  grows.request.walltime = 150;
  const auto simulation = StartOnTwoNodes({grows, Asks(1, {1}, 60, 60)});
  Step(*simulation, {StartOn(0, 1, 1, {1}), StartOn(1, 0, 0, {1}), Reserve("a", 62, 200)}, 5);
  EXPECT_THAT(VerdictOn(*simulation, {ResizeOn(0, 0, 1, {1})}), IsRefusal("reserved", "node 0"));
  Step(*simulation, {Suspend(1)}, 7);
  EXPECT_EQ(VerdictOn(*simulation, {Resume(1)}), "accepted");
  Step(*simulation, {}, 8);
  EXPECT_THAT(VerdictOn(*simulation, {Resume(1)}), IsRefusal("reserved", "node 0"));
}

TEST(Reservations, ABadOneIsRefusedWithItsCause) {
  const auto simulation = StartOnTwoNodes({Asks(1, {})});
  Step(*simulation, {Reserve("a", 500, 600)}, 100);
  MakeReservation uneven = Reserve("b", 0, 200, 1);
  uneven.reservation.nodes = Nodes(0, 1);
  for (const auto& [make, cause] : {std::pair{Reserve("a", 700, 800), "already"},
                                    {Reserve("", 700, 800), "a name"},
                                    {Reserve("b", 0, 100), "an end"},
                                    {Reserve("b", 300, 300), "an end"},
                                    {Reserve("b", std::nan(""), 300), "a start"},
                                    {uneven, "shares for 2 nodes"}}) {
    EXPECT_THAT(VerdictOn(*simulation, {make}), IsRefusal("bad_reservation", cause));
  }
  uneven.reservation.nodes = Nodes(2, 2);
  EXPECT_THAT(VerdictOn(*simulation, {uneven}), IsRefusal("bad_nodes", "no node 2"));
}

}  // namespace
}  // namespace batchloop
