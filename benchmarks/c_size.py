"""The size of the C export, as source and compiled with -Os, beside dtControl's."""

import argparse
import csv
import subprocess
import tempfile
from pathlib import Path
from statistics import geometric_mean

from controllers import measure_dtcontrol
from measure import Targets

import rulepress


def measure_sizes(source, directory):
    """Bytes of source, and of compiled code and data."""
    path = Path(directory, "policy.c")
    path.write_text(source)
    flags = ["-std=c99", "-Os", "-w", "-fno-asynchronous-unwind-tables", "-fno-pic", "-c"]
    subprocess.run(["cc", *flags, path, "-o", path.with_suffix(".o")], check=True)
    process = subprocess.run(["size", path.with_suffix(".o")], check=True, capture_output=True)
    return len(source), int(process.stdout.splitlines()[1].split()[3])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="holds NAME.csv.gz and peers.csv")
    parser.add_argument("dtcontrol", metavar="PYTHON", help="a Python that has dtControl")
    options, shares = parser.parse_args(), []
    print("| table | source | dtControl | compiled | dtControl |\n|---|--:|--:|--:|--:|")
    for peer in csv.DictReader((options.directory / "peers.csv").read_text().splitlines()):
        table = options.directory / f"{peer['table']}.csv.gz"
        with tempfile.TemporaryDirectory() as directory:
            body = Path(directory, "tree.c")
            measure_dtcontrol(options.dtcontrol, table, peer["dtcontrol_preset"], body)
            tree_sizes = measure_sizes(
                f"float classify(const float x[]) {{{body.read_text()}}}", directory
            )
            list_sizes = measure_sizes(rulepress.export(rulepress.extract(table), "c"), directory)
        cells = (f"{sizes[index]:,}" for index in (0, 1) for sizes in (list_sizes, tree_sizes))
        print(f"| {peer['table']} | {' | '.join(cells)} |", flush=True)
        if int(peer["best_leaves"]) > 10:
            shares.append((list_sizes[0] / tree_sizes[0], list_sizes[1] / tree_sizes[1]))
    targets = Targets()
    for name, ratios in zip(("source", "compiled"), zip(*shares, strict=True), strict=True):
        targets.check_maximum(
            f"share of dtControl's {name} size, above 10 leaves", geometric_mean(ratios), 0.5
        )
    targets.exit()


if __name__ == "__main__":
    main()
