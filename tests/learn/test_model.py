import io
import json
import os
import subprocess
import sys
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unsweep.errors import InputError
from unsweep.learn.fitting import fit
from unsweep.learn.learners import LEARNERS
from unsweep.learn.model import load_model


@pytest.fixture(scope="module")
def stored(blobs, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model"
    replace(fit(blobs(60), "default"), training=blobs(60).summary()).save(path)
    return path


def rewritten(stored, change):
    path = stored.with_name("changed")
    with zipfile.ZipFile(stored) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))
    return path


def as_npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def test_scoring_needs_neither_scikit_learn_nor_pandas(stored):
    script = (
        "import sys; sys.modules.update(sklearn=None, pandas=None, pyarrow=None)\n"
        "from unsweep.learn.model import load_model\n"
        "print(load_model(sys.argv[1]).score([[0, 400, 0, 0]])[0])"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, stored])
    assert float(printed) == load_model(stored).score([[0, 400, 0, 0]])[0] > 0.5


def test_the_same_training_gives_the_same_bytes(stored, blobs, tmp_path):
    replace(fit(blobs(60), "default"), training=blobs(60).summary()).save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == stored.read_bytes()


@pytest.mark.parametrize(
    "damage",
    [
        lambda a: a.astype(object),  # a pickle
        lambda a: a[:-1],
        lambda a: a + 10**6 if a.dtype == np.int32 else a,
        lambda a: 0 * a if a.dtype == np.int32 and a.ndim == 2 else a,  # a loop
    ],
)
def test_arrays_that_do_not_fit_are_refused(stored, damage):
    def change(name, content):
        return as_npy(damage(np.load(io.BytesIO(content)))) if name.endswith("npy") else content

    with pytest.raises(InputError, match="damaged"):
        load_model(rewritten(stored, change))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda _: {"version": 2}, "newer unsweep"),
        (lambda _: {"format": "other"}, "its format is 'other'"),
        (lambda _: {"threshold": "high"}, "damaged"),
        (lambda h: {"training": h["training"] | {"rows": 0}}, "summary"),
        (lambda h: {"training": h["training"] | {"positive_quantiles": [[1.0]] * 4}}, "damaged"),
    ],
)
def test_a_header_that_does_not_fit_is_refused(stored, edit, message):
    def change(name, content):
        header = json.loads(content) if name.endswith("json") else None
        return json.dumps(header | edit(header)) if header else content

    with pytest.raises(InputError, match=message):
        load_model(rewritten(stored, change))


@given(st.floats(0, 0.999))
def test_a_cut_file_is_refused(stored, share):
    content, path = stored.read_bytes(), stored.with_name("cut")
    path.write_bytes(content[: int(share * len(content))])
    with pytest.raises(InputError, match="not an unsweep model"):
        load_model(path)


def test_scores_are_those_that_another_scikit_learn_gave(blobs, tmp_path):
    python = os.environ.get("UNSWEEP_OTHER_PYTHON")
    if not python:
        pytest.skip("set UNSWEEP_OTHER_PYTHON to a Python with unsweep and another scikit-learn")
    data = blobs(120, blank=0.05)
    np.savez(tmp_path / "rows.npz", x=data.x, labels=data.labels)
    script = (
        "import numpy as np, sklearn\n"
        "from unsweep.learn.estimators import CandidateClassifier\n"
        "x, labels = np.load('rows.npz').values()\n"
        f"for name in {list(LEARNERS)}:\n"
        "    fitted = CandidateClassifier(name).fit(x, labels)\n"
        "    fitted.model_.save(name); np.save(name, fitted.predict_proba(x)[:, 1])\n"
        "print(sklearn.__version__)"
    )
    other = subprocess.check_output([python, "-c", script], cwd=tmp_path, text=True)
    assert other.strip() != sys.modules["sklearn"].__version__
    for name in LEARNERS:
        expected = np.load(tmp_path / f"{name}.npy")
        np.testing.assert_allclose(load_model(tmp_path / name).score(data.x), expected, atol=1e-12)
