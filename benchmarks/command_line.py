"""Start-up, compilation and peak memory of the command line."""

import argparse
import tempfile
from pathlib import Path

from measure import Targets, run_cli


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="contains helicopter.csv.gz")
    helicopter = parser.parse_args().directory / "helicopter.csv.gz"
    targets = Targets()
    with tempfile.TemporaryDirectory() as directory:
        taxi = Path(directory, "taxi.csv")
        run_cli("learn", "Taxi-v4", "-o", taxi)
        cache = {"NUMBA_CACHE_DIR": str(Path(directory, "cache"))}
        targets.check_maximum("--help, seconds", min(run_cli("--help")[0] for _ in range(5)), 0.1)
        targets.check_maximum("first run, seconds", run_cli("extract", taxi, **cache)[0], 4)
        warm = min(run_cli("extract", taxi, **cache)[0] for _ in range(5))
        targets.check_maximum("500 states warm, seconds", warm, 1.5)
        seconds, megabytes = run_cli("extract", helicopter, **cache)
        targets.check_maximum(f"helicopter in {seconds:.1f} s, megabytes", megabytes, 1024)
    targets.exit()


if __name__ == "__main__":
    main()
