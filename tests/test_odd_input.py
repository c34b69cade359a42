"""Odd cells, names, indices and labels, from a frame to its predictions."""

import time

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, mixed_table, plan_of, small_table
from sklearn import metrics

from automl import AutoClassifier, AutoRegressor, load
from automl.errors import InputError
from automl.table.kinds import decide_kind
from automl.table.schema import DataWarning

pytestmark = pytest.mark.filterwarnings("ignore::automl.table.schema.DataWarning")

ROWS = 200
ROW = np.arange(ROWS)


def test_a_few_imbalanced_rows_are_each_predicted_once_and_in_order():
    X, y = small_table(rows=59)[0], pd.Series([0] * 55 + [1] * 4)
    oof = AutoClassifier(**QUICK).fit(X, y).oof_
    assert oof.index.tolist() == list(range(59))
    assert oof["y"].astype(int).tolist() == y.tolist() == [0] * 55 + [1] * 4


def test_a_class_of_one_row_leaves_the_log_loss_finite():
    y = np.repeat(list("abcd"), [500, 500, 3, 1])
    X = pd.DataFrame({"x": (y == "a") + np.random.default_rng(0).normal(size=len(y))})
    model = AutoClassifier(**QUICK | {"folds": 5}).fit(X, y)
    expected = metrics.log_loss(y, model.oof_[list("abcd")])
    assert model.summary_["out_of_fold_score"] == pytest.approx(expected, rel=1e-4)
    assert expected < 0.7


def test_awkward_names_and_levels_get_a_parameter_each_and_stay_as_written():
    names = ["a b", "a_b", 'x[0]:"\u0436",', "model", 7]
    frame = mixed_table(ROWS).replace({"colour": {"a": '[a],:"', "b": "\u0436{}"}})
    X = frame[["amount", "size", "colour", "flag", "lat"]].set_axis(names, axis=1)
    options = QUICK | {"models": "lightgbm", "columns": {names[2]: {"trees": "onehot"}}}
    model = AutoClassifier(**options).fit(X, frame["y"])
    params = model.study_.trials[0].params
    assert params["model"] == "lightgbm"
    assert {"trees.a b", "trees.a_b", "trees.model", "trees.7"} <= set(params)
    assert set(model.importances_.index) == set(map(str, names))


def test_infinite_and_huge_values_predict_as_gaps_do():
    X, y = small_table("regression")
    odd, gaps = X.copy(), X.copy()
    odd.loc[:2, "amount"], gaps.loc[:2, "amount"] = [np.inf, -np.inf, 1e300], np.nan
    assert any("'amount': 3 infinite" in note for note in plan_of(odd.assign(y=y)).notes)
    model = AutoRegressor(**QUICK).fit(gaps, y)
    expected = model.predict(gaps)
    with pytest.warns(DataWarning, match="'amount': 3 infinite"):
        np.testing.assert_array_equal(model.predict(odd), expected)
    np.testing.assert_allclose(AutoRegressor(**QUICK).fit(odd, y).predict(gaps), expected)


def test_a_feature_that_divides_by_zero_has_a_gap_there():
    X, y = small_table("regression")
    plan = plan_of(X.assign(n=ROW % 4, y=y), features={"ratio": "size / n"})
    assert sum("ratio" in note and "dividing by zero" in note for note in plan.notes) == 1
    np.testing.assert_allclose(
        plan.task.table.values("ratio"), X["size"] / np.where(ROW % 4, ROW % 4, np.nan), rtol=1e-6
    )


def test_gaps_in_every_column_read_alike_in_every_dtype():
    frame = mixed_table(ROWS)
    X = frame[["amount", "colour", "end"]].assign(count=ROW % 37, paid=frame["flag"] == "yes")
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.1)
    expected = AutoClassifier(**QUICK).fit(X, frame["y"]).predict_proba(X)
    for convert in (
        lambda each: each.convert_dtypes(),
        lambda each: each.convert_dtypes(dtype_backend="pyarrow"),
        lambda each: each.astype("category"),
    ):
        model = AutoClassifier(**QUICK).fit(convert(X), convert(frame["y"]))
        np.testing.assert_allclose(model.predict_proba(convert(X)), expected)


