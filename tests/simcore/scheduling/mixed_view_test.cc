// Holds a mixed ClusterView to the simulator: what it offers is accepted, and it misses no room.
#include <fmt/format.h>

#include "simcore/scheduling/backfill.h"
#include "simcore/scheduling/policy.h"
#include "tests/simcore/scheduling/steered.h"
#include "tests/support/random.h"
#include "tests/support/unequal_nodes.h"

namespace batchloop {
namespace {

BuiltScenario RandomScenario() {
  std::vector<SubmitJob> jobs;
  for (int count = 0; count < 12; ++count) {
    const NodeShare each{Pick(1, 4), Pick(0, 3) / 3, Pick(0, 8) * kGiB};
    jobs.push_back(Asks(Pick(1, 2), each, Pick(5, 60), PickFrom<double>({70, 200, kNever})));
    jobs.back().request.user = PickFrom<std::string>({"owner", "other"});
  }
  return {MachineOf({{2, {4, 0, 8 * kGiB}}, {3, {8, 2, 16 * kGiB}}}),
          PickFrom<Allocate>({Allocate::kShares, Allocate::kShares, Allocate::kNodes}), jobs};
}

void ReserveIfAccepted(const std::string& name, Steered& run) {
  const double start = run.view.now() + Pick(0, 100);
  const uint32_t node = Pick(0, 4);
  AdvanceReservation reservation{name, start, start + Pick(1, 50), Nodes(node, node), {}, "owner"};
  if (run.simulation->info().allocates_shares && Pick(0, 1) == 1)
    reservation.shares = {{1, {Pick(1, 4), 0, Pick(0, 8) * kGiB}}};
  if (VerdictOn(*run.simulation, {MakeReservation{reservation}}) == "accepted")
    run.view.Reserve(reservation);
}

TEST(MixedView, FitsExactlyTheJobsThatOnlyTheSchedulerKeepsWaiting) {
  int resumed = 0;
  int kept_by_reservations = 0;
  CheckProperty(300, [&] {
    Steered run(RandomScenario().Open());
    ClusterView& view = run.view;
    run.AdvanceBy(0);
    for (int step = 0; step < 60 && run.reply.status != RunStatus::kFinished; ++step) {
      const std::vector<JobIndex> waiting = view.queue().First(SIZE_MAX);
      for (const JobIndex job : waiting) {
        const WaitReason reason = Must(run.simulation->WhyWaiting(job));
        Require(view.Fits(job) == (reason.cause == WaitCause::kScheduler), reason.text);
        kept_by_reservations += reason.cause == WaitCause::kReservation ? 1 : 0;
      }
      if (Pick(0, 5) == 0) ReserveIfAccepted(fmt::format("r{}", step), run);
      if (!view.reservations().empty() && Pick(0, 15) == 0)
        view.Unreserve(view.reservations().entries().front().reservation.name);
      if (!view.suspended().empty() && view.CanResume(view.suspended().begin()->first)) {
        view.Resume(view.suspended().begin()->first);
        ++resumed;
      }
      if (!view.running().empty() && Pick(0, 3) == 0) {
        if (const JobIndex job = view.running().begin()->first.second; view.IsSettled(job))
          view.Suspend(job);
      }
      if (!waiting.empty() && Pick(0, 1) == 0) StartIfItFits(PickFrom(waiting), view);
      if (Pick(0, 5) == 0) {
        StartInOrder(view);
        BackfillInOrder(view);
      }
      run.AdvanceBy(Pick(0, 6));
    }
  });
  EXPECT_GT(resumed, 100);
  EXPECT_GT(kept_by_reservations, 100);
}

TEST(MixedView, AJobResumesElsewhereAndFreesItsMemory) {
  Steered run(BuiltScenario{MachineOf({{2, {4, 0, 8 * kGiB}}}),
                            Allocate::kShares,
                            {Asks(1, {1, 0, 6 * kGiB}, 100, 100), Asks(2, {1, 0, 4 * kGiB})}}
                  .Open());
  const JobIndex job{0};
  run.AdvanceBy(0);
  run.view.Start(job, 1);
  run.AdvanceBy(30);
  run.view.Suspend(job);
  EXPECT_EQ(run.view.OpenTo(JobIndex{1}), NodeSet(Nodes(1, 1)));
  run.AdvanceBy(10);
  run.view.ResumeOn(job, Nodes(1, 1));
  EXPECT_EQ(run.view.OpenTo(JobIndex{1}), NodeSet(Nodes(0, 0)));
  EXPECT_EQ(run.view.job(job).limit, 110);
  run.AdvanceBy(10);
  EXPECT_EQ(Must(run.simulation->GetState()).jobs.at(0).nodes, Nodes(1, 1));
}

}  // namespace
}  // namespace batchloop
