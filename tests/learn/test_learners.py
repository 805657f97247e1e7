from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics as reference
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from unsweep.learn import ensembles, fitting, folds, learners, metrics, scaling
from unsweep.learn.dataset import read_dataset
from unsweep.learn.estimators import C45Classifier, CandidateClassifier, RipperClassifier
from unsweep.learn.fitting import fit
from unsweep.learn.imbalance import TREATMENTS, treat
from unsweep.learn.learners import LEARNERS, Sample
from unsweep.learn.model import load_model
from unsweep.learn.scorers import Chain, softmax


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("learner", LEARNERS)
def test_every_learner_learns_with_blanks_and_survives_its_file(blobs, tmp_path, learner, classes):
    data = blobs(90 if learner == "mlp" else 240, classes, blank=0.04)
    unseen = blobs(300, classes, blank=0.04, seed=1)
    for rows in (data, unseen):
        rows.x[:, 0] = np.nan if classes == 2 else 7.0
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fitting, "VALIDATION_FOLDS", 2)
        network = learners._weka_network  # fewer batches, to be quick
        patch.setattr(learners, "_weka_network", lambda s: network(s).set_params(batch_size=45))
        model = fit(data, learner, validate=False)
    least = 0.75 if learner in ("perceptron", "sgd-svm") else 0.85  # these two never settle
    assert np.mean(model.predict(unseen.x) == unseen.labels) > least
    probabilities = model.probabilities(unseen.x)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    model.save(tmp_path / "m")
    np.testing.assert_array_equal(load_model(tmp_path / "m").probabilities(unseen.x), probabilities)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("classes", [2, 4])
def test_stages_give_what_scikit_learn_gives(blobs, classes):
    data, unseen = blobs(240, classes, blank=0.1), blobs(300, classes, blank=0.1, seed=1).x
    whole, ones = data.x.round(1), np.ones(240)
    trees = RandomForestClassifier(7, random_state=3).fit(data.x, data.labels)
    ours = ensembles.forest(data.x, data.labels, ones, 3, trees=7, max_features="sqrt")
    np.testing.assert_allclose(ours(unseen), trees.predict_proba(unseen))
    boosted = HistGradientBoostingClassifier(max_iter=8).fit(whole, data.labels)
    ours = ensembles.boosting(whole, data.labels, ones, 3, max_iter=8)
    np.testing.assert_allclose(softmax(ours(unseen)), boosted.predict_proba(unseen), atol=1e-6)

    scale = scaling.standard(data.x)
    sample, unseen = Sample(scale(data.x), data.labels, ones, 3), scale(unseen)
    bayes = sample.fit(GaussianNB()).predict_proba(unseen)
    np.testing.assert_allclose(LEARNERS["naive-bayes"].fit(sample)(unseen), bayes, atol=1e-9)
    network = sample.fit(MLPClassifier([5, 3], max_iter=5, random_state=0))
    ours = Chain(learners._layers(network, "softmax"))
    np.testing.assert_allclose(ours(unseen), network.predict_proba(unseen))
    for name, kernel in (("smo", "linear"), ("rbf-svm", "rbf")):
        expected = sample.fit(SVC(kernel=kernel, break_ties=True)).predict(unseen)
        np.testing.assert_array_equal(LEARNERS[name].fit(sample)(unseen).argmax(axis=1), expected)


def test_forest_splits_on_features_as_small_as_a_period_derivative(blobs):
    data = blobs()
    tiny = replace(data, x=data.x * 1e-15)
    assert np.mean(fit(tiny, "weka-forest", validate=False).predict(tiny.x) == data.labels) > 0.98


@pytest.mark.parametrize(
    "estimator", [CandidateClassifier("logistic", "none"), C45Classifier(), RipperClassifier()]
)
@pytest.mark.filterwarnings("ignore")
def test_estimators_keep_scikit_learns_contract(estimator):
    dealt = {"check_sample_weight_equivalence_on_dense_data": "rows are dealt at random"}
    check_estimator(estimator, expected_failed_checks=dealt if "Ripper" in str(estimator) else None)


