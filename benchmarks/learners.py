"""Accuracy and speed of the classifiers.

python benchmarks/learners.py weka TABLE     C4.5, PART and RIPPER against Weka, on the same folds
python benchmarks/learners.py default TABLE  the default learner: F1, calibration, time to train
python benchmarks/learners.py classify TABLE time and memory to score 1.5 million rows of Parquet

`weka` needs a JDK and Debian's `weka` package, or WEKA_JAR.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa

from unsweep.formats.tables import write_table
from unsweep.learn import folds, metrics
from unsweep.learn.dataset import Dataset, read_dataset
from unsweep.learn.evaluation import evaluate
from unsweep.learn.fitting import fit

WEKA_CLASSES = {"c45": "trees.J48", "part": "rules.PART", "ripper": "rules.JRip"}
# One Java process for all folds, so that Weka is timed warm, as we are, and without its reading.
WEKA_DRIVER = """
import weka.classifiers.Classifier;
import weka.core.Instances;

public class Driver {
    static Instances read(String path) throws Exception {
        Instances rows = new Instances(new java.io.FileReader(path));
        rows.setClassIndex(rows.numAttributes() - 1);
        return rows;
    }
    public static void main(String[] words) throws Exception {
        for (int i = 1; i < words.length; i += 2) {
            Instances train = read(words[i]), test = read(words[i + 1]);
            var learner = (Classifier) Class.forName(words[0]).getConstructor().newInstance();
            long start = System.nanoTime();
            learner.buildClassifier(train);
            StringBuilder line = new StringBuilder().append((System.nanoTime() - start) / 1e9);
            for (int row = 0; row < test.numInstances(); row++)
                line.append(' ').append(learner.classifyInstance(test.instance(row)));
            System.out.println(line);
        }
    }
}
"""


def write_arff(data: Dataset, path: Path) -> None:
    header = ["@relation fold", *(f"@attribute f{i} numeric" for i in range(data.x.shape[1]))]
    header += [f"@attribute class {{{','.join(map(str, range(len(data.classes))))}}}", "@data"]
    cells = zip(data.x.tolist(), data.labels, strict=True)
    rows = [",".join(map(str, [*row, label])).replace("nan", "?") for row, label in cells]
    path.write_text("\n".join(header + rows) + "\n")


def against_weka(table: str, repeats: int, scratch: Path) -> None:
    data = read_dataset(table)
    splits = [
        s for r in range(repeats) for s in folds.cross_validation(data.labels, None, 5, 42 + r)
    ]
    files = []
    for rows in (rows for split in splits for rows in split):
        files.append(scratch / f"{len(files)}.arff")
        write_arff(data.rows(rows), files[-1])
    (scratch / "Driver.java").write_text(WEKA_DRIVER)
    jar = os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar")

    print("learner     F1  Weka F1  train ms  Weka ms  times as fast")
    for learner, weka_class in WEKA_CLASSES.items():
        command = ["java", "-cp", jar, scratch / "Driver.java", f"weka.classifiers.{weka_class}"]
        lines = subprocess.check_output([*command, *files], text=True).splitlines()
        f1, seconds = [], []
        for (train, test), line in zip(splits, lines, strict=True):
            weka_s, *weka_predicted = map(float, line.split())
            rows, start = data.rows(train), time.perf_counter()
            model = fit(rows, learner, validate=False)
            seconds.append([time.perf_counter() - start, weka_s])
            both = np.array([model.predict(data.x[test]), weka_predicted])
            f1.append(
                [metrics.measure(data.positive[test], p >= data.negatives, p)["f1"] for p in both]
            )
        (ours, theirs), (our_ms, their_ms) = np.mean(f1, axis=0), 1000 * np.median(seconds, axis=0)
        times = f"{our_ms:9.1f} {their_ms:8.1f} {their_ms / our_ms:14.1f}"
        print(f"{learner:7} {ours:.4f} {theirs:8.4f} {times}")


def default_learner(table: str, repeats: int, _scratch: Path) -> None:
    data = read_dataset(table)
    result = evaluate(data, ["default"], repeats=repeats, holdout=0)
    print(result.summary.iloc[0].to_string())
    print("F1 of each repeat:", result.trials.groupby("repeat")["f1"].mean().round(4).tolist())
    (scores,) = result.scores.values()
    print("score      rows  mean score  share that are sources")
    for fifth in range(5):
        inside = np.minimum(5 * scores, 4).astype(int) == fifth
        means = f"{scores[inside].mean():11.3f} {data.positive[inside].mean():10.3f}"
        print(f"{fifth / 5:.1f}-{(fifth + 1) / 5:.1f} {inside.sum():7} {means}")


def timed(*words: object) -> None:
    start = time.perf_counter()
    command = [sys.executable, "-c", "from unsweep.cli import main; main()", *map(str, words)]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit(f"{words[0]} failed")
    print(f"{words[0]}: {time.perf_counter() - start:.1f} s, {usage.ru_maxrss / 1024:.0f} MiB")


def classify_many(table: str, _repeats: int, scratch: Path) -> None:
    timed("train", table, "-o", scratch / "model")
    data, random = read_dataset(table), np.random.default_rng(1)
    rows = random.integers(len(data.x), size=1_500_000)
    columns = [column[rows] * random.normal(1, 1e-3, len(rows)) for column in data.x.T]
    write_table(pa.table(columns, names=list(data.features)), scratch / "rows.parquet")
    del columns
    timed("classify", scratch / "model", scratch / "rows.parquet", "-o", scratch / "scored.csv")


if __name__ == "__main__":
    jobs = {"weka": against_weka, "default": default_learner, "classify": classify_many}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("job", choices=jobs)
    parser.add_argument("table")
    parser.add_argument("--repeats", type=int, default=5, help="of five-fold cross-validation")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        jobs[arguments.job](arguments.table, arguments.repeats, Path(folder))
