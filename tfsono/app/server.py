"""The app's routes. It keeps nothing: the browser holds the file and the best live frame."""

from typing import Any

import flask

from tfsono.app.grading import Grader, Measurer
from tfsono.assess.drawing import encode
from tfsono.data.phantoms import head_phantom
from tfsono.errors import InputError
from tfsono.protocols import PROTOCOLS
from tfsono.report.pictures import data_url
from tfsono.report.templates import environment

HOST = "127.0.0.1"
MAX_UPLOAD_BYTES = 4 * 10**9
_HEADERS = {
    # The browser itself then refuses to ask any other host.
    "Content-Security-Policy": "default-src 'none'; connect-src 'self'; img-src data:; "
    "style-src 'unsafe-inline'; script-src 'unsafe-inline'; frame-ancestors 'none'",
    "Cache-Control": "no-store",  # keeps overlays out of the browser's cache on disk
}


def create_app(grader: Grader, live_grader: Grader, measurer: Measurer) -> flask.Flask:
    app = flask.Flask(__name__, static_folder=None)
    app.config["TRUSTED_HOSTS"] = [HOST, "localhost"]  # another site cannot point its own name at this port
    templates = environment("tfsono.app", "tfsono.report")
    templates.filters["data_url"] = data_url

    @app.get("/")
    def page() -> str:
        finds_skull = grader.model.finds_skull and live_grader.model.finds_skull
        return templates.get_template("app.html").render(
            protocols=[name for name, one in PROTOCOLS.items() if finds_skull or not one.needs_skull],
            model=grader.model.identity,
            live_model=live_grader.model.identity,
            max_upload_bytes=MAX_UPLOAD_BYTES,
        )

    @app.get("/generated.png")
    def generated_scan() -> flask.Response:
        return flask.Response(encode(head_phantom().image, ".png"), mimetype="image/png")

    @app.post("/<any(file, live):tab>")
    def grade(tab: str) -> dict[str, Any]:
        request = flask.request
        if request.mimetype != "application/octet-stream":  # a type that no other site may send unasked
            flask.abort(415)
        pixel_size_mm = request.args.get("pixel_size_mm", type=float)
        graded = (live_grader if tab == "live" else grader).grade(
            request.stream,
            request.args.get("name", "the file"),
            request.args["protocol"],
            pixel_size_mm,
            is_abandoned=request.environ["waitress.client_disconnected"],
        )
        shown = [
            (one, measurer.measure(one, pixel_size_mm) if tab == "file" else None) for one in graded.results
        ]
        return {
            "html": templates.get_template("graded.html").render(graded=graded, shown=shown),
            "error": graded.error,
            "rank": max((one.rank for one in graded.results if one.in_scope), default=None),
        }

    @app.errorhandler(InputError)
    @app.errorhandler(OSError)
    def refuse(error: Exception) -> tuple[dict[str, Any], int]:
        return {"html": "", "error": str(error), "rank": None}, 400

    @app.after_request
    def add_headers(response: flask.Response) -> flask.Response:
        response.headers.update(_HEADERS)
        return response

    return app
