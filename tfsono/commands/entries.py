"""`tfsono list`."""

import argparse
import json
from typing import Any

from tfsono.zoo import cards


def add_parser(commands: Any) -> None:
    parser = commands.add_parser("list", help="list the trained models")
    parser.add_argument("--json", action="store_true", help="print each model's card as a line of JSON")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    for card in map(cards.card, cards.list()):
        row = f"{card['name']:<24}{card['size_bytes'] / 1e6:5.1f} MB  {card['description']}"
        print(json.dumps(card) if args.json else row)
    return 0