def test_mixed_objects_have_their_values_and_a_code_may_come_back_as_a_float():
    mixed = pd.Series([1, "2", 3.0, None] * 50, dtype=object)
    frame = pd.DataFrame({"mixed": mixed, "store_id": ROW % 3 + 7, "y": 5.0 * (ROW % 3 == 0)})
    values = plan_of(frame).task.table.values("mixed")
    np.testing.assert_array_equal(values[:4], [1, 2, 3, np.nan])
    X = frame[["mixed", "store_id"]]
    model = AutoRegressor(**QUICK).fit(X, frame["y"])
    np.testing.assert_allclose(model.predict(X.astype({"store_id": float})), frame["y"], atol=0.4)


def test_the_index_changes_no_prediction():
    X, y = small_table()

    def fitted(index):
        weights, groups = pd.Series(ROW % 3 + 1, index), pd.Series(ROW // 5, index)
        rows = X.set_axis(index)
        model = AutoClassifier(**QUICK).fit(rows, y.set_axis(index), weights, groups)
        assert model.predictor_.predict_table(rows).index.equals(rows.index)
        return model.oof_, model.predict_proba(rows)

    oof, chances = fitted(ROW)
    for index in (ROW % 7, np.random.default_rng(0).permutation(ROWS), [f"r{n}" for n in ROW]):
        found = fitted(index)
        pd.testing.assert_frame_equal(found[0], oof)
        np.testing.assert_array_equal(found[1], chances)


def test_a_frame_that_repeats_a_name_is_refused():
    X, y = small_table()
    with pytest.raises(InputError, match="more than one column named 'age'"):
        AutoClassifier(**QUICK).fit(X.set_axis(["age", "age", "colour"], axis=1), y)


def test_a_missing_label_is_no_class_and_takes_its_weight_and_group_along():
    X, y = small_table()
    weights, groups, kept = ROW % 5 + 1, ROW // 4, np.delete(ROW, [0, 5, 9])
    model = AutoClassifier(**QUICK).fit(X, y.where(np.isin(ROW, kept)), weights, groups)
    assert model.classes_.tolist() == ["churn", "stay"]
    assert model.oof_.index.tolist() == kept.tolist()
    assert (model.oof_["fold"].groupby(groups[kept]).nunique() == 1).all()
    assert model.summary_["out_of_fold_score"] == pytest.approx(
        metrics.roc_auc_score(y[kept], model.oof_["stay"], sample_weight=weights[kept])
    )


def test_an_infinite_label_in_a_table_is_no_class():
    frame = small_table()[0].assign(y=[np.nan] * 3 + [np.inf] + [0, 1] * 98)
    plan = plan_of(frame)
    assert plan.task.target.classes == ["0", "1"]
    assert "Warning: 4 rows without a target are left out" in plan.notes


@pytest.mark.parametrize("zone", ["UTC", "JST-9"])
def test_elapsed_time_spans_a_clock_change_in_any_zone_of_the_machines(zone, monkeypatch):
    texts = ["2024-03-31T00:30:00+01:00", "2024-03-31T03:30:00+02:00", "2024-03-30 23:30:00", None]
    try:
        with monkeypatch.context() as patch:
            patch.setenv("TZ", zone)
            time.tzset()
            for column in (pd.Series(texts), pd.Series([*map(pd.Timestamp, texts)])):
                seconds = decide_kind("t", column, ".", None).convert(column, ".").values
                np.testing.assert_array_equal(seconds - 1_711_841_400, [0, 7200, 0, np.nan])
    finally:
        time.tzset()


def test_ratings_are_encoded_and_predicted_as_amounts_under_rmse():
    frame = pd.DataFrame({"shop": np.array(list("abcde"))[ROW % 5], "y": ROW % 5 + 1})
    options = QUICK | {"columns": {"shop": {"dense": "target"}}}
    model = AutoRegressor(**options).fit(frame[["shop"]], frame["y"])
    np.testing.assert_allclose(model.predict(frame[:5]), [1, 2, 3, 4, 5], atol=0.2)
    assert "Task: regression (guessed; --task)" in plan_of(frame, metric="rmse").notes
    assert plan_of(frame, task="regression").task.target.is_regression


@pytest.mark.parametrize("spell", [int, str, "c{}".format])
def test_the_likeliest_of_twelve_columns_is_named_by_the_predicted_label(spell):
    y = [spell(n) for n in ROW % 12]
    X = 5 * np.eye(12)[ROW % 12] + np.random.default_rng(0).normal(0, 0.1, (ROWS, 12))
    X = pd.DataFrame(X).add_prefix("x")
    model = AutoClassifier(**QUICK).fit(X, y)
    assert model.predict(X).tolist() == y
    assert model.classes_[model.predict_proba(X).argmax(axis=1)].tolist() == y
    assert model.predictor_.predict_table(X, proba=True).idxmax(axis=1).tolist() == [*map(str, y)]


@pytest.mark.parametrize("positive", ["churn", "stay"])
def test_scores_and_the_threshold_are_those_of_the_positive_class(positive, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = small_table()
    hits = (y == positive).to_numpy()
    model = AutoClassifier(**QUICK, positive=positive, metric="average_precision").fit(X, y)
    assert model.summary_["out_of_fold_score"] == pytest.approx(
        metrics.average_precision_score(hits, model.oof_[positive])
    )
    model = AutoClassifier(**QUICK, positive=positive, metric="f1", study="s").fit(X, y)
    assert model.summary_["constant_score"] == pytest.approx(
        metrics.f1_score(hits, np.ones(ROWS, bool))
    )
    saved = load("studies/s")
    chances, chosen = saved.predict_proba(X)[:, 1], saved.predict(X) == positive
    assert saved.classes[1] == positive
    assert chances[chosen].min() > chances[~chosen].max()
    assert metrics.f1_score(hits, chosen) == pytest.approx(
        model.summary_["out_of_fold_score"], abs=0.03
    )


def test_two_targets_in_python_are_refused():
    X, y = small_table("regression")
    with pytest.raises(ValueError, match="1d array"):
        AutoRegressor(**QUICK).fit(X, np.column_stack([y, y]))


@pytest.mark.parametrize("labels", [["a", np.nan, "b", None], [0, np.inf, 1, np.nan]])
def test_labels_that_are_missing_from_a_list_are_left_out_with_a_warning(labels):
    with pytest.warns(DataWarning, match="100 rows without a target"):
        model = AutoClassifier(**QUICK).fit(pd.DataFrame({"x": ROW % 8}), labels * 50)
    assert model.classes_.tolist() == labels[::2]


def test_fit_warns_of_a_leak_though_it_prints_nothing(capsys):
    X, y = small_table()
    with pytest.warns(DataWarning, match="'answer'"):
        AutoClassifier(**QUICK).fit(X.assign(answer=y), y)
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([*map(str, range(100, 600))] * 4 + ["V55", "V58", "E849.0"], "category"),
        ([*map(str, range(100, 600))] * 4 + ["none", "tbd", "5kg"], "number"),
        ([*map(str, range(100, 600)), "l02", "I10", "O15"], "number"),
        ([f"{n / 100}" for n in range(100, 600)] * 4 + ["R1.50", "R2.20", "R3"], "number"),
    ],
)
def test_lettered_codes_among_plain_ones_are_kept_but_typos_make_no_codes(cells, kind):
    spec = decide_kind("x", pd.Series(cells), ".", None)
    assert (spec.kind, spec.numeric_codes) == (kind, kind == "category")
