"""An agent learns to dispatch a job shop, and is then compared with three classic rules.

Time is in hours. Whenever a free machine has several jobs waiting, the model asks which is next.
The agent sees three features of each job, and picks the job with the lowest weighted sum. It learns
the weights by the cross-entropy method: try many, keep the best, and try again near those.
"""

from dataclasses import dataclass

import common
import numpy as np

import cimba.random as random
import cimba.sim as sim

MACHINES = 4
LOAD = 0.9
CANDIDATES, KEPT, EPISODES = 16, 4, 3  # in each round of learning


@dataclass
class Job:
    steps: list[tuple[int, float]]  # the machine and the hours of each that is left
    due: float
    weight: int  # the cost of an hour's lateness
    queued: float = 0.0

    def features(self):
        """Its hours here for each unit of weight, its slack, and how long it has waited here."""
        slack = self.due - sim.now() - sum(hours for _, hours in self.steps)
        return self.steps[0][1] / self.weight, max(slack, 0) / 10, (sim.now() - self.queued) / 10


@dataclass(frozen=True)
class Rule:
    """Picks the job whose features have the lowest sum, with these weights."""

    hours: float = 0
    slack: float = 0
    waited: float = 0

    def __call__(self, jobs):
        sums = [self.hours * a + self.slack * b + self.waited * c for a, b, c in jobs]
        return sums.index(min(sums))


RULES = {"first come": Rule(waited=-1), "least slack": Rule(slack=1), "shortest job": Rule(hours=1)}


class Machine(sim.Component):
    queue: list[Job] = []
    calls: sim.Queue  # one for each job in the queue

    @sim.process
    def run(self, env):
        while True:
            yield self.calls.get(1)
            position = 0
            if len(self.queue) > 1:
                jobs = [job.features() for job in self.queue]
                position = yield sim.decide(jobs, policy=env.policy)
            job = self.queue.pop(position)
            yield sim.hold(job.steps.pop(0)[1])
            yield from env.move_on(job)


class Shop(sim.Model):
    policy: sim.Param = RULES["first come"]  # it answers when no caller does
    machines: list[Machine] = MACHINES
    cost: sim.FloatState

    @sim.process
    def orders(self):
        while True:
            yield sim.hold(random.exponential(1 / LOAD))
            route = sorted(range(MACHINES), key=lambda _: random.uniform())
            steps = [(machine, random.uniform(0.1, 1.9)) for machine in route]
            due = sim.now() + random.uniform(2, 6) * sum(hours for _, hours in steps)
            yield from self.move_on(Job(steps, due, random.dice(1, 4)))

    def move_on(self, job):
        if job.steps:
            machine, job.queued = self.machines[job.steps[0][0]], sim.now()
            machine.queue.append(job)
            yield machine.calls.put(1)
        else:
            self.charge(job)

    def charge(self, job):
        self.cost += job.weight * max(sim.now() - job.due, 0)

    @sim.collect
    def measure(self):
        for machine in self.machines:  # or an agent would learn to leave late jobs for ever
            for job in machine.queue:
                self.charge(job)
        return {"cost_per_hour": self.cost / self.duration_s}


def episode(experiment, seed, agent):
    """Play one trial, and return its cost. The agent may be any function of the observation."""
    with experiment.start(seed=seed) as trial:
        while decision := trial.run():
            decision.answer(agent(decision.observation))
        return trial.results["cost_per_hour"]


def learn(rounds, hours, seed):
    experiment, rng = Shop().experiment(duration=hours), np.random.default_rng(seed)
    centre, spread = np.zeros(3), np.ones(3)
    for number in range(rounds):
        candidates = rng.normal(centre, spread, (CANDIDATES, 3))
        candidates /= np.linalg.norm(candidates, axis=1, keepdims=True)  # scale changes no choice
        seeds = rng.integers(2**63, size=EPISODES)  # every candidate meets the same orders
        agents = [Rule(*weights) for weights in candidates.tolist()]
        costs = [np.mean([episode(experiment, each, agent) for each in seeds]) for agent in agents]
        best = candidates[np.argsort(costs)[:KEPT]]
        centre, spread = best.mean(axis=0), best.std(axis=0) + 0.1
        print(f"Round {number + 1}: mean cost {np.mean(costs):6.2f}, weights {centre.round(2)}")
    return Rule(*centre.round(2).tolist())


def main(argv=None):
    parser = common.parser(__doc__, replications=20, duration=1000)
    parser.add_argument("--rounds", type=int, default=6, help="of learning")
    options = parser.parse_args(argv)
    if options.rounds < 1 or not options.duration > 0:
        parser.error("there must be a round, and a duration above 0")
    agent = learn(options.rounds, options.duration / 2, options.seed)

    # The test is an ordinary experiment, on all cores and on orders that the agent has not seen.
    scenarios = {name: {"policy": each} for name, each in (RULES | {"agent": agent}).items()}
    experiment = common.run(Shop(), options, scenarios=scenarios, seeding="common")
    print(experiment.summary("cost_per_hour"))
    return experiment


if __name__ == "__main__":
    main()
