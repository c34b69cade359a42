"""Writes the example beside this script: invented support tickets, and whether each escalated."""

from pathlib import Path

import numpy as np
import pandas as pd

ROWS, TEST_ROWS = 1500, 300
CALM = ["question about", "how do I change", "please update", "thanks for the help with"]
UPSET = ["still broken:", "third time asking about", "charged twice for", "urgent, cannot use"]
TOPICS = ["the invoice", "my password", "the export", "delivery", "the mobile app", "our plan"]

random = np.random.default_rng(7)
upset = random.random(ROWS) < 0.3
opened = pd.Timestamp("2025-01-01") + pd.to_timedelta(random.integers(0, 365 * 24, ROWS), "h")
tickets = pd.DataFrame(
    {
        "ticket_id": [f"{number:05}" for number in random.permutation(ROWS)],
        "opened": opened,
        "channel": random.choice(["email", "chat", "phone"], ROWS),
        "priority": random.choice(["low", "medium", "high"], ROWS, p=[0.5, 0.35, 0.15]),
        "product": [f"{random.choice(list('ABCD'))}-{random.integers(1, 20)}" for _ in range(ROWS)],
        "monthly_spend": random.lognormal(4, 1, ROWS).round(2),
        "wait_minutes": random.exponential(40, ROWS).round(),
        "is_trial": random.choice(["yes", "no"], ROWS, p=[0.2, 0.8]),
        "message": [
            f"{random.choice(UPSET if angry else CALM)} {random.choice(TOPICS)}, "
            f"order {random.integers(1000, 9999)}"
            for angry in upset
        ],
    }
)
odds = (
    -2.6
    + 1.8 * upset
    + 0.02 * tickets["wait_minutes"] * (tickets["channel"] != "email")
    + 0.6 * (np.log(tickets["monthly_spend"]) - 4)
    + 1.0 * (tickets["priority"] == "high")
    + 0.9 * tickets["product"].str.startswith("C")
    + 0.8 * (opened.day_of_week >= 5)
)
tickets["escalated"] = np.where(random.logistic(size=ROWS) < odds, "yes", "no")
for column in ("channel", "monthly_spend"):
    tickets[column] = tickets[column].mask(random.random(ROWS) < 0.08)

here, test = Path(__file__).parent, tickets[-TEST_ROWS:]
tickets[:-TEST_ROWS].to_csv(here / "train.csv", index=False)
test.drop(columns="escalated").to_csv(here / "test.csv", index=False)
test[["ticket_id"]].assign(escalated=0.5).to_csv(here / "sample_submission.csv", index=False)
