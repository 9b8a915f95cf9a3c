"""Experiments on a real Dask cluster, on loopback."""

import os
from contextlib import suppress
from pathlib import Path

import psutil
from studies import Line, everything, normal

import cimba
import cimba.sim as sim


class Saboteur(Line):
    """The first trial to run at this load, once it is armed, kills the Dask worker above it."""

    @sim.collect
    def sabotage(self):
        if self.load == 0.6 and os.path.exists("armed"):
            with suppress(FileNotFoundError):  # another trial was first
                workers = Path("armed").rename("fired").read_text().split()
                assert str(os.getppid()) in workers
                psutil.Process(os.getppid()).kill()


def always_fatal(seed, number):
    return os._exit(1) if number == 5 else normal(seed)


def main():
    # Here, since each process that runs a trial imports this module.
    import dask
    import pytest
    from distributed import Client, LocalCluster

    dask.config.set({"distributed.scheduler.allowed-failures": 0})
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_port": 0}
    with (
        LocalCluster(n_workers=2, threads_per_worker=2, **local) as cluster,
        Client(cluster) as client,
    ):
        executor = client.get_executor()
        exp = Saboteur().experiment(load=[0.3, 0.6, 0.8], replications=30, duration=2000, seed=1)
        exp.run(1)
        expected = everything(exp)
        with pytest.raises(TypeError, match=r"get_executor\(\)"):
            exp.run(executor=client)

        assert exp.run(executor=executor) == 0
        assert everything(exp) == expected

        pids = set(client.run(os.getpid).values())
        Path("armed").write_text(" ".join(map(str, pids)))
        assert exp.run(executor=executor, compile=True) == 0
        assert everything(exp) == expected and len(pids - set(client.run(os.getpid).values())) == 1

        exp = cimba.experiment(always_fatal, number=range(8))
        assert exp.run(executor=executor) == 1 and exp.errors[0].trial == 5
    print("checked")
