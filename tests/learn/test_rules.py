import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy

from unsweep.learn.dataset import read_dataset
from unsweep.learn.fitting import fit
from unsweep.learn.rules import splits
from unsweep.learn.rules.c45 import c45, part
from unsweep.learn.rules.ripper import ripper
from unsweep.learn.rules.splits import Condition, Training

NAMES = ["x", "y"], ["no", "yes"]


def table(seed, rows=40):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 2)).round(random.integers(3))
    labels = (x[:, 0] + random.normal(size=rows) * random.random()).clip(0, 2).astype(int)
    x[random.random(x.shape) < 0.15] = np.nan
    return x, labels, random.choice([0.5, 1, 3], rows)


def training(x, labels):
    return Training(x, labels.astype(int), np.ones(len(x)), 2)


@given(st.integers(0, 10**6), st.sampled_from([-1, 1]))
def test_search_finds_what_trying_every_cut_finds(seed, target):
    x, labels, weight = table(seed)
    rows = Training(x, labels, weight, 3)
    found = rows.search(rows.rows, 4, target)

    def bits(side):
        return entropy(np.bincount(labels[side], weight[side]), base=2) * weight[side].sum()

    def foil(side):
        hits, all_hits = weight[side & (labels == 1)].sum(), weight[labels == 1].sum()
        return hits * np.log2(
            (hits + 1) / (weight[side].sum() + 1) * (weight.sum() + 1) / (all_hits + 1)
        )

    for column, best in zip(x.T, found, strict=True):
        gains = [0]
        for value in np.unique(column[~np.isnan(column)])[:-1]:
            below, above = column <= value, column > value
            if target == 1:
                gains += [foil(below), foil(above)]
            elif min(weight[below].sum(), weight[above].sum()) >= 4:
                gains.append((bits(below | above) - bits(below) - bits(above)) / weight.sum())
        assert best[splits.GAIN] == pytest.approx(max(gains), abs=1e-8)


@given(st.integers(0, 10**6))
def test_divided_rows_stay_sorted_and_share_their_blanks(seed):
    x, labels, weight = table(seed)
    rows = Training(x, labels, weight, 3)
    above = rows.meeting(rows.rows, [Condition(0, 0.1, True, 0.25)])
    share = np.where(np.isnan(x[:, 0]), 0.25, x[:, 0] > 0.1)
    np.testing.assert_allclose(above.counts, np.bincount(labels, weight * share, 3))
    np.testing.assert_array_equal(x[above.order[1], 1], np.sort(x[share > 0, 1]))


@given(st.integers(0, 10**6), st.sampled_from([c45, part, ripper]), st.integers(1, 120))
def test_rules_give_each_row_probabilities_that_sum_to_one(seed, learner, rows):
    x, labels, weight = table(seed, rows)
    rules = learner(Training(x, labels, weight, 3))
    assert rules.outputs(2) == 3
    np.testing.assert_allclose(rules(table(seed + 1)[0]).sum(axis=1), 1)
    assert rules.counts.sum() == pytest.approx(weight.sum())


def test_a_clean_concept_is_printed_as_it_is():
    x = np.mgrid[:20, :20].reshape(2, -1).T.astype(float)
    rows = training(x, (x[:, 0] > 14) & (x[:, 1] <= 9))
    assert c45(rows).describe(*NAMES).splitlines() == [
        "if x <= 14 then no  (300 rows, 0 wrong)",
        "if x > 14 and y <= 9 then yes  (50 rows, 0 wrong)",
        "if x > 14 and y > 9 then no  (50 rows, 0 wrong)",
    ]
    assert ripper(rows).describe(*NAMES).splitlines() == [
        "if x >= 15 and y <= 9 then yes  (50 rows, 0 wrong)",
        "otherwise no  (350 rows, 0 wrong)",
    ]
    np.testing.assert_allclose(c45(rows)(np.array([[np.nan, 0]])), [[0.75, 0.25]])


@pytest.mark.parametrize("learner", [c45, part, ripper])
def test_noise_is_pruned_away(learner):
    random = np.random.default_rng(0)
    x = random.random((2000, 2))
    rules = learner(training(x, (x[:, 0] > 0.7) ^ (random.random(2000) < 0.1)))
    assert len(rules.ends) <= 4


def test_printed_rules_leave_out_implied_conditions():
    x = np.column_stack([np.arange(90.0), np.zeros(90)])
    lines = c45(training(x, (x[:, 0] // 30) == 1)).describe(*NAMES).splitlines()
    assert [line.count(" x ") for line in lines] == [1, 2, 1]


@pytest.mark.parametrize(("learner", "rules"), [("c45", 25), ("part", 10)])
def test_as_many_rules_as_weka_3_6_14_finds(data, learner, rules):
    model = fit(read_dataset(data / "htru2" / "HTRU_2.csv"), learner, validate=False)
    assert len(model.rules().splitlines()) == rules
