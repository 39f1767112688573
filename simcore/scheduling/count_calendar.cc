#include "simcore/model/instants.h"
#include "simcore/scheduling/calendar.h"
#include "simcore/scheduling/capacity_plan.h"

namespace batchloop {

namespace {

class CountCalendar final : public RoomCalendar {
 public:
  explicit CountCalendar(ClusterView& view) : view_(view) {}

  bool Open(const Starts& booked) override {
    plan_ = CapacityPlan(view_.now(), view_.FreeNodes());
    for (const auto& [key, nodes] : view_.running()) {
      const auto [limit, job] = key;
      const int64_t back = view_.out_of_service().empty() ? nodes : view_.NodesOf(job, 0);
      plan_.Take(std::max(limit, CapacityPlan::EndOf(view_.now(), 0)), kNever, -back);
    }
    for (const Outage& window : view_.maintenance()) {
      const int64_t nodes = NodesLostIn(window);
      if (ComesBefore(view_.now(), window.start)) {
        plan_.Take(window.start, window.end, nodes);
      } else {
        plan_.Take(window.end, kNever, -nodes);
      }
    }
    for (const auto& [job, start] : booked) Book(job, start);
    return true;
  }

  bool MayMoveUp(JobIndex /*job*/, double /*start*/) override { return true; }
  void Withdraw(JobIndex job, double start) override { Take(view_.job(job), start, -1); }
  void Book(JobIndex job, double start) override { Take(view_.job(job), start, 1); }

  double FirstFit(JobIndex index) override {
    const ClusterView::Job& job = view_.job(index);
    if (job.seconds != kNever || view_.maintenance().empty())
      return plan_.FirstFit(job.request->nodes.min, job.seconds);
    // A job without a planned end would fit only after the last maintenance, so it takes its
    // chance.
    CapacityPlan undisturbed = plan_;
    for (const Outage& window : view_.maintenance()) {
      if (ComesBefore(view_.now(), window.start))
        undisturbed.Take(window.start, window.end, -NodesLostIn(window));
    }
    return undisturbed.FirstFit(job.request->nodes.min, kNever);
  }

  void Start(JobIndex job) override {
    if (view_.Fits(job)) view_.Start(job, view_.job(job).request->nodes.min);
  }

 private:
  int64_t NodesLostIn(const Outage& window) const {
    return window.nodes.Intersection(view_.NodesWith(0)).size();
  }

  void Take(const ClusterView::Job& job, double start, int64_t sign) {
    plan_.Take(start, CapacityPlan::EndOf(start, job.seconds), sign * job.request->nodes.min);
  }

  ClusterView& view_;
  CapacityPlan plan_{0, 0};
};

}  // namespace

std::unique_ptr<RoomCalendar> RoomCalendar::OfCounts(ClusterView& view) {
  return std::make_unique<CountCalendar>(view);
}

}  // namespace batchloop
