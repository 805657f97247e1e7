"""Tables 3 to 6 of Devine et al. (2016) on a simulated drift scan, and the DM-time features.

python reproduce/pulse_groups.py FOLDER --quick

The survey and every trial are kept in FOLDER, so a second run takes up where the first stopped.
"""

import argparse
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from pulse_groups_survey import CLASSES, Design, survey

from unsweep.features import DPG_NAMES, chi2_baseline
from unsweep.files import atomic_path
from unsweep.groups import DM_TIME_NAMES
from unsweep.learn.dataset import Dataset
from unsweep.learn.fitting import fit
from unsweep.learn.folds import cross_validation
from unsweep.learn.learners import SETS
from unsweep.learn.metrics import measure
from unsweep.learn.model import Model

FOLDS = 5
TREATMENTS = ("none", "oversample", "smote", "undersample")
FEATURES = {"paper": DPG_NAMES, "dm-time": DM_TIME_NAMES, "both": DPG_NAMES + DM_TIME_NAMES}
ROLES = {"PDs": "new", "CKs": "known", "AKs": "additional", "FPs": ""}
RIVALS = 2  # how many of Table 3's best join the paper's best on folds grouped by source


class Classifier(NamedTuple):
    learner: str
    imbalance: str = "none"
    classes: int = 2
    features: str = "paper"

    @property
    def slow(self) -> bool:
        enlarged = self.imbalance in ("oversample", "smote")
        large_forest = self.learner == "weka-forest" and self.classes == 4 and enlarged
        return large_forest or self.learner == "mlp" or (self.learner == "smo" and enlarged)

    def fit(self, data: Dataset) -> Model:
        return fit(data, self.learner, self.imbalance, validate=False)


PAPERS_BEST = Classifier("weka-forest", "oversample")


def kept(path: Path, make: Callable[[], pd.DataFrame]) -> pd.DataFrame:
    if not path.exists():
        table = make()
        with atomic_path(path) as draft:
            table.to_parquet(draft)
    return pd.read_parquet(path)


@dataclass(frozen=True)
class Study:
    """Classifiers on one survey. With `quick`, Table 3 tests the slow ones on one fold only."""

    groups: pd.DataFrame
    folder: Path
    quick: bool = False
    repeats: int = 1

    def benchmark(self, classifier: Classifier, by_source: bool = False) -> Dataset:
        rows, names = self.groups[self.groups["in_benchmark"]], FEATURES[classifier.features]
        data = Dataset(
            x=rows[list(names)].to_numpy(float),
            labels=rows["label"].map(CLASSES.index).to_numpy(int),
            features=names,
            classes=CLASSES,
            groups=pd.factorize(rows["source"])[0] if by_source else None,
        )
        return data.binary() if classifier.classes == 2 else data

    def _kept(self, make: Callable[..., dict], classifier: Classifier, *more) -> pd.DataFrame:
        name = "-".join(map(str, (*classifier, *more)))
        return kept(
            self.folder / f"{name}.parquet", lambda: pd.DataFrame([make(classifier, *more)])
        )

    def _trial(self, classifier: Classifier, by_source: bool, repeat: int, fold: int) -> dict:
        # Dividing by the four classes gives every classifier the same folds.
        whole = self.benchmark(classifier._replace(classes=4), by_source)
        train, test = cross_validation(whole.labels, whole.groups, FOLDS, repeat)[fold]
        data = self.benchmark(classifier, by_source)
        started = time.process_time()
        model = classifier.fit(data.rows(train))
        train_s = time.process_time() - started
        model.score(data.x[:1])  # loads the kernels, which is no part of testing
        started = time.process_time()
        scores, predicted = model.decide(model.probabilities(data.x[test]))
        times = {"train_s": train_s, "test_s": time.process_time() - started}
        return measure(data.positive[test], predicted > 0, scores) | times

    def cross_validated(self, classifier: Classifier, by_source: bool = False) -> dict:
        """Means over the folds. The counts are for one pass over the whole benchmark."""
        folds = 1 if self.quick and classifier.slow and not by_source else FOLDS
        trials = pd.concat(
            self._kept(self._trial, classifier, by_source, *split)
            for split in product(range(self.repeats), range(folds))
        )
        means = trials.mean()
        counts = {name: round(FOLDS * means[name]) for name in ("fn", "fp")}
        rates = means[["recall", "fnr", "precision", "fpr", "f1", "train_s", "test_s"]].to_dict()
        counts |= {"errors": sum(counts.values()), "folds": len(trials)}
        return classifier._asdict() | rates | counts

    def _flag(self, classifier: Classifier) -> dict:
        model = classifier.fit(self.benchmark(classifier))
        flagged = self.groups[model.predict(self.groups[list(model.features)].to_numpy(float)) > 0]
        counts = {column: (flagged["role"] == role).sum() for column, role in ROLES.items()}
        rrats = (flagged["role"] == "new") & (flagged["label"] == CLASSES[3])
        return classifier._asdict() | counts | {"rrat_PDs": rrats.sum()}

    def on_full_set(self, classifiers: Sequence[Classifier]) -> pd.DataFrame:
        """Train on the benchmark, and count what is flagged among all groups, as the paper does."""
        return pd.concat(self._kept(self._flag, classifier) for classifier in classifiers)

    def tables(
        self, learners: Sequence[str] = SETS["devine"], our_learner: str = "default"
    ) -> Iterator[tuple[str, pd.DataFrame]]:
        every = [Classifier(n, t, c) for c, t, n in product((2, 4), TREATMENTS, learners)]
        table_3 = pd.DataFrame(map(self.cross_validated, every))
        yield "Table 3: stratified folds", table_3

        chosen = [c for c in every if c.learner in ("weka-forest", "mlp") and c.classes == 2]
        ours = [Classifier(our_learner, features=features) for features in FEATURES]
        yield "Table 4: two classes, on the full set", self.on_full_set([*sorted(chosen), ours[-1]])
        chosen = [Classifier("weka-forest", treatment, 4) for treatment in TREATMENTS[1:3]]
        yield "Table 5: four classes, on the full set", self.on_full_set(chosen)
        baseline = chi2_baseline(self.groups["SNRMaxChi2"], self.groups["role"] == "known")
        yield "Table 6: ranking by chi-squared", pd.DataFrame(baseline)

        best = [every[row] for row in table_3.nsmallest(RIVALS, "errors").index]
        rivals = dict.fromkeys([PAPERS_BEST, *best, *ours])
        grouped = [self.cross_validated(classifier, by_source=True) for classifier in rivals]
        yield "Folds grouped by source", pd.DataFrame(grouped)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=2016, help="the survey's")
    parser.add_argument("--repeats", type=int, default=1, help="of five folds; the paper has 3")
    parser.add_argument("--quick", action="store_true", help="test slow classifiers on one fold")
    options = parser.parse_args()
    folder = options.folder / f"seed-{options.seed}"
    folder.mkdir(parents=True, exist_ok=True)
    groups = kept(folder / "groups.parquet", partial(survey, options.seed, Design()))
    print(f"Simulated: {len(groups):,} groups from {groups['beam'].nunique():,} beams")
    print(pd.crosstab(groups["label"], groups["in_benchmark"]).to_string())
    for title, table in Study(groups, folder, options.quick, options.repeats).tables():
        print(f"\n{title}\n{table.to_string(index=False, float_format='%.3f')}", flush=True)


if __name__ == "__main__":
    main()
