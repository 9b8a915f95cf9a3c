"""What a page tells of a study's model. A function or a loaded study has less to tell."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Protocol, cast

from cimba._experiment.attachments import LOG
from cimba._experiment.repeats import rewound
from cimba._experiment.table import DONE
from cimba._log.format import LogContents
from cimba._page import replay


class ModelSubject(Protocol):
    """The subject of a model's experiment, which is a `Simulation`."""

    @property
    def name(self) -> str: ...
    @property
    def window(self) -> Any: ...
    def entity_paths(self, inputs: Callable[[], dict[str, Any]]) -> dict[str, str]: ...
    def cutting_logs(self, most_rows: int) -> AbstractContextManager[None]: ...


def is_of_a_model(experiment: Any) -> bool:
    return experiment._layout.outputs is not None


def _model_of(experiment: Any) -> ModelSubject | None:
    """A loaded study has none until it has been revived."""
    return cast(ModelSubject, experiment._subject) if is_of_a_model(experiment) else None


def model_name(experiment: Any) -> str:
    if (model := _model_of(experiment)) is not None:
        return model.name
    subject = experiment._subject
    return "" if subject is None else str(getattr(subject.roots[0], "__name__", ""))


def window_of(experiment: Any) -> Any:
    """Its warm-up, duration and cooldown, or None."""
    return None if (model := _model_of(experiment)) is None else model.window


def entity_paths(experiment: Any, point: int) -> dict[str, str]:
    table, model = experiment._finished(), _model_of(experiment)
    if model is None or DONE not in table.status[table.point == point]:
        return {}
    with rewound(experiment._before):
        try:
            experiment._unchanged()
        except RuntimeError:  # so it would now be built otherwise
            return {}
        return model.entity_paths(lambda: experiment._design.inputs(point))


def has_kept_log(experiment: Any, trial: int) -> bool:
    return LOG in experiment._finished().captures.get(trial, {})


def log_to_replay(experiment: Any, trial: int) -> LogContents:
    """As `log(trial)`, but one that has to be made ends at a size that a page can bear."""
    if has_kept_log(experiment, trial) or not is_of_a_model(experiment):
        return cast(LogContents, experiment.log(trial))
    model: ModelSubject = experiment._revive()
    with model.cutting_logs(replay.MOST_ROWS):
        return cast(LogContents, experiment._unpacked(experiment._logged_again(trial)))