def test_estimator_knows_which_word_is_the_source(blobs):
    data = blobs()
    words = np.array(["rfi", "pulsar"])[data.labels]
    estimator = CandidateClassifier("logistic", recall=1.0).fit(data.x, words)
    assert estimator.model_.classes == ("rfi", "pulsar")
    assert (estimator.predict(data.x)[data.positive] == "pulsar").all()
    assert estimator.predict_proba(data.x)[data.positive, 0].mean() > 0.8


@pytest.mark.parametrize("treatment", TREATMENTS)
def test_treatments_balance_the_classes(blobs, treatment):
    data = blobs(classes=4, blank=0.2)
    x, labels, weight = treat(data.x, data.labels, treatment, 0)
    expected = {"none": [160, 27, 27, 26], "weights": [60] * 4, "undersample": [80, 27, 27, 26]}
    np.testing.assert_allclose(np.bincount(labels, weight), expected.get(treatment, [160] * 4))
    assert 0.1 < np.isnan(x).mean() < 0.3
    new_values = np.setdiff1d(x[~np.isnan(x)], data.x)
    assert (len(new_values) > 0) == (treatment == "smote")
    for label in range(4):
        assert np.nanmax(x[labels == label]) <= np.nanmax(data.x[data.labels == label])


def test_default_learner_is_calibrated_even_after_oversampling(blobs):
    def faint(seed, rows):
        data = blobs(rows, seed=seed)
        data.x[data.positive, 1] -= 300
        return data

    unseen = faint(1, 6000)
    scores = fit(faint(0, 900), imbalance="oversample").score(unseen.x)
    for half in (scores < 0.33, scores >= 0.33):
        assert scores[half].mean() == pytest.approx(unseen.positive[half].mean(), abs=0.06)


def test_operating_points_hold_on_new_rows(blobs):
    data, unseen = blobs(3000), blobs(9000, seed=1)
    for rows in (data, unseen):
        rows.x[rows.positive, 1] -= 200
    flagged = fit(data, "logistic", recall=0.97).predict(unseen.x)
    assert flagged[unseen.positive].mean() == pytest.approx(0.97, abs=0.015)
    flagged = fit(data, "logistic", max_fpr=0.02).predict(unseen.x)
    assert flagged[~unseen.positive].mean() == pytest.approx(0.02, abs=0.01)


def test_metrics_agree_with_scikit_learn_on_tied_scores():
    random = np.random.default_rng(0)
    positive = random.random(500) < 0.2
    scores = (random.random(500) + 0.4 * positive).round(1) / 1.4
    ours = metrics.measure(positive, scores > 0.5, scores)
    assert ours["roc_auc"] == pytest.approx(reference.roc_auc_score(positive, scores))
    assert ours["average_precision"] == pytest.approx(
        reference.average_precision_score(positive, scores)
    )
    assert ours["mcc"] == pytest.approx(reference.matthews_corrcoef(positive, scores > 0.5))
    assert ours["f1"] == pytest.approx(reference.f1_score(positive, scores > 0.5))
    for recall in (0.01, 0.9, 1):
        passed = scores > metrics.operating_threshold(positive, scores, recall, None)
        assert passed[positive].mean() >= recall
    for fpr in (0, 0.1):
        assert (scores > metrics.operating_threshold(positive, scores, None, fpr))[
            ~positive
        ].mean() <= fpr


def test_htru2_hold_out_counts_are_the_published_ones(data):
    table = read_dataset(data / "htru2" / "HTRU_2.csv")
    train, test = folds.hold_out(table.labels, None, 0.2, 42)
    published = {
        "perceptron": (306, 212),
        "sgd-svm": (302, 117),
        "linear-svm": (301, 68),
        "rbf-svm": (300, 73),
        "logistic": (302, 83),
        "boosting": (298, 101),
    }
    for learner, counts in published.items():
        flagged = fit(table.rows(train), learner, validate=False).predict(table.x[test])
        assert (flagged[table.positive[test]].sum(), flagged[~table.positive[test]].sum()) == counts
