import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

import rulepress
from rulepress.cli.main import run

ROOT = Path(__file__).parents[1]
# Under test, a kernel that reads out of bounds raises. Such builds are cached separately.
os.environ |= {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(ROOT / ".pytest_cache/numba")}

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    directory = ROOT.parent / "shared"
    if not directory.is_dir():
        pytest.skip("the directory of real tables is absent")
    return directory


@pytest.fixture(scope="session")
def taxi(tmp_path_factory):
    path = tmp_path_factory.mktemp("taxi") / "taxi.csv"
    rulepress.learn("Taxi-v4", path)
    return path


@pytest.fixture(scope="session")
def taxi_rules(taxi):
    rulepress.extract(taxi).save(taxi.with_suffix(".rules"))
    return taxi.with_suffix(".rules")


@pytest.fixture
def write(tmp_path):
    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def cli(capsys):
    def cli(*arguments):
        with pytest.raises(SystemExit) as exit_info:
            run([str(argument) for argument in arguments])
        captured = capsys.readouterr()
        return SimpleNamespace(code=exit_info.value.code, out=captured.out, err=captured.err)

    return cli
