"""What happens when the GPU is missing, full or wrong, and when a run is stopped."""

import json
import os
import pickle
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import polybn
from gpu import close
from polybn._cli import run_command
from polybn._runtime.context import RunContext
from polybn.dp._gpu import dag_sums, device, families, order_sums
from summing import all_scores
from support import as_local_scores, random_frame

ROOT = Path(__file__).parents[3]
ASIA = str(ROOT / "examples" / "asia.csv")
FRAME = random_frame(0, 12, 30)
SCORES = as_local_scores(all_scores(0, 11, 0.5, 1))
OVER = ["orders", "dags"]


@pytest.fixture
def no_scoring(monkeypatch):
    monkeypatch.setattr("polybn._api.posterior.build_problem", lambda *_, **__: pytest.fail("the data was scored"))


@pytest.mark.parametrize("function", [polybn.posterior, polybn.estimate])
def test_a_missing_library_or_an_unknown_device_is_an_error(function, no_scoring, monkeypatch):
    with pytest.raises(polybn.OptionError, match="device 'gpu'"):
        function(FRAME, device="gpu")
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "cupy", None)
        with pytest.raises(polybn.PolybnError, match=r"device='cuda' needs cupy.*\[gpu\]"):
            function(FRAME, device="cuda")


@pytest.mark.parametrize("method", ["mcmc", polybn.MCMC()])
def test_mcmc_is_refused(method, no_scoring):
    with pytest.raises(polybn.OptionError, match="CPU only"):
        polybn.posterior(FRAME, method=method, device="cuda")


def test_without_a_gpu_the_command_fails_and_says_why():
    command = [sys.executable, "-m", "polybn", "posterior", ASIA, "--device", "cuda"]
    done = subprocess.run(command, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert "no usable NVIDIA GPU" in done.stderr
    assert "Traceback" not in done.stderr


def test_the_cpu_loads_nothing_of_the_gpu():
    code = (
        f"import sys, polybn; polybn.posterior({ASIA!r}, max_parents=1);"
        "print([name for name in sys.modules if 'cupy' in name or '._gpu' in name])"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"


def test_the_code_of_the_manual_runs(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "gpu.md").read_text("utf-8"), re.DOTALL)), {})
    assert "families of 8 variables" in capsys.readouterr().out


def test_the_command_takes_the_device(capsys, free_memory):
    arguments = ["posterior", ASIA, "--max-parents", "2", "--device", "cuda", "--json"]
    assert run_command(arguments) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["settings"]["device"] == "cuda"
    close(printed["edges"], polybn.posterior(ASIA, max_parents=2).edges)
    free_memory(1000)
    assert run_command([*arguments, "--dry-run"]) == 0
    assert not json.loads(capsys.readouterr().out)["methods"]["orders"]["feasible"]


@pytest.mark.parametrize("over", OVER)
def test_too_little_memory_is_an_error_before_scoring(over, free_memory, no_scoring):
    options = {"max_parents": 3, "device": "cuda"}
    assert polybn.estimate(FRAME, **options).methods.loc[over, "feasible"]
    with pytest.raises(polybn.MemoryLimitError, match="Beside the GPU"):
        polybn.posterior(FRAME, over=over, memory_limit="500KiB", **options)
    assert not polybn.estimate(FRAME, memory_limit="500KiB", **options).methods.loc[over, "feasible"]
    free_memory(100_000)
    with pytest.raises(polybn.MemoryLimitError, match="of GPU memory"):
        polybn.posterior(FRAME, over=over, **options)
    assert not polybn.estimate(FRAME, **options).methods.loc[over, "feasible"]


@pytest.mark.parametrize("over", OVER)
def test_a_table_far_too_wide_is_refused(over, no_scoring):
    with pytest.raises(polybn.MemoryLimitError, match="of GPU memory"):
        polybn.posterior(random_frame(0, 200, 30), over=over, max_parents=1, device="cuda")


def test_memory_that_is_gone_by_the_time_of_the_sum_is_a_clear_error():
    with device.open_device() as gpu, pytest.raises(polybn.MemoryLimitError, match="more of GPU memory"):
        gpu.empty(2**40, np.int64)
    assert polybn.posterior(SCORES, device="cuda").edges.to_numpy().any()


@pytest.mark.parametrize("over", OVER)
def test_the_estimate_covers_the_memory_that_a_sum_takes(over, monkeypatch):
    empty, sizes = device.Device.empty, []

    def counted(self, length, dtype):
        sizes.append(length * np.dtype(dtype).itemsize)
        return empty(self, length, dtype)

    monkeypatch.setattr(device.Device, "empty", counted)
    polybn.posterior(FRAME, over=over, max_parents=3, device="cuda")
    assert 0.8 < sum(sizes) / polybn.estimate(FRAME, max_parents=3, device="cuda").methods.loc[over, "memory"] <= 1


@pytest.mark.parametrize("over", OVER)
def test_progress_rises_through_both_passes(over, monkeypatch):
    monkeypatch.setattr(order_sums, "MIDDLE_VARIABLES", 0)
    fractions = []
    monkeypatch.setattr(RunContext, "advance", lambda context, fraction: fractions.append(fraction))
    polybn.posterior(SCORES, over=over, device="cuda")
    assert fractions == sorted(set(fractions))
    assert fractions[0] == 0
    assert 0.7 < fractions[-1] < 1


@pytest.mark.parametrize("over", OVER)
@pytest.mark.parametrize("cause", ["Ctrl-C", "time limit"])
def test_a_stopped_sum_launches_no_further_step(cause, over, monkeypatch):
    advance, wait, contexts, steps = RunContext.advance, device.Device.wait, [], []

    def stop(gpu):
        wait(gpu)
        steps.append(gpu)
        if cause == "Ctrl-C":
            os.kill(os.getpid(), signal.SIGINT)
        else:
            contexts[0].deadline = 0
        while not contexts[0].stop_reason:
            time.sleep(0.01)

    monkeypatch.setattr(RunContext, "advance", lambda self, part: (contexts.append(self), advance(self, part)))
    monkeypatch.setattr(device.Device, "wait", stop)
    with pytest.raises(polybn.StoppedError, match=cause):
        polybn.posterior(SCORES, over=over, device="cuda", time_limit=1000)
    with device.open_device():
        assert len(steps) == 1


@pytest.mark.parametrize("over", OVER)
def test_probabilities_that_do_not_add_up_fail_the_check(over, monkeypatch):
    probabilities = families.Families.probabilities
    monkeypatch.setattr(families.Families, "probabilities", lambda self: probabilities(self) * (1 + 3e-7))
    with pytest.raises(polybn.CheckError, match="off by 3e-07"):
        polybn.posterior(SCORES, over=over, device="cuda")


def test_totals_that_disagree_fail_the_check(monkeypatch):
    forward = dag_sums.DagSums.forward

    def wrong(*arguments):
        total = forward(*arguments)
        total["mantissa"] *= 1 + 3e-7
        return total

    monkeypatch.setattr(dag_sums.DagSums, "forward", wrong)
    with pytest.raises(polybn.CheckError, match="differ by 3e-07"):
        polybn.posterior(SCORES, over="dags", device="cuda")


def test_a_pickled_posterior_needs_a_gpu_only_to_sum_again(monkeypatch):
    post = polybn.posterior(SCORES, device="cuda")
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "cupy", None)
        copy = pickle.loads(pickle.dumps(post))
        assert copy.edges.equals(post.edges)
        with pytest.raises(polybn.PolybnError, match="needs cupy"):
            copy.sample(1)
    assert len(copy.sample(2)) == 2
