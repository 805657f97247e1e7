"""The web server: on loopback only, and only for whoever has its token."""

import logging
import re
import secrets
import socket
from pathlib import Path

import waitress
from flask import Flask, Response, abort, jsonify, render_template, request
from werkzeug.exceptions import HTTPException

from unsweep.candidates import LOOK_SCORE
from unsweep.errors import InputError
from unsweep.reporting.report import PAGE
from unsweep.review.labels import LABELS
from unsweep.review.routes import PAGE_ROWS, Routes
from unsweep.review.session import Review

_OWN_PAGE = Path(__file__).with_name("page")
_STYLES = (PAGE / "report.css", _OWN_PAGE / "review.css")
_SCRIPTS = (
    PAGE / "panels.js",
    PAGE / "views.js",
    _OWN_PAGE / "scatter.js",
    _OWN_PAGE / "review.js",
)
_LOOPBACK = "127.0.0.1"
# Any port, since the near end of an SSH tunnel may have another.
_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]{1,5})?")
_LARGEST_REQUEST_BYTES = 1 << 16
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_POLICY = (
    "default-src 'none'; script-src 'nonce-{0}'; style-src 'nonce-{0}'; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


class Server:
    """Serves a `Review` at `url`, which holds the token. `port` 0 takes any that is free."""

    def __init__(self, review: Review, port: int = 0) -> None:
        token = secrets.token_urlsafe(24)
        try:
            listener = socket.create_server((_LOOPBACK, port))
        except (OSError, OverflowError) as error:
            raise InputError(f"port {port} cannot be used: {error}") from None
        self.port: int = listener.getsockname()[1]
        self.url = f"http://{_LOOPBACK}:{self.port}/?token={token}"
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        self._server = waitress.create_server(
            make_app(review, token),
            sockets=[listener],
            max_request_body_size=_LARGEST_REQUEST_BYTES,
        )

    def run(self) -> None:
        """Answer requests until Ctrl-C."""
        try:
            self._server.run()
        finally:
            self._server.close()


def make_app(review: Review, token: str) -> Flask:
    app = Flask(__name__, static_folder=None, template_folder=_OWN_PAGE)
    app.register_blueprint(Routes(review).blueprint())

    @app.before_request
    def admit() -> None:
        host = request.headers.get("Host", "")
        if not _HOST.fullmatch(host):
            abort(403, "this server answers only as 127.0.0.1 or localhost")
        if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            abort(403, "this server answers only its own page")
        # Not a cookie, which a browser would also send to other people's ports on this machine.
        bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
        given = bearer or request.args.get("token", "")
        if not secrets.compare_digest(given.encode(errors="replace"), token.encode()):
            abort(403, "open the address that unsweep review printed, with its token")

    @app.after_request
    def confine(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(HTTPException)
    def refused(error: HTTPException) -> tuple[Response, int]:
        return jsonify(error=error.description), error.code or 500

    @app.errorhandler(InputError)
    def mistaken(error: InputError) -> tuple[Response, int]:
        return jsonify(error=str(error)), 400

    @app.get("/")
    def page() -> Response:
        review.refresh()
        nonce = secrets.token_urlsafe()
        text = render_template(
            "review.html",
            nonce=nonce,
            title=review.folder.resolve().name,
            styles=[path.read_text("utf-8") for path in _STYLES],
            scripts=[path.read_text("utf-8") for path in _SCRIPTS],
            data={
                "edition": review.index.edition,
                "labels": LABELS,
                "who": review.who,
                "pageRows": PAGE_ROWS,
                "lookScore": LOOK_SCORE,
            },
        )
        headers = {"Content-Security-Policy": _POLICY.format(nonce)}
        return Response(text.encode(errors="replace"), headers=headers, mimetype="text/html")

    return app
