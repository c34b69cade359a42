import pytest
from hypothesis import given
from hypothesis import strategies as st

from automl.errors import InputError
from automl.settings import Settings, make_settings, read_config
from automl.store.folder import StudyFolder


@given(st.integers(0, 99), st.integers(0, 99), st.integers(1, 999))
def test_durations_add_up(hours, minutes, seconds):
    settings = make_settings({"time_budget": f"{hours}h{minutes}m{seconds}s"})
    assert settings.seconds == 3600 * hours + 60 * minutes + seconds


@given(
    st.sampled_from(list(Settings.model_fields)), st.text(max_size=8) | st.integers() | st.floats()
)
def test_any_value_is_taken_or_refused_by_name(name, value):
    try:
        make_settings({name: value})
    except InputError as error:
        assert name.replace("_", "-") in str(error)


def test_the_budget_defaults_to_ten_minutes_unless_trials_end_the_run():
    assert make_settings({}).seconds == 600
    assert make_settings({"trials": 5}).seconds is None


def test_a_mistyped_key_names_the_nearest(tmp_path):
    (tmp_path / "a.toml").write_text('time-budgte = "1m"')
    with pytest.raises(InputError, match="Did you mean 'time_budget'"):
        make_settings(read_config(tmp_path / "a.toml"))


def test_paths_in_a_configuration_start_at_its_folder(tmp_path):
    (tmp_path / "a.toml").write_text('train = "x.csv"')
    assert make_settings(read_config(tmp_path / "a.toml")).train == tmp_path / "x.csv"


@pytest.mark.parametrize("name", ["../x", "/tmp/x", "a/b", "a\\b", "..", ".hidden", "", "c:x"])
def test_a_study_name_cannot_leave_the_folder(name):
    with pytest.raises(InputError, match="cannot name a study"):
        StudyFolder.named(name)
