import sys
import warnings

import pytest

from rulepress._utils import progress
from rulepress._utils.extras import import_extra
from rulepress._utils.public import public_function


@public_function
def run_task() -> None:
    progress.set_status("Working")


@pytest.mark.parametrize(
    ("is_notebook", "delay", "expected"),
    [(True, 0, "\rWorking\r       \r"), (True, 60, ""), (False, 0, "")],
)
def test_only_long_interactive_calls_show_progress(
    capsys, monkeypatch, is_notebook, delay, expected
):
    monkeypatch.setattr(progress, "STATUS_DELAY_SECONDS", delay)
    if is_notebook:
        monkeypatch.setitem(sys.modules, "ipykernel", None)
    run_task()
    assert capsys.readouterr().err == expected


def test_messages_can_be_suppressed():
    with warnings.catch_warnings(record=True, action="always") as caught:
        with progress.suppress_messages():
            progress.warn("first")
        progress.warn("second")
    assert [str(warning.message) for warning in caught] == ["second"]


def test_a_missing_extra_names_the_install_command():
    with pytest.raises(ImportError, match=r"pip install '\.\[soar\]'"):
        import_extra("rulepress.absent_module", "soar", "the agent")
