"""The part of an Experiment that searches among designs, and asks which inputs matter."""

from collections.abc import Mapping
from dataclasses import fields
from typing import TYPE_CHECKING, Any, Protocol, Self, TypeVar

from cimba._engine._arguments import whole_number
from cimba._engine._errors import suggestion
from cimba._experiment.analysis import checked_confidence
from cimba._experiment.job import Subject
from cimba._experiment.results import Results
from cimba._experiment.running import Options

if TYPE_CHECKING:
    from cimba._experiment.search.lab import Lab, Notebook
    from cimba._experiment.search.optimum import Optimum
    from cimba._experiment.search.selection import Selection
    from cimba._experiment.search.sobol import Sensitivity
    from cimba._experiment.search.space import Space
    from cimba._experiment.search.tornado import Tornado

Found = TypeVar("Found", covariant=True)
MOST_TRIALS = 10_000_000
TORNADO_REPLICATIONS = 10  # if the experiment plans fewer


class _Search(Protocol[Found]):
    def run(self) -> None: ...

    def result(self) -> Found | None:
        """As far as it has come; None if it has nothing to show."""


class Searching(Results):
    """A search runs trials of its own, with common random numbers, and leaves the results alone."""

    _latest_search: Any = None
    _notebook: "Notebook | None" = None

    @property
    def latest_search(self) -> Any:
        """The result of the latest search, even if Ctrl-C ended it; None if there is none.

        Repeating an interrupted call goes on from where it was. `save()` keeps neither.
        """
        return self._latest_search

    def optimize(
        self,
        *,
        minimize: Any = None,
        maximize: Any = None,
        over: Mapping[str, Any],
        subject_to: Any = None,
        budget: int,
        stat: Any = None,
        confidence: float = 0.95,
        **options: Any,
    ) -> "Optimum":
        """Search for the design with the best mean of an output, in at most `budget` trials.

        An output is a name as in `summary()`, with `stat` for a table's column; a pair of a column
        and its own statistic; an item such as "wards__wait[east]"; or a function of the Params.
        `over` gives each parameter to vary a range of integers, `(low, high)` for reals or
        timedeltas, a list of categories, or a dict of those by item. The search starts from the
        experiment's values. `subject_to` bounds the means of outputs, as in
        `{"late": ("<=", 0.1)}`; or is a function of the Params that returns False for a design to
        leave out; or is a list of those. Other keywords are those of `run()`, but for `checkpoint`.

            best = exp.optimize(minimize="cost", over={"beds": range(5, 40)}, budget=2000)
            print(best.params, best.estimate)

        A design that fails, or mostly gives NaN, is passed over. Raises RuntimeError if all do.
        """
        from cimba._experiment.search.goals import Goal
        from cimba._experiment.search.optimizer import LEAST_BUDGET, Optimizer

        design, space = self._design_and_space(over)
        goal = Goal(minimize, maximize, subject_to, stat, space, space.start, self._layout)
        lab = self._lab(space, goal.outputs, whole_number(budget, "budget", LEAST_BUDGET), options)
        lab.check_derived = goal.check_derived
        starts = [space.nearest(design.values(point)) for point in range(design.points)]
        return self._conduct(
            lab, Optimizer(lab, goal, space, starts, checked_confidence(confidence))
        )

    def select_best(
        self,
        *,
        minimize: Any = None,
        maximize: Any = None,
        tolerance: Any,
        confidence: float = 0.95,
        subject_to: Any = None,
        budget: int = 1_000_000,
        stat: Any = None,
        **options: Any,
    ) -> "Selection":
        """Choose the best of the design points, and stop running each once it is shown to lose.

        With that `confidence`, the choice meets the limits and its mean is within `tolerance` of
        the best that does. Each design gets at least 24 trials. If `budget` trials do not settle
        it, the result says so. Other arguments are as in `optimize()`.

            print(exp.select_best(minimize="wait", tolerance=0.1))

        A design is dropped if a trial of it fails, or most give NaN. Raises RuntimeError if all
        are.
        """
        from cimba._experiment.search.goals import Goal
        from cimba._experiment.search.selection import Selector
        from cimba._experiment.search.space import Listed

        self._check_addable()
        points, tolerance = Listed(self._design), self._layout.span(tolerance, "tolerance")
        goal = Goal(minimize, maximize, subject_to, stat, points, (0,), self._layout)
        lab = self._lab(points, goal.outputs, whole_number(budget, "budget", 1), options)
        lab.check_derived, confidence = goal.check_derived, checked_confidence(confidence)
        return self._conduct(lab, Selector(lab, goal, points, tolerance, confidence))

    def sensitivity(
        self,
        output: Any,
        over: Mapping[str, Any],
        budget: int,
        *,
        stat: Any = None,
        confidence: float = 0.95,
        **options: Any,
    ) -> "Sensitivity":
        """Sobol indices: each input's share of an output's variance, in at most `budget` trials.

        The inputs vary together, independently and uniformly over their values in `over`. The
        arguments are as in `optimize()`. Raises RuntimeError if too few trials give the output.

            print(exp.sensitivity("wait", over={"rate": (1, 2), "beds": range(5, 9)}, budget=5000))
        """
        from cimba._experiment.search.sobol import Sobol

        space = self._design_and_space(over)[1]
        lab = self._lab_for(output, stat, space, whole_number(budget, "budget", 1), options)
        return self._conduct(lab, Sobol(lab, space, checked_confidence(confidence)))

    def tornado(
        self,
        output: Any,
        over: Mapping[str, Any],
        *,
        replications: int | None = None,
        stat: Any = None,
        confidence: float = 0.95,
        **options: Any,
    ) -> "Tornado":
        """The change in an output when one input at a time goes to each end of its values.

        A list's values are all tried. The other inputs keep the experiment's values. Each design
        has `replications`: by default the experiment's, or 10 if that is more. Other arguments
        are as in `optimize()`. Raises ValueError if the experiment has several design points.
        """
        from cimba._experiment.search.tornado import OneAtATime, changes

        design, space = self._design_and_space(over)
        if design.points > 1:
            raise ValueError(f"tornado() starts from one design point, not from {design.points}")
        if replications is None:
            replications = max(self.replications, TORNADO_REPLICATIONS)
        budget = whole_number(replications, "replications", 2) * (len(changes(space)) + 1)
        lab = self._lab_for(output, stat, space, budget, options)
        return self._conduct(lab, OneAtATime(lab, space, checked_confidence(confidence)))

    def latin_hypercube(self, over: Mapping[str, Any], points: int) -> Self:
        """A new experiment, not yet run, whose design points are spread evenly over `over`.

        Each input's values are cut into `points` equal parts, and each part is used once. `over`
        is as in `optimize()`. All else is as in this experiment, whose seed decides the points.
        """
        import numpy as np
        from scipy.stats import qmc

        design, space = self._design_and_space(over)
        sampler = qmc.LatinHypercube(len(space.axes), seed=np.random.default_rng([self.seed, 2]))
        shares = sampler.random(whole_number(points, "points", 1))
        spread = design.with_points([space.scenario(space.at(each)) for each in shares])
        return type(self)(self._check_addable(), spread)  # type: ignore[arg-type]

    def _check_addable(self) -> Subject:
        raise NotImplementedError

    def _design_and_space(self, over: Any) -> "tuple[Any, Space]":
        from cimba._experiment.search.space import Space

        subject = self._check_addable()
        space = Space(over, subject, self._design)
        space.check_others_are_fixed(self._design)
        return self._design, space

    def _lab(self, points: Any, outputs: Any, budget: int, options: dict[str, Any]) -> "Lab":
        from cimba._experiment.search.lab import Lab

        if budget > MOST_TRIALS:
            raise ValueError(f"a search runs at most {MOST_TRIALS:,} trials, not {budget:,}")
        known = [each.name for each in fields(Options)]
        for name in options.keys() - known:
            advice = "; give it to experiment()" * (name in ("seed", "replications"))
            raise TypeError(f"a search takes no {name}={advice or suggestion(name, known)}")
        return Lab(self._check_addable(), self._design, points, outputs, budget, Options(**options))

    def _lab_for(
        self, output: Any, stat: Any, space: "Space", budget: int, options: dict[str, Any]
    ) -> "Lab":
        from cimba._experiment.search.goals import check_stat_is_used, read_output

        outputs = [read_output(output, stat, space, space.start, self._layout)]
        check_stat_is_used(stat, outputs)
        return self._lab(space, outputs, budget, options)

    def _conduct(self, lab: "Lab", search: _Search[Found]) -> Found:
        self._latest_search = None
        try:
            with lab.open(self._notebook):
                search.run()
        except KeyboardInterrupt as error:
            self._notebook = lab.notebook()
            self._latest_search = search.result()
            error.add_note(
                f"{lab.spent:,} trials finished. The experiment's latest_search has what they "
                "showed, and the same call goes on from there."
            )
            raise
        self._notebook, self._latest_search = None, (result := search.result())
        assert result is not None
        return result
