"""Real worker processes: on this machine's cores, and in a Dask cluster on loopback."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import closing
from datetime import timedelta
from functools import partial

import psutil
import pytest
from distributed import Client, LocalCluster

from plantsense.fleet import dask_pool, running
from plantsense.fleet.dispatch import dispatch
from plantsense.fleet.local_pool import LocalPool
from plantsense.fleet.task import FitTask


def crashing(names, once=None):
    """A task that takes its worker down: always, or only while the file `once` is there."""

    class Crashing(FitTask):
        def do(self, *tables):
            if self.spec.name in names and (once is None or once.exists()):
                if once:
                    once.unlink()
                psutil.Process(os.getpid()).kill()
            return FitTask.do(self, *tables)

    return Crashing


def test_a_model_that_kills_its_worker_fails_alone(real_site, sensor, cli, monkeypatch):
    monkeypatch.setattr(running, "FitTask", crashing({"fatal"}))
    real_site.describe(sound=sensor, fatal=sensor)
    done = real_site.run("--jobs", 2)
    assert (done.code, done.outcomes) == (1, {"sound": "fitted", "fatal": "failed"})
    assert "worker died each time" in done.out
    assert "sound was lost" not in done.err
    monkeypatch.chdir(real_site.folder)
    words = "fit sensor plant.csv --lab lab.csv --target quality --method pls --tags a b -o fit.psm"
    cli(*words.split())
    assert real_site.models() == {"sound.psm": (real_site.folder / "fit.psm").read_bytes()}


def test_a_killed_run_leaves_no_worker_and_the_next_goes_on_from_there(site, sensor):
    site.describe(**{f"m{number}": sensor for number in range(6)})
    words = [sys.executable, "-m", "plantsense", "fleet", site.folder / "fleet.toml", "--jobs", "1"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as run:
        next(line for line in run.stderr if line.startswith("[2/6]"))
        workers = psutil.Process(run.pid).children()
        run.kill()
        run.stderr.read()  # This ends only when no process is left that could write to it.
    assert workers
    done = site.run()
    assert done.code == 0
    assert "m5" in done.worked_on
    assert not {"m0", "m1"} & set(done.worked_on)
    assert not (site.out / ".fleet" / "tables").exists()


@pytest.fixture
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, threads_per_worker=2, **options) as cluster:
        yield cluster


def test_a_cluster_that_loses_a_worker_gives_the_local_files(site, cluster, cli, monkeypatch):
    once = site.folder / "crash"
    site.describe(site.all_jobs)
    assert site.run().code == 0
    local = site.models()
    shutil.rmtree(site.out)

    cluster.scale(2)
    cluster.wait_for_workers(2)
    once.touch()
    monkeypatch.setattr(running, "FitTask", crashing({"grade"}, once))
    # The workers stay in the first folder, where none of these relative paths leads anywhere.
    monkeypatch.chdir(site.folder)
    with Client(cluster) as client:
        before = set(client.nthreads())
        done = cli("fleet", "fleet.toml", "--scheduler", cluster.scheduler_address)
        assert done.code == 0, done.out + done.err
        assert len(before - set(client.nthreads())) == 1
    assert site.models() == local

    site.plant(1300)
    monkeypatch.setattr(dask_pool, "__version__", "9.9")
    refused = site.run("--scheduler", cluster.scheduler_address)
    assert "does not have plantsense 9.9" in refused.err


@pytest.mark.parametrize("kind", ["local", "dask"])
def test_work_that_hangs_is_stopped_and_frees_its_worker(kind, request):
    if kind == "dask":
        (cluster := request.getfixturevalue("cluster")).scale(1)
    pool = LocalPool(1) if kind == "local" else dask_pool.DaskPool(cluster.scheduler_address)

    def results(work, seconds):
        return dict(dispatch(pool, ["m"], lambda _: (work, []), timedelta(seconds=seconds)))["m"]

    with closing(pool):
        worker = results(os.getpid, 600)
        assert "was stopped after 1 s" in str(results(partial(time.sleep, 600), 1))
        assert results(os.getpid, 600) != worker and not psutil.pid_exists(worker)


def test_a_cluster_without_workers_is_not_waited_for_forever(site, sensor, cluster, monkeypatch):
    monkeypatch.setattr(dask_pool, "TIMEOUT", 0.2)
    site.describe(m=sensor)
    assert "has had no worker" in site.run("--scheduler", cluster.scheduler_address).err


def test_what_is_not_an_address_is_refused(site, sensor):
    site.describe(m=sensor)
    assert "Cannot use the Dask scheduler" in site.run("--scheduler", "nonsense://").err
