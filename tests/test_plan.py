import numpy as np
import pandas as pd
import pytest
from helpers import mixed_table, plan_of

from automl.errors import InputError
from automl.task.submission import read_sample
from automl.task.target import Target


def test_the_target_id_and_metric_follow_from_the_test_file_and_sample():
    train = mixed_table().assign(known_later=lambda f: f["amount"] * 2)
    test = mixed_table(seed=1).drop(columns="y")
    plan = plan_of(train, test, test[["id"]].assign(y="stay"), target=None)
    assert (plan.task.target.name, plan.roles["id"], plan.metric.name) == ("y", "id", "accuracy")
    assert "known_later" not in plan.task.profiles
    assert any("test file lacks them: 'known_later'" in note for note in plan.notes)
    assert plan.task.profiles["id"].has_parts
    assert plan_of(train, test, test[["id"]].assign(y="0.5"), target=None).metric.name == "roc_auc"


def test_the_metric_decides_whether_whole_numbers_are_classes():
    frame = mixed_table().assign(y=np.arange(300) % 5 + 1)
    assert plan_of(frame).task.target.kind == "multiclass"
    assert plan_of(frame, metric="rmse").task.target.kind == "regression"


def test_classes_sort_as_numbers_and_keep_their_spelling():
    frame = mixed_table().assign(y=[str(row % 12) for row in range(300)])
    assert plan_of(frame).task.target.classes == [str(n) for n in range(12)]
    messy = mixed_table().assign(y=["Yes", "No", "Yes", "No", " yes", "NO"] * 50)
    assert plan_of(messy).task.target.classes == ["No", "Yes"]


def test_the_positive_class_can_be_chosen():
    frame = mixed_table()
    for label in ("churn", "stay"):
        assert (plan_of(frame, positive=label).task.truth == (frame["y"] == label)).all()


def test_rows_without_a_target_are_left_out_with_their_weights():
    frame = mixed_table(task="regression").assign(w=np.arange(1, 301))
    frame.loc[[0, 5, 9], "y"], frame.loc[7, "y"] = np.nan, np.inf
    plan = plan_of(frame, weight="w")
    kept = frame.drop([0, 5, 7, 9])
    np.testing.assert_allclose(plan.task.weights, kept["w"] / kept["w"].mean())
    np.testing.assert_allclose(plan.task.truth, kept["y"])
    assert "Warning: 4 rows without a target are left out" in plan.notes
    assert "w" not in plan.task.profiles


def test_stratified_folds_share_out_each_class():
    task = plan_of(mixed_table(task="multiclass"), folds=5).task
    counts = pd.crosstab(task.truth, task.folds.assignment)
    assert (counts.max(axis=1) - counts.min(axis=1) <= 1).all()


def test_no_group_crosses_an_outer_or_inner_split():
    frame = mixed_table()
    folds, shops = plan_of(frame, group="shop_id").task.folds, frame["shop_id"].to_numpy()
    for fold in range(folds.count):
        train = folds.train_rows(fold)
        assert not set(shops[train]) & set(shops[folds.valid_rows(fold)])
        assert (pd.Series(folds.inner(train, 0)).groupby(shops[train]).nunique() == 1).all()


def test_forward_folds_train_on_the_past_alone():
    frame = mixed_table()
    folds = plan_of(frame, time="end").task.folds
    for fold in range(folds.count):
        train = frame["end"].iloc[folds.train_rows(fold)]
        assert train.max() < frame["end"].iloc[folds.valid_rows(fold)].min()
        spans = train.groupby(folds.inner(folds.train_rows(fold), 0)).agg(["min", "max"])
        assert (spans["max"].to_numpy()[:-1] < spans["min"].to_numpy()[1:]).all()
    assert len(folds.scored) < len(frame)


def test_the_users_folds_are_kept():
    given = np.arange(300) % 4 - 1
    task = plan_of(mixed_table().assign(k=given), fold_column="k").task
    assert (task.folds.assignment == given).all()
    assert "k" not in task.profiles


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"target": "amuont"}, "Did you mean 'amount'"),
        ({"target": None}, "Which column is to be predicted"),
        ({"metric": "rocauc"}, "Did you mean 'roc_auc'"),
        ({"metric": "rmse"}, "must hold numbers"),
        ({"metric": "rmse", "task": "binary"}, "does not suit"),
        ({"target": "amount", "metric": "rmsle"}, "rmsle needs values of 0 or more"),
        ({"target": "colour", "metric": "f1"}, "needs two classes"),
        ({"target": "review"}, "too many"),
        ({"positive": "churm"}, "Did you mean 'churn'"),
        ({"weight": "amount"}, "Weights must be"),
        ({"group": "y"}, "is the target"),
        ({"group": "flag", "folds": 5}, "need 5 groups"),
        ({"time": "amount"}, "in every row"),
        ({"use_test_rows": True}, "needs a test file"),
    ],
)
def test_mistakes_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        plan_of(mixed_table(), **settings)


def test_a_submission_takes_the_samples_order_columns_and_values():
    test = pd.DataFrame({"id": ["a", "b", "c"], "x": 1})
    target = Target("y", "binary", ["No", "Yes"])
    chances = np.array([[0.9, 0.1], [0.2, 0.8], [0.6, 0.4]])

    def filled(labels=None, **values):
        sample = read_sample(pd.DataFrame({"id": ["b", "c", "a"], **values}), test, "y")
        return sample.filled(target, chances, labels).to_dict("list")

    assert filled(y="0.5") == {"id": ["b", "c", "a"], "y": [0.8, 0.4, 0.1]}
    assert filled(chances.argmax(1), y="No")["y"] == ["Yes", "No", "No"]
    assert filled(chances.argmax(1), y="0")["y"] == ["1", "0", "0"]
    assert filled(Yes="0", No="1") == {
        "id": ["b", "c", "a"],
        "Yes": [0.8, 0.4, 0.1],
        "No": [0.2, 0.6, 0.9],
    }
    with pytest.raises(InputError, match="predicts one target"):
        filled(height="0", width="0")


def test_numeric_classes_keep_their_labels_under_a_sample_of_zeros():
    sample = read_sample(
        pd.DataFrame({"y": ["0", "0"], "id": ["a", "b"]}), pd.DataFrame({"id": ["a", "b"]}), None
    )
    filled = sample.filled(Target("y", "binary", ["1", "2"]), np.eye(2), np.array([0, 1]))
    assert filled.to_dict("list") == {"y": ["1", "2"], "id": ["a", "b"]}


def test_the_targets_classes_take_a_declared_order():
    frame = mixed_table().assign(y=["gold", "bronze", "silver"] * 100)
    task = plan_of(frame, columns={"y": {"order": ["bronze", "silver", "gold"]}}).task
    assert (task.target.classes, task.truth[:3].tolist()) == (
        ["bronze", "silver", "gold"],
        [2, 0, 1],
    )


def test_a_samples_key_that_repeats_in_training_stays_a_feature():
    test = mixed_table(seed=1).drop(columns="y").drop_duplicates("cabin").reset_index(drop=True)
    assert plan_of(mixed_table(), test, test[["cabin"]].assign(y=0.5)).kinds["cabin"] == "category"


def test_a_count_of_periods_that_goes_on_in_the_test_file_is_time():
    train = mixed_table().assign(week=np.arange(300) // 12)
    test = mixed_table(seed=1).drop(columns="y")
    assert plan_of(train, test.assign(week=25 + np.arange(300) // 60)).roles["time"] == "week"
