import numpy as np
import pytest
import scipy.stats

from batchloop.lab.sweep.paired import adjusted, compare


def of(baseline, case, **options):
    return compare(dict(enumerate(baseline)), dict(enumerate(case)), **options)


def test_a_difference_is_that_of_the_paired_t_test():
    baseline, case = [100, 220, 150, 90, 310], [80, 190, 140, 70, 270]
    found, expected = of(baseline, case), scipy.stats.ttest_rel(case, baseline)
    assert (found.low, found.high) == pytest.approx(expected.confidence_interval())
    assert found.p_value == pytest.approx(expected.pvalue)
    assert (found.difference, found.relative) == pytest.approx((-24, -24 / 174))
    assert (found.verdict, of(case, baseline).verdict) == ("lower", "higher")
    for end in (found.relative_low, found.relative_high):
        at_end = scipy.stats.ttest_rel(case, np.multiply(baseline, 1 + end))
        assert at_end.pvalue == pytest.approx(0.05)


def test_a_missing_run_drops_its_pair_and_shifts_no_other():
    found = compare({0: 10, 1: 500, 2: 30, 3: 7}, {0: 11, 2: 32, 3: float("nan"), 4: 900})
    assert (found.pairs, found.baseline, found.difference) == (2, 20, 1.5)
    assert compare({0: 1}, {1: 1}) is None


@pytest.mark.parametrize(
    ("baseline", "case", "verdict"),
    [
        ([5, 9, 7], [5, 9, 7], "same"),
        ([0, 0], [0, 0], "same"),
        ([0.1 + 0.2, 0.7], [0.3, 0.7], "same"),
        ([5, 5, 5], [4, 4, 4], "no interval"),
        ([5], [4], "no interval"),
    ],
)
def test_differences_that_never_vary_get_no_interval(baseline, case, verdict):
    (found,) = adjusted([of(baseline, case)])
    assert (found.verdict, found.low, found.relative_low, found.p_value) == (verdict, *[None] * 3)


def test_a_baseline_that_could_be_zero_gives_no_relative_interval():
    found = of([0, 0, 90], [1, 3, 50])
    assert found.low < found.high and found.relative_low is None
    assert of([0, 0, 0], [1, 3, 2]).relative is None


def test_replicates_that_overlap_widen_the_interval():
    baseline, case = [10, 12, 11, 15, 13, 9], [9, 10, 11, 12, 12, 7]
    apart, overlapping = of(baseline, case), of(baseline, case, independent=0.5)
    assert overlapping.low < apart.low < apart.high < overlapping.high
    assert of(baseline, case, independent=0.2).verdict == "no interval"


@pytest.mark.parametrize("count", [3, 10])
def test_intervals_cover_the_truth_95_times_in_100(count):
    random = np.random.default_rng(count)
    absolute = relative = 0
    for _ in range(1000):
        shared = random.normal(100, 8, count)
        found = of(shared + random.normal(0, 3, count), 0.8 * shared + random.normal(0, 3, count))
        absolute += found.low <= -20 <= found.high
        relative += found.relative_low <= -0.2 <= found.relative_high
    assert 930 <= absolute <= 970 and 930 <= relative <= 970


def test_many_comparisons_of_equal_cases_make_no_finding():
    random = np.random.default_rng(0)
    alone = together = 0
    for _ in range(200):
        # As skewed as the waits of windows are.
        baseline, *cases = random.lognormal(0, 1, 8) * random.lognormal(0, 0.2, (16, 8))
        found = [of(baseline, case) for case in cases]
        alone += any(one.is_finding for one in found)
        together += any(one.is_finding for one in adjusted(found))
    assert together <= 10 < alone


def test_a_steady_ratio_is_a_finding_however_much_the_replicates_vary():
    baseline = np.array([20, 45, 60, 110, 180, 260])
    found = of(baseline, baseline * [0.1, 0.08, 0.15, 0.1, 0.05, 0.12])
    unclear = of(baseline, baseline * [0.9, 1.1, 1, 0.8, 1.2, 1.05])
    assert 50 * found.p_value > 0.05
    assert adjusted([found, *[unclear] * 49])[0].verdict == "lower"


def test_holms_method_keeps_a_clear_difference_among_unclear_ones():
    baseline = [-10, 20, 30, 40]
    cases = [[-15, 15.1, 24.9, 35], [-11, 18, 29, 37.5], [-9, 19, 31, 38], baseline]
    found = [of(baseline, case) for case in cases]
    assert [one.verdict for one in found] == ["lower", "lower", "within the noise", "same"]
    found += found[2:3] * 2
    assert [one.verdict for one in adjusted(found)[:2]] == ["lower", "within the noise"]
    assert adjusted(found, 3)[0].p_value == pytest.approx(15 * found[0].p_value)
    assert adjusted(found)[1].p_value == pytest.approx(4 * found[1].p_value)
