import io
import json
import os
import pickle
import re
import signal
import threading

import duckdb
import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pytest

import manydags


def test_the_manual_runs(data, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    command("example", "cohort")
    names = {}
    exec(re.findall(r"```python\n(.*?)```", (data.parent / "docs/python.md").read_text(), re.DOTALL)[0], names)
    assert names["effect"].lower < -0.093 < names["effect"].upper


def test_table_2(data):
    posterior = manydags.learn(pd.read_csv(data / "downs.csv"), study=data / "downs.toml")
    assert posterior.models.probability[0] == pytest.approx(0.416, abs=0.01)
    assert posterior.quantities.prevalence.mean == pytest.approx(1.68, abs=0.02)


def test_the_command_gives_the_same_numbers_and_files(data, tmp_path, command):
    path, query = data / "coronary.csv", "P(smoking=yes | do(mental_work=yes))"
    flags = ["--method", "mcmc", "--seed", 3, "--tiers", "family_history < smoking,pressure"]
    printed = json.loads(command("learn", path, *flags, "--format", "json", "-o", tmp_path / "a.run"))
    posterior = manydags.learn(
        pd.read_csv(path), method="mcmc", seed=3, tiers=[["family_history"], ["smoking", "pressure"]]
    )
    assert posterior.arcs.to_dict("records") == printed["arcs"]
    posterior.save(tmp_path / "b.run")
    assert (
        json.loads(command("query", tmp_path / "b.run", query, "--format", "json"))["mean"]
        == posterior.query(query).mean
    )
    assert manydags.load(tmp_path / "a.run").query(query) == pickle.loads(pickle.dumps(posterior)).query(query)
    written = pd.read_csv(io.StringIO(command("predict", tmp_path / "a.run", path, "--target", "smoking")))
    pd.testing.assert_frame_equal(posterior.predict(pd.read_csv(path), target="smoking"), written)


@pytest.mark.parametrize("convert", [polars.from_pandas, pa.Table.from_pandas, duckdb.from_df])
def test_frames_come_back_in_the_callers_kind(mixed, convert):
    mixed.loc[1003, "grade"] = None
    frame = convert(mixed.reset_index(drop=True))
    posterior = manydags.learn(frame, score="bdeu")
    results = [
        posterior.arcs,
        posterior.models,
        posterior.predict(frame, "ill"),
        posterior.simulate(3),
        posterior.impute(frame),
    ]
    assert all(type(result) is type(frame) for result in results)
    assert pa.table(results[-1]).column("grade").null_count == 0


def test_impute_keeps_shape_index_and_types(mixed):
    mixed = mixed.astype({"ill": "boolean", "age": "float32"}).assign(visits=pd.array(np.arange(300) % 4, "Int16"))
    gaps = np.random.default_rng(2).random(mixed.shape) < 0.05
    gaps[7] = True
    filled = manydags.impute(mixed.mask(gaps))
    assert filled.notna().all(axis=None)
    pd.testing.assert_frame_equal(filled.mask(gaps), mixed.mask(gaps))
    assert len(manydags.impute(mixed.mask(gaps), draws=2)) == 900


def test_every_other_job(mixed, tmp_path):
    posterior = manydags.learn(mixed, require=[("age", "ill")], type={"country": "category"})
    assert list(posterior.query("P(ill=true | grade)").grade) == ["low", "mid", "high"]
    assert len(posterior.effects_on("ill")) == 3 and "age" in repr(posterior.node("ill"))
    assert "<svg" in posterior._repr_html_() and "<html" in posterior.report()
    assert posterior.update(mixed[:20], earlier=mixed).show().rows == 320
    with pytest.warns(UserWarning, match="bins"):
        posterior.export(tmp_path / "n.bif")
    assert manydags.load(tmp_path / "n.bif").query("P(ill=true)").mean == pytest.approx(mixed.ill.mean(), abs=0.03)
    scores = [manydags.score(mixed, dag).log_marginal_likelihood for dag in ([("age", "ill")], "")]
    assert scores[0] > scores[1] + 20 and manydags.assess(mixed).leave_one_out < 0


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"max_parent": 2}, "`max_parents`"),
        ({"ess": -1}, "`ess`"),
        ({"count_column": "n"}, "`count_column`"),
        ({"seed": "a"}, "`seed`"),
    ],
)
def test_errors_name_keywords(mixed, keywords, words):
    with pytest.raises(manydags.SettingsError, match=words) as caught:
        manydags.learn(mixed, **keywords)
    assert "--" not in str(caught.value)


def test_bad_input_raises(mixed):
    for frame in (mixed[:0], mixed[[]], pd.DataFrame({"a": [1, "x"]})):
        with pytest.raises(manydags.InputError):
            manydags.learn(frame)
    with pytest.raises(FileNotFoundError):
        manydags.learn("absent.csv")


def test_another_thread_can_interrupt(mixed):
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        manydags.learn(mixed, method="mcmc", seconds=600, progress=True)
    assert manydags.learn(mixed).converged
