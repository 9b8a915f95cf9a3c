"""The Gymnasium adapter, and the tutorial's agent."""

import importlib

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from gymnasium.utils.env_checker import check_env
from harness import TUTORIAL

from cimba import random, sim
from cimba.gym import Environment


class Stall(sim.Model):
    """Each day it buys papers, and sells what it can."""

    price: sim.Param = 3
    days: sim.Param = 99
    profit: sim.FloatState
    demand: sim.State

    def seen(self):
        return np.array([self.demand, sim.now()], np.float32)

    @sim.process
    def trade(self):
        for _ in range(self.days):
            bought = yield sim.decide(self.seen(), policy=lambda _: 4)
            yield sim.hold(0.5)
            self.demand = random.dice(0, 9)
            self.profit += self.price * min(bought, self.demand) - bought
            yield sim.hold(0.5)
        sim.end_trial()


def environment(duration=20, final_observation=None, **params):
    exp = Stall().experiment(duration=duration, seed=1, **params)
    spaces = Box(0, 100, (2,)), Discrete(10)
    return Environment(
        exp, *spaces, score=lambda stall: stall.profit, final_observation=final_observation
    )


def play(env, **arguments):
    env.reset(**arguments)
    steps = [env.step(4)]
    while not any(steps[-1][2:4]):
        steps.append(env.step(4))
    return steps


def rewards(env, **arguments):
    return [step[1] for step in play(env, **arguments)]


def test_it_passes_gymnasiums_checks():
    spec = gymnasium.envs.registration.EnvSpec("Stall-v0", environment)
    check_env(gymnasium.make(spec).unwrapped)


def test_rewards_add_up_to_the_result_of_an_unstepped_trial():
    env = environment(price=[3, 5], replications=2)
    exp = env._experiment
    steps = play(env, options={"index": 2})
    *_, info = steps[-1]
    assert len(steps) == info["time"] == 20
    demands = [*(step[0][0] for step in steps[:-1]), info["results"]["demand"]]
    assert [step[1] for step in steps] == [5 * min(4, demand) - 4 for demand in demands]
    twin = exp.start(2, seed=env.trial.seed)
    while decision := twin.run():
        decision.answer(4)
    assert sum(step[1] for step in steps) == info["results"]["profit"] == twin.model.profit


def test_episodes_differ_and_follow_the_seed():
    env = environment()
    first, second = rewards(env), rewards(env)
    assert first != second
    assert first == rewards(environment()) == rewards(env, seed=1) != rewards(env, seed=2)


@pytest.mark.parametrize(
    ("duration", "days", "ending"),
    [(5, 99, (False, True)), (5, 3, (True, False)), (None, 3, (True, False))],
)
def test_only_the_end_of_the_duration_truncates(duration, days, ending):
    assert play(environment(duration, days=days))[-1][2:4] == ending


def test_the_final_observation():
    assert play(environment(5))[-1][0][1] == 4
    assert play(environment(5, lambda stall: stall.days))[-1][0] == 99


def test_a_vector_of_environments_equals_each_alone():
    vector = gymnasium.vector.SyncVectorEnv([environment] * 3)
    vector.reset(seed=[5, 6, 7])
    together = np.array([vector.step([4, 4, 4])[1] for _ in range(20)])
    assert together.T.tolist() == [rewards(environment(), seed=seed) for seed in (5, 6, 7)]


def test_mistakes():
    env = environment()
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)
    with pytest.raises(ValueError, match="did you mean 'index'"):
        env.reset(options={"indx": 0})
    env.reset()
    with pytest.raises(ValueError, match="not in Discrete"):
        env.step(-1)
    play(env)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)
    with pytest.raises(RuntimeError, match="ended before any"):
        environment(days=0).reset()
    with pytest.raises(TypeError, match=r"model\.experiment"):
        Environment(Stall(), Discrete(1), Discrete(1), score=len)


def test_the_tutorials_agent_beats_the_classic_rules(monkeypatch):
    monkeypatch.syspath_prepend(TUTORIAL)
    tutorial = importlib.import_module("dispatch_agent")
    exp = tutorial.main(["--rounds", "3", "--duration", "400", "--replications", "12"])
    *rules, agent = exp.summary("cost_per_hour")["cost_per_hour"]
    assert agent < min(rules)
    first_come = tutorial.RULES["first come"]
    assert tutorial.episode(exp, exp["seed"][0], first_come) == exp["cost_per_hour"][0]
