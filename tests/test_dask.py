"""Runs on a Dask cluster of two processes, on this machine's loopback."""

import os

import numpy as np
import pytest
from joblib import parallel_config
from numpy.testing import assert_array_equal

from sklearn_fuzzy import (
    LAMDA,
    MEMBAS,
    CohortSelector,
    SignatureCV,
    cross_cohort_tables,
    cross_evaluate,
    permutation_test,
)
from sklearn_fuzzy._parallel import get_thread_count
from tests.samples import add_names, make_genes
from tests.study.common import SURVIVAL, run_quick_study

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=tmp_path_factory.mktemp("dask"),
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def run_on_cluster(client, run):
    """The result of ``run``, which must have given the workers tasks."""
    before = client.cluster.scheduler.n_tasks
    with parallel_config(backend="dask"):
        result = run()
    assert client.cluster.scheduler.n_tasks > before + 2
    return result


def test_folds_permutations_and_cohorts_equal_the_serial_ones(client):
    X, y = make_genes(60, 40, missing=0.05)
    X, cohorts, search = add_names(X), np.arange(60) // 20, SignatureCV(sizes=[3, 6], cv=2)
    parts = {"selector": MEMBAS(3), "classifier": LAMDA(), "cv": 2, "random_state": 0}
    for run in (
        lambda: cross_evaluate(search, X, y, cv=4, random_state=0).scores,
        lambda: permutation_test(LAMDA(), X, y, n_permutations=4, random_state=0).null["auc"],
        lambda: cross_cohort_tables(X, y, cohorts, **parts).auc,
        lambda: CohortSelector(MEMBAS(3)).fit(X, y, cohorts).selected_features_,
    ):
        assert_array_equal(run_on_cluster(client, run), run())


@pytest.mark.parametrize("outcome", [SURVIVAL, {"target": "grade"}], ids=["survival", "multiclass"])
def test_study_equals_the_serial_one(client, outcome):
    def run_study(n_jobs):
        settings = {"covariates": ["age"], "permutations": 19, "baselines": True, "size": 5}
        return run_quick_study(**outcome | settings, n_jobs=n_jobs).results | {"settings": None}

    assert run_on_cluster(client, lambda: run_study(-1)) == run_study(1)


def test_the_matrix_is_sent_once(client, monkeypatch):
    X, y = make_genes(60, 25_000)
    sent, write = [], distributed.comm.tcp.TCP.write

    async def counted(self, *args, **kwargs):
        sent.append(await write(self, *args, **kwargs))
        return sent[-1]

    monkeypatch.setattr(distributed.comm.tcp.TCP, "write", counted)
    run_on_cluster(client, lambda: cross_evaluate(SignatureCV(sizes=[5], cv=2), X, y))
    # This process holds the client and the scheduler: a copy goes to it, and on to a worker.
    assert 2 * X.nbytes < sum(sent) < 2.2 * X.nbytes


def test_kernels_count_this_machine_s_threads(client):
    with parallel_config(backend="dask"):
        assert get_thread_count(None) == 1


def test_an_error_in_a_fold_comes_back(client):
    with parallel_config(backend="dask"), pytest.raises(ValueError, match="exigency"):
        cross_evaluate(LAMDA(exigency=2), *make_genes())


def test_a_run_survives_the_loss_of_a_worker_that_holds_the_matrix(client, tmp_path):
    class Fatal(LAMDA):
        def fit(self, X, y):
            if not (tmp_path / "lost").exists():
                (tmp_path / "lost").touch()
                os._exit(1)
            return super().fit(X, y)

    X, y = make_genes(200, 50)
    survived = run_on_cluster(client, lambda: cross_evaluate(Fatal(), X, y, random_state=0))
    assert (tmp_path / "lost").exists()
    serial = cross_evaluate(LAMDA(), X, y, random_state=0)
    assert_array_equal(survived.repeat_scores, serial.repeat_scores)
