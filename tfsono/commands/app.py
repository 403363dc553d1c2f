"""`tfsono app`."""

import argparse
import importlib.util
import logging
import signal
import socket
from typing import Any

from tfsono.assess.defaults import DEFAULT_BIOMETRY_MODEL, DEFAULT_HEAD_MODEL, DEFAULT_LIVE_MODEL
from tfsono.commands.startup import start_quietly_for
from tfsono.errors import InputError

DEFAULT_PORT = 7860


def add_parser(commands: Any) -> None:
    parser = commands.add_parser("app", help="try head scans in a browser, from a file or a camera")
    parser.add_argument(
        "--model",
        metavar="NAME_OR_FILE",
        help=f"an entry's name, a .keras file or a LiteRT export (default: {DEFAULT_HEAD_MODEL})",
    )
    parser.add_argument(
        "--live-model",
        metavar="NAME_OR_FILE",
        help=f"the same for the live tab (default: --model if that is given, else {DEFAULT_LIVE_MODEL})",
    )
    parser.add_argument(
        "--port", type=int, default=DEFAULT_PORT, help="0 takes any free one (default: %(default)s)"
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    if not all(map(importlib.util.find_spec, ("flask", "waitress"))):
        raise InputError('the app needs the app extra: pip install ".[app]"')
    import waitress

    from tfsono.app.grading import Grader, Measurer
    from tfsono.app.server import HOST, MAX_UPLOAD_BYTES, create_app

    try:
        listener = socket.create_server((HOST, args.port))
    except (OSError, OverflowError) as error:
        raise InputError(f"port {args.port}: {error}; choose another with --port") from None
    with listener:
        model = args.model or DEFAULT_HEAD_MODEL
        live_model = args.live_model or args.model or DEFAULT_LIVE_MODEL
        start_quietly_for(model, live_model, DEFAULT_BIOMETRY_MODEL)
        graders = {name: Grader(name) for name in (model, live_model)}
        app = create_app(graders[model], graders[live_model], Measurer(DEFAULT_BIOMETRY_MODEL))
        # Looking ahead is how the server sees that a browser has given up on a long clip.
        server = waitress.create_server(
            app, sockets=[listener], max_request_body_size=MAX_UPLOAD_BYTES + 1, channel_request_lookahead=1
        )
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)

        def stop(*_: object) -> None:
            for grader in graders.values():
                grader.close()
            raise KeyboardInterrupt  # which the server takes for the order to shut down

        for number in (signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
            signal.signal(number, stop)
        print(
            f"Open http://{HOST}:{listener.getsockname()[1]} in a browser. Ctrl-C stops the app.", flush=True
        )
        server.run()
    return 0
