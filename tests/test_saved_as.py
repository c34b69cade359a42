"""One table, saved as people save it, must give the model the same input."""

import numpy as np
import pandas as pd
import pytest
from helpers import plan_of

from automl.features.keys import Level
from automl.table.read import read_table

ROWS = 60
RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "id": [f"{row:03}" for row in range(ROWS)],
        "price": np.where(np.arange(ROWS) % 9, RANDOM.uniform(5, 9000, ROWS).round(2), np.nan),
        "share": RANDOM.integers(1, 400, ROWS) / 400,
        "day": pd.Timestamp("2024-01-13") + pd.to_timedelta(RANDOM.integers(0, 99, ROWS), "D"),
        "paid": RANDOM.random(ROWS) < 0.5,
        "town": RANDOM.choice(["K\u00f6ln", "Le Mans", "Pau, south"], ROWS),
        "y": RANDOM.choice(["churn", "stay"], ROWS),
    }
)


def respelled(**columns):
    spelled = {name: TABLE[name].map(spell, na_action="ignore") for name, spell in columns.items()}
    return TABLE.assign(**spelled)


def csv(table=TABLE, **options):
    return lambda path: table.to_csv(path, index=False, **options)


WAYS = {
    "decimal commas.csv": csv(sep=";", decimal=",", date_format="%d.%m.%Y", encoding="cp1252"),
    "unicode text.txt": csv(sep="\t", encoding="utf-16", lineterminator="\r\n"),
    "all quoted.csv": csv(quoting=1, encoding="utf-8-sig"),
    "gaps.csv": csv(na_rep="#N/A"),
    "dashes.csv": csv(na_rep="-"),
    "currency.csv": csv(respelled(price="${:,.2f}".format, share="{:.2%}".format)),
    "spaced.csv": csv(respelled(price=lambda n: f"{n:,.2f} \u20ac".replace(",", "\u00a0"))),
    "month first.csv": csv(date_format="%m/%d/%Y"),
    "named months.csv": csv(date_format="%d %B %Y"),
    "midnights.csv": csv(date_format="%Y-%m-%dT%H:%M:%SZ"),
    "yes and no.csv": csv(respelled(paid={True: "Yes", False: "NO"}.get)),
    "shouting.csv": csv(respelled(town=" {} ".format).rename(columns=lambda n: f" {n.upper()}")),
    "capitals.csv": csv(respelled(town=str.upper)),
    "reordered.csv": csv(TABLE.iloc[:, ::-1]),
    "workbook.xlsx": lambda path: TABLE.to_excel(path, index=False, startrow=2, startcol=1),
    "table.parquet": TABLE.to_parquet,
}


def model_input(table):
    return {
        name.lower(): table.values(name) if column.codes is None else Level(name)(table)
        for name, column in table.columns.items()
    }


@pytest.mark.parametrize("way", WAYS)
def test_either_file_may_be_saved_in_another_way(tmp_path, way):
    csv()(tmp_path / "clean.csv")
    WAYS[way](tmp_path / way)
    clean, other = (read_table(tmp_path / name) for name in ("clean.csv", way))
    expected = model_input(plan_of(clean).task.table)
    for train, test in ((clean, other.assign(extra="x")), (other, clean)):
        plan = plan_of(train, test, folds=2)
        assert plan.row_names.tolist() == TABLE["id"].tolist()
        for table in (plan.task.table, plan.unseen["test"].table):
            found = model_input(table)
            assert found.keys() == expected.keys()
            for name, values in expected.items():
                np.testing.assert_allclose(found[name], values, rtol=1e-12, err_msg=name)
