"""Shortcuts for starting and watching processes."""

from .core import Environment, SimTime
from .events import Event, Process, ProcessGenerator


def start_delayed(env: Environment, generator: ProcessGenerator, delay: SimTime) -> Process:
    """Start `generator` after `delay`. The value of the returned process is the new one.

    Raises ValueError unless `delay` is above 0.
    """
    if delay <= 0:
        raise ValueError(f"delay(={delay}) must be > 0.")

    def starter() -> ProcessGenerator:
        yield env.timeout(delay)
        return env.process(generator)

    return env.process(starter())


def subscribe_at(event: Event) -> None:
    """Interrupt the active process, with the cause `(event, value)`, when `event` happens.

    Call it from a process. Raises RuntimeError if `event` has been processed already.
    """
    subscriber = event.env.active_process
    assert subscriber is not None, "subscribe_at() must be called from a process"
    if event.callbacks is None:
        raise RuntimeError(f"{event} has already terminated.")

    def signaller() -> ProcessGenerator:
        value = yield event
        if subscriber.is_alive:
            subscriber.interrupt((event, value))

    event.env.process(signaller())
