"""Stops a loop of a model that would never reach the end of the run."""

from cimba.flow._environment import DynamicRealtimeEnvironment

LAP = 100_000  # a loop checks its progress each time it has had this many turns


def check_progress(env: DynamicRealtimeEnvironment, since: float, who: str, turns: str) -> float:
    """Raise ValueError if the lap that began at `since` took no time. Returns when the next begins.

    A time that the clock will be unable to add by the end of the run counts as none.
    """
    now: float = env.now
    latest = max(now, env._end)
    if latest + (now - since) == latest:
        raise ValueError(
            f"{who} has had {LAP:,} {turns} at time {now:g}, in a loop that takes no time, "
            "or too little for the run to reach its end"
        )
    return now
