"""Reproduce the paper's tables and simulations, as Markdown."""

import argparse
from pathlib import Path

from bench.cases import MissingData
from bench.paper import simulations, tables

PARTS = {
    "table1": tables.table1,
    "table2": tables.table2,
    "table3": tables.table3,
    "table5": tables.table5,
    "continuity": tables.continuity,
    "failures": tables.failures,
    "convergence": simulations.convergence,
    "curves": simulations.curves,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.paper", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--figure", type=Path, help="also draw the simulations in this file")
    given = parser.parse_args()
    for name in given.parts:
        if name not in PARTS:
            parser.error(f"no part {name!r}; choose from {', '.join(PARTS)}")
    for name in given.parts or PARTS:
        print(f"### {PARTS[name].__doc__}\n")
        try:
            header, *rows = PARTS[name]()
        except MissingData as reason:
            print(f"Skipped: {reason}.\n")
            continue
        lines = [f"| {' | '.join(cells)} |" for cells in (header, *rows)]
        print(lines[0], "|---" * len(header) + "|", *lines[1:], "", sep="\n", flush=True)
    if given.figure:
        simulations.figure().savefig(given.figure, dpi=110)


if __name__ == "__main__":
    main()
