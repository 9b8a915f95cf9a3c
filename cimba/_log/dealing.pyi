from cimba._log.format import Integers

def deal(
    processes: Integers, changes: Integers
) -> tuple[Integers, dict[int, list[int]], list[int]]: ...
