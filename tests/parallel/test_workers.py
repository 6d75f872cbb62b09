import os
import signal
import subprocess
import sys
import time
from contextlib import closing
from functools import cached_property
from pathlib import Path

import psutil
import pytest

from ml.errors import UserError
from ml.parallel.cluster import Cluster
from ml.parallel.local import ThisMachine
from ml.parallel.workers import Workers

CHECKOUT = Path(__file__).resolve().parents[2]
RAY = CHECKOUT / ".peers/ray"


class Squaring:
    """The first worker to get a shard in `fatal` dies of it."""

    def __init__(self, folder, fatal=()):
        self.folder, self.fatal = folder, fatal

    @cached_property
    def model(self):
        with (self.folder / "loads").open("a") as file:
            print(os.getpid(), file=file)
        return lambda number: number**2

    def __call__(self, number):
        if number < 0:
            raise UserError("A shard is bad.")
        if number in self.fatal and not (self.folder / str(number)).exists():
            (self.folder / str(number)).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(0.05 * (number % 3))  # so that shards finish out of order
        return self.model(number)


def test_results_keep_their_order_a_model_loads_once_and_a_lost_shard_is_tried_again(tmp_path, capsys):
    with closing(Workers(most=2)) as workers:
        found = list(workers.map(Squaring(tmp_path, fatal=[5]), range(30), 30, "squares"))
        loads = (tmp_path / "loads").read_text().split()
        with pytest.raises(UserError, match=r"^A shard is bad\.$"):
            list(workers.map(Squaring(tmp_path), [1, -1], 2, "squares"))
    assert found == [number**2 for number in range(30)]
    assert 2 <= len(loads) == len(set(loads)) <= 3
    assert "A worker was lost on shard 6" in capsys.readouterr().err
    assert not any(psutil.pid_exists(int(pid)) for pid in loads)


def test_a_shard_that_kills_every_worker_stops_the_pass():
    with closing(Workers(most=2)) as workers, pytest.raises(UserError, match=r"4 workers in turn .* shard 2"):
        list(workers.map(lambda shard: shard and os._exit(1), [0, 1], 2, "exits"))


def test_one_shard_starts_no_worker():
    assert list(Workers(most=2).map(lambda _: os.getpid(), [0], 1, "pids")) == [os.getpid()]


def test_each_gpu_that_is_lent_gets_a_worker_of_its_own(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6,7")
    monkeypatch.setattr(ThisMachine, "gpus", lambda self: 3)
    with closing(Workers(most=None)) as workers:
        crew = workers.team()
        assert [one.submit(os.getenv, "CUDA_VISIBLE_DEVICES").result() for one in crew] == ["4", "6", "7"]
    assert (Workers(most=2).team_size(), Workers(most=1).team_size()) == (2, 0)


def test_workers_end_when_their_parent_is_killed():
    script = """import os
from ml.parallel.local import LocalWorker
worker = LocalWorker({})
print(worker.submit(os.getpid).result(), flush=True)
os.kill(os.getpid(), 9)"""
    # Reading to the end waits for all that hold the pipe.
    ended = subprocess.run([sys.executable, "-c", script], cwd=CHECKOUT, capture_output=True, timeout=30)
    assert int(ended.stdout) > 0


def test_without_ray_the_extra_is_named(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(UserError, match=r"pip install '\.\[ray\]'"):
        Cluster("auto", tmp_path).gpus()


ON_RAY = """
import sys, time
from contextlib import closing
from pathlib import Path
from benchmarks.local_ray import local_cluster
from ml.errors import UserError
from ml.parallel.cluster import Cluster
from ml.parallel.workers import Workers

def where(number):
    import ray
    time.sleep(0.2)
    return number, ray.get_runtime_context().get_node_id()

def refusal(address, workspace):
    with closing(Workers(Cluster(address, workspace), None)) as workers:
        try:
            list(workers.map(where, [0], 1, "nodes"))
        except UserError as error:
            return str(error)

with local_cluster() as cluster:
    assert "cannot see" in refusal(cluster.address, Path(sys.argv[1], "unmounted"))
    with closing(Workers(Cluster(cluster.address, Path(sys.argv[1])), None)) as workers:
        found = []
        for result in workers.map(where, range(60), 60, "nodes"):
            found.append(result)
            if cluster.worker_nodes and len({node for _, node in found}) == 2:
                cluster.remove_node(*cluster.worker_nodes, allow_graceful=False)
    assert [number for number, _ in found] == list(range(60)) and not cluster.worker_nodes
    address = cluster.address
    cluster.shutdown()
    assert "no cluster answers" in refusal(address, Path(sys.argv[1]))
"""


@pytest.mark.skipif(not RAY.is_dir(), reason="needs Ray in .peers/ray, where `make test` puts it")
def test_a_pass_on_ray_outlives_a_node(tmp_path):
    environment = os.environ | {"PYTHONPATH": f"{CHECKOUT}:{RAY}"}
    ended = subprocess.run(
        [sys.executable, "-c", ON_RAY, tmp_path], env=environment, capture_output=True, text=True, timeout=300
    )
    assert ended.returncode == 0, ended.stderr
    assert "A worker was lost on shard" in ended.stderr
