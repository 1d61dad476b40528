"""Runs qlive and its peers on the same work. A ratio above 1 means that qlive is better."""

import argparse
import json
import sys

from figures import FIGURES
from lines import LINES
from programs import Failure, Programs


def main() -> int:
    parser = argparse.ArgumentParser(prog="benches/compare", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"only these, of: {', '.join([*LINES, *FIGURES])}")
    parser.add_argument("--json", action="store_true", help="print only an object from each comparison to its ratio")
    arguments = parser.parse_args()
    known = [*LINES] if arguments.json else [*LINES, *FIGURES]
    if unknown := [name for name in arguments.names if name not in known]:
        parser.error(f"{unknown[0]} is not one of: {', '.join(known)}")

    programs, ratios, table, notes, has_failed = Programs(), {}, [], [], False
    for name in arguments.names or known:
        print(f"{name} ...", file=sys.stderr)
        try:
            if name in FIGURES:
                notes.append(f"{name}: {FIGURES[name](programs)}")
                continue
            line = LINES[name](programs)
        except Failure as failure:
            print(f"{name} failed: {failure}", file=sys.stderr)
            has_failed = True
            continue
        ratios[name] = float(f"{line.ratio:.3g}")
        table.append(f"| `{name}` | {line.ours} | {line.peer} | {line.theirs} | {ratios[name]:g} |")
        notes += [f"{name}: {line.note}"] if line.note else []
    head = ["| Name | qlive | Peer | The peer's | Ratio |", "|---|---|---|---|---|"] if table else []
    print(json.dumps(ratios) if arguments.json else "\n".join([*head, *table, "", *notes]))
    return int(has_failed)


sys.exit(main())
