import pandas as pd
import pytest
from helpers import automl, mixed_table

HOSTILE = '<img src=x onerror="document.title=1">[bold]\x1b[31m'


@pytest.mark.parametrize("width", [1280, 380])
def test_the_report_is_whole_and_needs_no_network(finished, page, width):
    path, requests = finished / "studies/escalated/report.html", []
    page.on("request", lambda request: requests.append(request.url))
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(path.as_uri())
    captions = " ".join(page.locator("figcaption").all_inner_texts())
    for expected in (
        "Estimated roc_auc",
        "Importance",
        "Confusion",
        "ROC",
        "Calibration",
        "Slices",
        "Members",
        "Families",
    ):
        assert expected in captions
    assert requests == [path.as_uri()]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert "nan" not in " ".join(
        page.locator("polyline").evaluate_all("all => all.map(each => each.outerHTML)")
    )


@pytest.mark.parametrize("task", ["multiclass", "regression"])
def test_users_text_stays_text(tmp_path, page, task):
    frame = mixed_table(task=task).replace({"y": {"x": HOSTILE}, "colour": {"a": HOSTILE}})
    frame.rename(columns={"amount": HOSTILE, "y": HOSTILE + "y"}).to_csv(
        tmp_path / "t.csv", index=False
    )
    printed = automl(
        tmp_path, "run", "t.csv", "--target", HOSTILE + "y", "--trials", 1, "--study", "s"
    ).stdout
    printed += (
        automl(tmp_path, "inspect", "--study", "s").stdout + automl(tmp_path, "explain").stdout
    )
    assert "\x1b" not in printed
    assert "[bold]" in printed
    page.goto((tmp_path / "studies/s/report.html").as_uri())
    assert page.locator("img").count() == 0
    assert "<img src=x" in page.locator("h1").inner_text()


def test_submissions_are_numbered_and_take_public_scores(project):
    automl(project, "blend")
    first = pd.read_csv(project / "studies/escalated/submissions/001.csv")
    assert first.equals(pd.read_csv(project / "studies/escalated/submission.csv"))
    printed = automl(project, "submissions", "--record", "2", "--public", "0.77").stdout
    assert "0.7700" in printed
    assert "1 of 1 within the estimate's interval" in printed
    assert (
        "no submission '9'"
        in automl(project, "submissions", "--record", "9", "--public", "1", status=2).stderr
    )
