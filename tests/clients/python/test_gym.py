import gymnasium
import numpy as np
import pytest
from conftest import ROOT, in_memory, outside_data, sleeper, swf
from gymnasium.utils.env_checker import check_env
from served import first_fit
from shared_nodes import job, mixed_jobs, on_site

import batchloop
import batchloop.gym

SELECT, MALLEABLE = "batchloop/SelectJob-v0", "batchloop/Malleable-v0"
LUBLIN = {"generate": "lublin", "jobs": 300, "nodes": 64, "episode_jobs": 20}
BOTH = [(SELECT, LUBLIN), (MALLEABLE, {**LUBLIN, "malleable": 0.2})]


def first_allowed(observation, mask):
    return mask.argmax(axis=-1)


def play(env, choose=first_allowed, **reset):
    """The sum of the rewards, and the last info."""
    observation, info = env.reset(**reset)
    total = 0
    while "summary" not in info:
        observation, reward, *_, info = env.step(choose(observation, info["action_mask"]))
        total += reward
    return total, info


@pytest.mark.parametrize(("name", "options"), BOTH)
def test_gymnasiums_checker_accepts_it(name, options):
    with gymnasium.make(name, **options) as env:
        check_env(env.unwrapped)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize(("name", "options"), BOTH)
def test_the_native_vector_equals_single_environments_side_by_side(name, options, mode):
    native = gymnasium.make_vec(name, 3, autoreset_mode=mode, **options)
    singles = gymnasium.make_vec(name, 3, "sync", {"autoreset_mode": mode}, **options)
    assert isinstance(native, batchloop.gym.SchedulingVectorEnv)
    np.testing.assert_array_equal(native.reset(seed=5)[0], singles.reset(seed=5)[0])
    ends = 0
    while ends < 7:
        actions = first_allowed(None, native.action_masks())
        *ours, info = native.step(actions)
        *theirs, other_info = singles.step(actions)
        np.testing.assert_equal(ours, theirs)
        np.testing.assert_equal(info["action_mask"], other_info["action_mask"])
        ends += ours[2].sum()


@pytest.mark.parametrize("dense", [True, False])
@pytest.mark.parametrize(
    ("reward", "key", "factor"),
    [
        ("slowdown", "mean_bounded_slowdown", -1),
        ("wait", "mean_waiting_time", -1),
        ("utilization", "utilization", 1),
        ("energy", "energy_joules", -1 / 3.6e6),
    ],
)
def test_rewards_add_up_to_the_objective(reward, key, factor, dense):
    platform = ROOT / "tests/data/batsim/10_energy_static_pstates/platform.xml"
    options = {"generate": "lublin", "platform": platform, "episode_jobs": 30}
    with gymnasium.make(SELECT, reward=reward, dense=dense, **options) as env:
        env.reset(seed=1)
        rewards, over = [], False
        while not over:
            _, earned, over, _, info = env.step(env.unwrapped.action_masks().argmax())
            rewards.append(earned)
    assert sum(rewards) == pytest.approx(factor * info["summary"][key])
    assert rewards[-1] != 0 or dense
    assert (np.count_nonzero(rewards) > 5) == dense


def test_an_observation_shows_walltimes_and_no_run_times():
    def first_frames(run_time):
        with gymnasium.make(SELECT, **in_memory(4, swf((0, run_time, 3, 999), (0, 5, 2)))) as env:
            return env.reset(seed=0)[0]

    seen = first_frames(10)
    np.testing.assert_array_equal(seen, first_frames(500))
    assert seen.shape == (128, 8)
    assert seen[0, :7] == pytest.approx([1, 0, 3 / 7, 0.75, 1, 0, 1])
    assert not seen[2:].any()


def test_a_masked_action_waits_and_waiting_for_nothing_truncates():
    with gymnasium.make(SELECT, **in_memory(2, swf((0, 10, 1), (7, 10, 1)))) as env:
        assert np.flatnonzero(env.reset()[1]["action_mask"]).tolist() == [0, 128]
        *_, info = env.step(5)
        assert (info["time"], np.flatnonzero(info["action_mask"]).tolist()) == (7, [0, 1])
        assert env.step(128)[2:4] == (False, True)


def test_sizes_are_chosen_at_the_start_and_at_scheduling_points():
    jobs = [sleeper("malleable", 1, 4, seconds="12 / num_nodes")]
    with gymnasium.make(MALLEABLE, size_levels=4, **in_memory(4, jobs)) as env:
        env.reset()
        observation, *_, info = env.step(0)
        assert (info["time"], observation[0, 10]) == (12, 0.25)
        assert info["action_mask"][:4].tolist() == [False, True, True, True]
        assert env.step(3)[4]["time"] == 15
        assert env.step(1)[4]["summary"]["makespan"] == 21


