"""Store this version's files, made from simulated data: python tests/compatibility/make.py

Run it once for each release that changes a format. Earlier folders are never edited.
"""

import json
import shutil
import zlib
from dataclasses import fields, is_dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import unsweep
from unsweep.ranking import load_ranker, rescore
from unsweep.review import Review
from unsweep.simulation import Burst, Interference, Pulsar, make_header

# One of each way in which a classifier is stored.
LEARNERS = ("default", "logistic", "rbf-svm", "naive-bayes", "c45", "part", "ripper")


def plain(value):
    """Any result as JSON, with a checksum for each array."""
    if is_dataclass(value):
        return {item.name: plain(getattr(value, item.name)) for item in fields(value)}
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, np.ndarray):
        return f"{value.shape} {zlib.crc32(repr(value.tolist()).encode())}"
    return "nan" if value != value else value


def contents(folder):
    """All that the installed version reads from a folder of stored files."""
    run = unsweep.open_run(folder / "run")
    with Review(folder / "run", who="injection truth") as review:
        labels = [row["label"] for row in review.rows(review.select(sort="rank"))]
        history = list(review.csv_lines())
    ranker = load_ranker(folder / "ranker.json")
    x = np.loadtxt(folder / "table.csv", delimiter=",", skiprows=1)[:8, :-1]
    return {
        "beams": plain(list(run.beams)),
        "rows": plain(list(run.rows())),
        "failed": run.failed,
        "status": plain(unsweep.status(folder / "run")),
        "labels": labels,
        "authors": [line.split(",")[:3] for line in history[1:]],
        "rescored": [c.score for c in rescore(run.beams[0].candidates, ranker)],
        "models": {
            path.stem: unsweep.load_model(path).score(x).tolist() for path in folder.glob("*.model")
        },
    }


def make_run(folder, scratch):
    sources = Pulsar(0.0713, 50, 25, 0.006), Burst(2.0, 90, 15, 0.004)
    header = make_header(1182, 1582, 16, 1e-3, 4096)
    unsweep.simulate(scratch / "a.fil", sources, header=header, interference=Interference.typical())
    (scratch / "bad.fil").write_text("not a filterbank")
    files = [scratch / "a.fil", scratch / "bad.fil"]
    unsweep.search(files, folder / "run", dm_max=100, folds=3, site="Parkes")
    with Review(folder / "run", who="injection truth") as review:
        review.label([1, 2], "tier 1")
        review.label([1], "noise")
        review.undo()
        review.label(review.select(label="unlabelled")[:2], "noise")
        review.retrain().rename(folder / "ranker.json")
    shutil.rmtree(folder / "run" / "review")
    (folder / "run" / "report.html").unlink()
    for path in folder.rglob("*"):
        if path.suffix in (".json", ".jsonl", ".csv"):
            path.write_text(path.read_text().replace(f"{scratch}/", ""))


def make_models(folder):
    labels = np.arange(80) % 2
    x = np.random.default_rng(0).normal(1.5 * labels, size=(3, len(labels))).T
    table = folder / "table.csv"
    np.savetxt(table, np.c_[x, labels], "%.3g", ",", header="a,b,c,label", comments="")
    for learner in LEARNERS:
        unsweep.train(table, learner=learner).save(folder / f"{learner}.model")


if __name__ == "__main__":
    target = Path(__file__).with_name(unsweep.__version__)
    target.mkdir()
    with TemporaryDirectory() as name:
        make_run(target, Path(name))
        make_models(target)
        expected = contents(shutil.copytree(target, Path(name, "copy")))
    (target / "expected.json").write_text(json.dumps(expected) + "\n")
