"""Column options, derived features, rules, side tables and places."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import automl, fit, fold_of, mixed_table, plan_of, recipe_of, summary_of

from automl import load
from automl.errors import InputError
from automl.features import place, text
from automl.features.look import FirstLook
from automl.packing import pack, unpack
from automl.search.space import Sketch, Space
from automl.settings import make_settings
from automl.table.places import Place
from automl.trial.blocks import recipe_blocks


def space_of(frame, **declared):
    space = Space(plan_of(frame, **declared).task, FirstLook(), make_settings(declared))
    space.distributions()
    return space


def test_kinds_markers_and_caps():
    columns = {
        "colour": {"order": ["d", "c", "b"], "missing": "a"},
        "size": {"missing": [-1], "max": 30},
        "shop_id": {"kind": "number"},
        "review": {"ignore": True},
    }
    frame = mixed_table()
    plan = plan_of(frame, columns=columns)
    np.testing.assert_array_equal(
        plan.task.table.values("colour"), frame["colour"].map({"d": 0, "c": 1, "b": 2})
    )
    np.testing.assert_array_equal(
        plan.task.table.values("size"), frame["size"].replace(-1, np.nan).clip(upper=30)
    )
    assert plan.kinds["shop_id"] == "number"
    assert "review" not in plan.kinds


def test_the_space_is_narrowed_as_declared():
    space = space_of(
        mixed_table(),
        columns={
            "cabin": {"trees": "count+native", "clean": ["pooled", "parts"]},
            "size": {"force": True},
        },
        families={"lightgbm": {"num_leaves": [300, 400], "extra_trees": True}},
    )
    dimensions, point = space.dimensions("lightgbm"), space.point(Sketch("lightgbm"))
    assert dimensions["trees.cabin"].options == ("count+native",)
    assert dimensions["clean.trees.cabin"].options == ("pooled", "parts")
    assert "drop" not in dimensions["trees.size"].options
    assert (point["lightgbm.num_leaves"], point["lightgbm.extra_trees"]) == (300, True)


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"columns": {"sise": {"force": True}}}, "Did you mean 'size'"),
        ({"columns": {"size": {"mising": [0]}}}, "'columns.size.mising'. Did you mean 'missing'"),
        ({"columns": {"size": {"dense": "rnak"}}}, "Did you mean 'rank'"),
        ({"columns": {"colour": {"order": ["a", "b"]}}}, "lacks 'c', 'd'"),
        ({"families": {"lightgbm": {"leaves": 5}}}, "Did you mean 'num_leaves'"),
        ({"families": {"lightgbm": {"num_leaves": [9, 3]}}}, "cannot be"),
        ({"features": {"f": "amuont * 2"}}, "Did you mean 'amount'"),
        ({"features": {"f": "y = 'churn'"}}, "reads the target"),
        ({"features": {"f": "size - avg(size)"}}, "reads other rows"),
        ({"features": {"f": "lag(size) OVER ()"}}, "reads other rows"),
        ({"features": {"f": "(SELECT max(size) FROM t)"}}, "reads other rows"),
        ({"features": {"f": "(SELECT 1 FROM read_csv('a.csv'))"}}, "subquery"),
        ({"features": {"f": "size FROM t"}}, "one expression"),
        ({"features": {"f": "COLUMNS('y')"}}, "name each column"),
        ({"features": {"f": "size * random()"}}, "another value each time"),
        ({"features": {"f": "size +"}}, "Cannot read the feature 'f'"),
        ({"features": {"f": "unnest([1, 2])"}}, "one value for each row"),
        ({"features": {"size": "amount"}}, "already has 'size'"),
        ({"train_filter": "size"}, "must be a condition"),
        ({"train_filter": "false"}, "no rows left"),
        ({"predictions": {"rules": [{"when": "flag", "value": "chrun"}]}}, "Did you mean 'churn'"),
    ],
)
def test_a_mistaken_declaration_is_named(declared, message):
    with pytest.raises(InputError, match=message):
        space_of(mixed_table(), **declared)


def test_features_are_typed_sql_and_replay_from_text():
    features = {
        "days": '"end" - start',
        "half": "days / 2",
        "big": "flag AND size > 20",
        "ratio": "1 / (size + 1)",
    }
    frame = mixed_table()
    plan = plan_of(frame, features=features)
    replay = unpack(pack(plan.preparation))
    for table in (plan.task.table, replay.table(replay.extended(frame.astype("str")))):
        np.testing.assert_allclose(
            table.values("half"), (frame["end"] - frame["start"]).dt.total_seconds() / 172800
        )
        np.testing.assert_array_equal(
            table.values("big"), (frame["flag"] == "yes") & (frame["size"] > 20)
        )
        np.testing.assert_array_equal(np.isnan(table.values("ratio")), frame["size"] == -1)


def test_a_feature_that_is_off_is_in_no_block():
    space = space_of(mixed_table(), features={"pick": {"one": "amount * 2", "two": "amount * 3"}})
    assert space.dimensions("lightgbm")["feature.pick"].options == ("one", "two", "off")
    point = space.point(
        Sketch(
            "lightgbm", found={"crosses": 20, "arithmetic": 20, "group_statistics": 20, "pca": 2}
        )
    )
    blocks = recipe_blocks(fold_of(space.task), space.recipe(point | {"feature.pick": "two"}))
    described = " ".join(repr(block.encoder) for block in blocks)
    assert "pick_two" in described
    assert "pick_one" not in described


def test_filtered_rows_are_scored_but_not_trained_on():
    frame = mixed_table(task="regression")
    folds = plan_of(frame, train_filter="y < 1.5").task.folds
    assert len(folds.scored) == len(frame)
    assert all(frame["y"].iloc[folds.train_rows(fold)].max() < 1.5 for fold in (-1, 0))


def test_clips_and_rules_hold_in_the_score_and_in_predictions(tmp_path):
    frame = mixed_table(task="regression")
    frame.to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "automl.toml").write_text(
        'train = "t.csv"\ntarget = "y"\nfolds = 3\n[predictions]\nclip = [0.9, 1.2]\n'
        "rules = [{ when = \"colour = 'b'\", value = 7 }]\n"
        '[[enqueue]]\nmodel = "linear"\nlinear.alpha = 9\ndense.size = "log"\n'
    )
    automl(tmp_path, "run", "--trials", 3)
    oof, ruled = pd.read_csv(tmp_path / "studies/y/oof.csv"), frame["colour"] == "b"
    for predictions in (oof["prediction"].to_numpy(), load(tmp_path / "studies/y").predict(frame)):
        np.testing.assert_allclose(predictions[ruled], 7)
        assert predictions[~ruled].min() >= 0.9 - 1e-9
        assert predictions[~ruled].max() <= 1.2 + 1e-9
    rmse = ((oof["y"] - oof["prediction"]) ** 2).mean() ** 0.5
    assert summary_of(tmp_path / "studies/y")["out_of_fold_score"] == pytest.approx(rmse)
    first = min(
        json.loads(automl(tmp_path, "leaderboard", "--json").stdout), key=lambda row: row["trial"]
    )
    assert (first["params"]["linear.alpha"], first["params"]["dense.size"]) == (9, "log")


def test_a_join_keeps_the_rows_and_refuses_repeated_keys(tmp_path):
    frame = mixed_table()
    shops = pd.DataFrame({"Shop_ID": np.arange(1059, 1009, -1.0), "size": np.arange(50) * 1.5})
    shops.to_csv(tmp_path / "shops.csv", index=False)
    joins = [{"file": tmp_path / "shops.csv", "on": "shop_id"}]
    expected = frame["shop_id"].map(shops.set_index("Shop_ID")["size"])
    np.testing.assert_array_equal(
        plan_of(frame, joins=joins).task.table.values("shops_size"), expected
    )
    pd.concat([shops, shops[3:4]]).to_csv(tmp_path / "shops.csv", index=False)
    with pytest.raises(InputError, match=r"2 rows with the key .*1056"):
        plan_of(frame, joins=joins)


def test_labels_in_their_own_file_are_matched_by_id(tmp_path):
    frame = mixed_table()
    frame[["id", "y"]].sample(frac=1, random_state=0).to_csv(tmp_path / "labels.csv", index=False)
    task = plan_of(frame.drop(columns="y"), labels=tmp_path / "labels.csv").task
    assert np.array(task.target.classes)[task.truth].tolist() == frame["y"].tolist()


def test_aggregates_see_only_what_came_before_each_row(tmp_path):
    frame, random = mixed_table(), np.random.default_rng(1)
    log = pd.DataFrame(
        {"shop_id": random.integers(1000, 1050, 900), "paid": random.normal(50, 9, 900).round(2)}
    )
    log["at"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.permutation(20000)[:900], "h")
    log.loc[0, ["shop_id", "at"]] = frame.loc[0, ["shop_id", "start"]].tolist()
    log.to_csv(tmp_path / "log.csv", index=False)
    declared = {
        "file": tmp_path / "log.csv",
        "on": "shop_id",
        "time": "at",
        "windows": [90],
        "last": 2,
    }
    declared["statistics"] = ["sum", "mean", "std", "max"]
    prepared = plan_of(frame, time="start", aggregates=[declared]).train
    for _, row in prepared.head(60).iterrows():
        past = log[(log["shop_id"] == row["shop_id"]) & (log["at"] < row["start"])].sort_values(
            "at"
        )
        recent = past[past["at"] >= row["start"] - pd.Timedelta(days=90)]["paid"]
        expected = {
            "count": len(past),
            "paid_sum": past["paid"].sum(),
            "paid_mean": past["paid"].mean(),
            "paid_std": past["paid"].std(ddof=0),
            "paid_max": past["paid"].max(),
            "paid_mean_90": recent.mean(),
            "paid_last_2": past["paid"].iloc[-2] if len(past) > 1 else np.nan,
            "since_last": (row["start"] - past["at"].max()) / pd.Timedelta(days=1)
            if len(past)
            else np.nan,
        }
        assert {name: row[f"log_{name}"] for name in expected} == pytest.approx(
            expected, nan_ok=True, abs=1e-6
        )


def test_journeys_have_the_known_distance_and_bearing():
    trips = mixed_table().assign(to_lat=lambda f: f["lat"] + 1, to_lon=lambda f: f["lon"])
    task = plan_of(trips).task
    direct, manhattan, _, _, bearing, *_ = place.Journey(*task.places)(task.table).T
    np.testing.assert_allclose([direct, manhattan], 111.195, rtol=1e-4)
    np.testing.assert_allclose(bearing, 0, atol=1e-9)
    flat = place.ToLandmarks(Place("p", "lon", "lat", False, [[1, 46]]))(task.table)
    np.testing.assert_allclose(flat[:, 0], np.hypot(trips["lon"] - 1, trips["lat"] - 46))


def test_stemming_merges_words_and_stop_words_go():
    notes = [
        f"the {word} was the part that we had to {n}"
        for n, word in enumerate(["running", "runs"] * 150)
    ]
    fold = fold_of(plan_of(mixed_table().assign(review=notes)).task)

    def width(cleaning):
        return text.text_blocks(fold, "review", "words", cleaning, True)[0].train.shape[1]

    assert width("stemmed") == width("none") - 3
    assert width("stop_words") == width("none") - 7


def test_under_time_folds_recency_favours_the_late_rows():
    frame = mixed_table(task="regression")[["flag"]].assign(
        t=np.arange(300.0) + 0.5, y=np.arange(300.0)
    )
    task = plan_of(frame, time="t", ignore="t").task
    even, late = recipe_of(task, "linear"), recipe_of(task, "linear")
    late.recency = 100
    assert fit(task, late).predictions[10].mean() > fit(task, even).predictions[10].mean() + 30


def test_side_tables_keep_codes_match_no_blank_key_and_need_the_time(tmp_path):
    side = pd.DataFrame({"colour": ["a", "b", ""], "area": ["0104", "0207", "0999"]})
    side.assign(at=["2021-01-01", "2022-01-01", "2023-01-01"]).to_csv(
        tmp_path / "s.csv", index=False
    )
    frame = mixed_table().replace({"colour": {"c": ""}})
    declared = {"file": tmp_path / "s.csv", "on": "colour"}
    plan = plan_of(frame, joins=[declared])
    assert (
        plan.train["area"].fillna("").tolist()
        == frame["colour"].map({"a": "0104", "b": "0207"}).fillna("").tolist()
    )
    with pytest.raises(InputError, match="its own future"):
        plan_of(frame, aggregates=[declared | {"time": "at"}])