def test_training_and_test_windows_do_not_meet():
    def firsts(split):
        with gymnasium.make(SELECT, split=split, **LUBLIN) as env:
            return {env.reset(seed=seed)[1]["first_job"] for seed in range(100)}

    assert max(firsts("train")) + 20 <= 240 <= min(firsts("test"))


@pytest.mark.parametrize(("rule", "policy"), [("hold", "fcfs"), ("backfill", "easy")])
def test_picking_the_oldest_job_equals_a_built_in_policy(rule, policy):
    with gymnasium.make(SELECT, **{**LUBLIN, "episode_jobs": 200, rule: True}) as env:
        _, info = play(env, seed=3)
        assert info["summary"] == env.unwrapped.baseline(policy)


def test_bad_options_are_named():
    for options, words in [
        ({"reward": "speed"}, "one of slowdown"),
        ({"reward": "energy"}, "wattage_per_state"),
        ({"engine": "simgrid"}, "fast engine"),
        ({"parameters": "placement=near"}, "contiguous"),
    ]:
        with pytest.raises(batchloop.BadInputError, match=words):
            gymnasium.make(SELECT, **LUBLIN, **options)
    with pytest.raises(batchloop.LimitError):
        gymnasium.make_vec(SELECT, 5000, **LUBLIN)


def test_holding_gives_the_published_row_of_rlscheduler():
    log = outside_data("traces/lublin_256.swf")
    options = {"workload": log, "nodes": 256, "episode_jobs": 1024, "queue_slots": 1024}

    def shortest(observation, mask):
        return np.where(mask[:-1], observation[:, 2], 2).argmin()

    rows = []
    with gymnasium.make(SELECT, hold=True, **options) as env:
        for first in (1981, 2756, 4299, 8850, 3316, 2714, 5228, 7762, 4022, 7085):
            window = {"options": {"first_job": first}}
            played = [-play(env, agent, **window)[0] for agent in (first_allowed, shortest)]
            built_in = [env.unwrapped.baseline(f"{name}:hold=yes") for name in ("sjf", "f1")]
            rows.append(played + [summary["mean_bounded_slowdown"] for summary in built_in])
    assert np.mean(rows, axis=0) == pytest.approx([7273.77, 277.35, 277.35, 258.37], rel=0.01)


def test_an_observation_has_the_resources_of_shared_nodes():
    def asking(seconds, gpus):
        return job(0, seconds, num_cores=4, num_gpus_per_node=gpus, memory_per_node="24G")

    jobs = asking(989, 3), asking(89, 3), asking(5, 2), asking(5, 1)
    with gymnasium.make(SELECT, queue_slots=4, **on_site(*jobs)) as env:
        env.reset(seed=0)
        env.step(0)
        rows, *_, info = env.step(0)
    # Each of the two nodes with GPUs has one left, and the first is vacated after 99 s.
    assert info["action_mask"].tolist() == [False, True, False, False, True]
    np.testing.assert_allclose(rows[:2, 4:7], [[0, 2 / 7, 4 / 6], [1, 0, 4 / 6]], rtol=1e-5)
    taken, free = [4 / 72, 2 / 8, 24 / 480], [64 / 72, 2 / 8, 432 / 480]
    np.testing.assert_allclose(rows[0, 8:], [*taken, *free, 2 / 6], rtol=1e-5)


@pytest.mark.parametrize("allocate", ["nodes", "shares"])
def test_the_mask_allows_the_jobs_that_fit_on_unequal_nodes(allocate):
    scenario = on_site(*mixed_jobs(80), allocate=allocate)
    with gymnasium.make(SELECT, **scenario) as env:
        summary = play(env, seed=0)[1]["summary"]
    expected = batchloop.run(first_fit, **scenario).summary
    assert summary["completed"] == 80
    assert summary["mean_waiting_time"] == pytest.approx(expected["mean_waiting_time"])


@pytest.mark.parametrize("allocate", ["nodes", "shares"])
@pytest.mark.parametrize(("name", "options"), [(SELECT, {"backfill": True}), (MALLEABLE, {})])
def test_random_choices_finish_an_episode_on_unequal_nodes(name, options, allocate):
    draw = np.random.default_rng(1)

    def choose(observation, mask):
        assert observation in env.observation_space
        return draw.choice(np.flatnonzero(mask))

    scenario = on_site(*mixed_jobs(60, malleable=0.3), allocate=allocate)
    with gymnasium.make(name, **scenario, **options) as env:
        assert env.observation_space.shape[1] == (15 if name == SELECT else 19)
        summary = play(env, choose, seed=0)[1]["summary"]
    assert summary["completed"] + summary["killed"] == 60
