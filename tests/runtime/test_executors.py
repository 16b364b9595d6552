"""A Dask executor that is restricted to some workers counts only those, and sends the data only to them."""

import pytest

from polybn._runtime.executors import broadcast, workers_of

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    common = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "dashboard": False}
    worker = {**common, "local_directory": str(tmp_path_factory.mktemp("dask"))}
    workers = {
        "small": {"nthreads": 1, "memory_limit": 10**8},
        "large": {"nthreads": 4, "memory_limit": 10**9, "resources": {"licence": 2}},
    }
    specs = {name: {"cls": distributed.Worker, "options": worker | own} for name, own in workers.items()}
    # The workers live in this process, which is larger than their limits.
    unwatched = {f"distributed.worker.memory.{action}": False for action in ("target", "spill", "pause")}
    with (
        dask.config.set(unwatched),
        distributed.SpecCluster(specs, {"cls": distributed.Scheduler, "options": common}) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        client.wait_for_workers(2, timeout=120)
        yield client


def counted(client, **placement):
    workers = workers_of(client.get_executor(**placement), 1, 1000, is_limit=False)
    return workers.slots, workers.memory


def test_only_the_named_workers_count(client):
    address = client.cluster.workers["large"].address
    port = int(address.rpartition(":")[2])
    for named in (["large"], "large", [address], {f"127.0.0.1:{port}"}, [("127.0.0.1", port)], [address, "large"]):
        assert counted(client, workers=named) == (4, pytest.approx(0.7e9 / 4)), named
    assert counted(client, workers=["small"]) == (1, pytest.approx(0.7e8))
    assert counted(client) == counted(client, workers=["127.0.0.1"]) == (5, pytest.approx(0.7e8))


def test_a_worker_that_has_not_arrived_counts_as_one_unless_others_may_run(client):
    assert counted(client, workers=["absent"]) == (1, 1000)
    assert counted(client, workers=["absent"], allow_other_workers=True) == counted(client)


def test_resources_limit_the_tasks_at_once(client):
    assert counted(client, resources={"licence": 1}) == (2, pytest.approx(0.7e9 / 2))


@pytest.mark.parametrize("name", ["small", "large"])
def test_the_data_goes_only_to_a_named_worker(client, name):
    with broadcast([1, 2], client.get_executor(workers=[name])) as shared:
        assert shared.result().open() == [1, 2]
        assert list(client.who_has([shared])[shared.key]) == [client.cluster.workers[name].address]
