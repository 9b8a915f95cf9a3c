"""A model that calls `sim.decide()`, as a Gymnasium environment. It needs `cimba[gym]`."""

import operator
from collections.abc import Callable
from copy import deepcopy
from typing import Any

from cimba._engine._errors import suggestion
from cimba.sim import Decision, Experiment, LiveTrial

try:
    import gymnasium
except ModuleNotFoundError as error:
    error.add_note('cimba.gym needs Gymnasium: pip install "cimba[gym]"')
    raise

__all__ = ["Environment"]


class Environment(gymnasium.Env[Any, Any]):
    """Each episode is a live trial of `experiment`, and each step answers one `sim.decide()`.

    What a process passes to `sim.decide()` is the observation, and the action is what it gets back.
    `score(model)` gives the total reward so far, so a step's reward is how much that has risen by
    the next decision. The last step has no decision to observe. It gives `final_observation(model)`
    or, without that function, the observation before. `compile` is as in `exp.start()`.

    An episode is truncated when its `duration` is up, and terminated if the trial ends sooner.
    `info` has the `"time"`, and at the end the trial's `"results"`. `trial` is the live trial.

    ```python
    from gymnasium.spaces import Discrete

    from cimba.gym import Environment


    class Stall(sim.Model):
        sold: sim.State

        @sim.process
        def seller(self):
            while True:
                self.sold += yield sim.decide(int(sim.now()))
                yield sim.hold(1)


    exp = Stall().experiment(duration=7)
    env = Environment(exp, Discrete(7), Discrete(3), score=lambda stall: stall.sold)
    day, info = env.reset(seed=1)
    day, reward, terminated, truncated, info = env.step(2)
    assert (day, reward) == (1, 2)
    env.close()
    ```
    """

    def __init__(
        self,
        experiment: Experiment,
        observation_space: gymnasium.Space[Any],
        action_space: gymnasium.Space[Any],
        *,
        score: Callable[[Any], float],
        final_observation: Callable[[Any], Any] | None = None,
        compile: bool = False,
    ):
        if not isinstance(experiment, Experiment):
            raise TypeError(f"give what model.experiment() returns, not {experiment!r}")
        if not callable(score):
            raise TypeError(f"score must be a function of the model, not {score!r}")
        self.observation_space, self.action_space = observation_space, action_space
        self.trial: LiveTrial | None = None
        self._experiment, self._compile = experiment, compile
        self._score_of, self._final_observation = score, final_observation
        self._score = 0.0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Start an episode, and run it to its first decision. Returns the observation and `info`.

        Each episode has a new seed, from a sequence that `seed` restarts; until one is given, the
        experiment's seed decides it. It has the parameters of the experiment's first trial, or of
        number `options["index"]`. Raises RuntimeError if the trial ends with no decision.
        """
        for name in (options or {}).keys() - {"index"}:
            raise ValueError(f"reset() has no option {name!r}{suggestion(str(name), ['index'])}")
        is_unseeded = seed is None and self._np_random is None
        super().reset(seed=self._experiment.seed if is_unseeded else seed)
        self.close()
        index, own_seed = (options or {}).get("index", 0), self.np_random.bit_generator.random_raw()
        self.trial = trial = self._experiment.start(index, seed=own_seed, compile=self._compile)
        decision = trial.run()
        if decision is None:
            raise RuntimeError(f"the trial with seed={own_seed} ended before any sim.decide()")
        self._score = float(self._score_of(trial.model))
        return decision.observation, {"time": trial.now}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Answer the decision, and run to the next one or to the end.

        Returns the observation, the reward, `terminated`, `truncated` and `info`. Raises whatever
        the model raises, ValueError for an action outside a Discrete space, and ResetNeeded if no
        episode is under way.
        """
        trial, space = self.trial, self.action_space
        if trial is None or (answered := trial.decision) is None:
            raise gymnasium.error.ResetNeeded("no episode is under way; call reset() first")
        if isinstance(space, gymnasium.spaces.Discrete):
            action = operator.index(action)
            if not 0 <= action - int(space.start) < int(space.n):  # or -1 would pass for the last
                raise ValueError(f"the action {action} is not in {space}")
        answered.answer(action)
        decision = trial.run()
        before, self._score = self._score, float(self._score_of(trial.model))
        reward, info = self._score - before, {"time": trial.now}
        if decision is not None:
            return decision.observation, reward, False, False, info
        ending = not trial.is_out_of_time, trial.is_out_of_time
        return self._last_seen(trial, answered), reward, *ending, {**info, "results": trial.results}

    def _last_seen(self, trial: LiveTrial, answered: Decision) -> Any:
        if self._final_observation is None:
            return deepcopy(answered.observation)
        return self._final_observation(trial.model)

    def close(self) -> None:
        """Close the episode's trial."""
        trial, self.trial = self.trial, None
        if trial is not None:
            trial.close()
