"""Tables 1 and 2 of "Pulsar Detection Comparison Between Different AI/ML Architectures".

python reproduce/htru2_comparison.py HTRU_2.csv
"""

import argparse
import math

import pandas as pd
import sklearn

from unsweep.learn.dataset import read_dataset
from unsweep.learn.evaluation import evaluate

METRICS = ("precision", "recall", "f1", "roc_auc")
# Repeats of five folds; each metric's mean and half-interval, in thousandths; TP, FN, FP and TN.
PUBLISHED = {
    "perceptron": (10, [(551, 38), (908, 7), (669, 29), (963, 3)], [306, 22, 212, 3040]),
    "sgd-svm": (10, [(765, 17), (906, 5), (827, 10), (974, 1)], [302, 26, 117, 3135]),
    "linear-svm": (10, [(809, 4), (904, 4), (854, 3), (976, 1)], [301, 27, 68, 3184]),
    "rbf-svm": (3, [(828, 4), (911, 3), (868, 3), (973, 1)], [300, 28, 73, 3179]),
    "logistic": (10, [(784, 4), (908, 4), (841, 3), (977, 1)], [302, 26, 83, 3169]),
    "forest": (3, [(935, 6), (839, 5), (884, 4), (972, 2)], [282, 46, 25, 3227]),
    "boosting": (3, [(766, 7), (914, 4), (833, 5), (979, 2)], [298, 30, 101, 3151]),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table")
    data = read_dataset(parser.parse_args().table)
    table_1, table_2 = {}, {}
    for learner, (repeats, intervals, counts) in PUBLISHED.items():
        trials = evaluate(data, [learner], repeats=repeats).trials
        crossed = trials[trials["protocol"] == "cross-validation"]
        table_1[learner] = {}
        for metric, (mean, half) in zip(METRICS, intervals, strict=True):
            ours = round(1000 * crossed[metric].mean())
            # The paper's interval, which treats the folds as independent.
            our_half = 1960 * crossed[metric].std() / math.sqrt(len(crossed))
            outside = "*" if abs(ours - mean) > half else " "
            table_1[learner][metric] = f".{ours}±.{our_half:03.0f} (.{mean}±.{half:03}){outside}"
        found = trials.iloc[-1][["tp", "fn", "fp", "tn"]].tolist()
        table_2[learner] = {"ours": found, "published": counts, "equal": found == counts}

    print(f"scikit-learn {sklearn.__version__}")
    print("\nTable 1: ours (published); * marks a mean outside the published interval")
    print(pd.DataFrame(table_1).T.to_string())
    print("\nTable 2: TP, FN, FP and TN on the hold-out split")
    print(pd.DataFrame(table_2).T.to_string())


if __name__ == "__main__":
    main()
