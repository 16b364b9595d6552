"""The GPUs of an executor's workers."""

import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

import gpu
import polybn
from gpu import close
from polybn._runtime.context import RunContext
from polybn._runtime.executors import Workers
from polybn.dp._gpu import device, planning
from summing import all_scores
from support import as_local_scores

SCORES = as_local_scores(all_scores(0, 13, 0.5, 1))


def test_threads_take_turns_on_the_gpu(free_memory):
    free_memory(150_000)
    with ThreadPoolExecutor(3) as pool, pytest.warns(polybn.PolybnWarning, match="cut into 4 pieces"):
        post = polybn.posterior(SCORES, device="cuda", executor=pool)
    close(post.edges, polybn.posterior(SCORES).edges)


def test_the_processes_of_a_pool_share_the_memory_of_the_gpu():
    scores = as_local_scores(all_scores(0, 5))
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert 0 < planning.find_gpus(pool, RunContext()).memory < device.probe_card().free_memory / 2
        post = polybn.posterior(scores, over="dags", device="cuda", executor=pool)
    close(post.edges, polybn.posterior(scores, over="dags").edges)


def test_more_gpus_get_more_pieces_of_a_long_job():
    one, four = (planning.gpu_budget("orders", 32, 160_000, 0, Workers(count, 1, 2**36)) for count in (1, 4))
    assert (one.split.pieces, four.split.pieces) == (1, 4)
    assert 0.5 < four.seconds / one.seconds < 0.6


def test_dask_workers_share_the_pieces_and_the_client_needs_no_gpu(monkeypatch):
    distributed = pytest.importorskip("distributed")
    find_gpus, expected = planning.find_gpus, polybn.posterior(SCORES)
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0", "host": "127.0.0.1"}
    with monkeypatch.context() as patch, distributed.Client(**options, set_as_default=False) as client:
        patch.setitem(sys.modules, "cupy", None)
        executor, workers = client.get_executor(), list(client.nthreads())

        def show(worker, devices):
            client.run(lambda: os.environ.update(CUDA_VISIBLE_DEVICES=devices), workers=[worker])

        if not gpu.has_gpu():  # only the emulation can change its GPUs
            shared = find_gpus(executor, RunContext())
            show(workers[1], "")
            with pytest.raises(polybn.PolybnError, match="no usable NVIDIA GPU"):
                polybn.posterior(SCORES, device="cuda", executor=executor)
            assert find_gpus(client.get_executor(workers=workers[:1]), RunContext()).slots == 1
            show(workers[1], "1")
            assert find_gpus(executor, RunContext()) == (2, 1, 2 * shared.memory)
            assert shared.slots == 1

        patch.setattr(planning, "find_gpus", lambda *arguments: find_gpus(*arguments)._replace(memory=150_000))
        with pytest.warns(polybn.PolybnWarning, match="cut into 4 pieces"):
            post = polybn.posterior(SCORES, device="cuda", executor=executor)
        close(post.edges, expected.edges)
        edges = {"present": [(0, 1)], "absent": [(3, 12)]}
        close(post.probability(**edges), expected.probability(**edges))
        assert len(post.sample(20)) == 20
        assert all(client.run(lambda: "polybn.dp._gpu.order_sums" in sys.modules).values())
