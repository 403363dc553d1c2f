"""`tfsono list`."""

import argparse
import json
from typing import Any

from tfsono.zoo import cards


def add_parser(commands: Any) -> None:
    parser = commands.add_parser("list", help="list the trained models")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print each model's card as a line of JSON")
    form.add_argument("--markdown", action="store_true", help="print a table with each model's main figure")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    if args.markdown:
        print("| Model | Job | MB | Main figure | Test sample | Labels | Licence |\n" + "|---" * 7 + "|")
    for card in map(cards.card, cards.list()):
        name, job, size_mb = card["name"], card["description"], card["size_bytes"] / 1e6
        if args.markdown:
            figure = "{name}: {value} | {sample} | {labels}".format_map(card["metrics"][0])
            print(f"| `{name}` | {job} | {size_mb:.1f} | {figure} | {card['licence']} |")
        else:
            print(json.dumps(card) if args.json else f"{name:<24}{size_mb:5.1f} MB  {job}")
    return 0
