"""What the page can ask for. No request names a file."""

import logging
import secrets
from collections import OrderedDict
from collections.abc import Callable
from threading import Thread
from typing import Any

import numpy as np
from flask import Blueprint, Response, abort, request

from unsweep.errors import InputError
from unsweep.review.labels import LABELS
from unsweep.review.retraining import RERUN
from unsweep.review.selection import scatter
from unsweep.review.session import Review

logger = logging.getLogger(__name__)

PAGE_ROWS = 100
_MOST_LISTS = 16

Json = dict[str, Any]


def _given(name: str, *kinds: type) -> Any:
    body = request.get_json()
    if not isinstance(body, dict) or type(body.get(name)) not in kinds:
        raise InputError(f"the request has no proper {name}")
    return body.get(name)


class Routes:
    """A list keeps its rows and their order until the page asks for another."""

    def __init__(self, review: Review) -> None:
        self._review = review
        self._lists: OrderedDict[str, np.ndarray] = OrderedDict()
        self._retraining: Json = {"running": False}

    def blueprint(self) -> Blueprint:
        api = Blueprint("api", __name__, url_prefix="/api")
        reading = self.select, self.page, self.find, self.scatter, self.candidate, self.retraining
        for answer in (*reading, self.label, self.label_all, self.undo, self.retrain):
            api.post(f"/{answer.__name__}", endpoint=answer.__name__)(self._current(answer))
        api.get("/labels.csv")(self.export)
        return api

    def _current(self, answer: Callable[[], Json]) -> Callable[[], Json]:
        def respond() -> Json:
            with self._review.lock:
                # A rank from an earlier search would be another source now.
                if _given("edition", str) != self._review.index.edition:
                    abort(409, RERUN)
                return answer()

        return respond

    def select(self) -> Json:
        text, label, sort = (_given(name, str) for name in ("text", "label", "sort"))
        ranks = self._review.select(text, label, sort, _given("descending", bool))
        key = secrets.token_hex(8)
        self._lists[key] = ranks
        if len(self._lists) > _MOST_LISTS:
            self._lists.popitem(last=False)
        retrained = "retrained" in self._review.columns
        return {"list": key, "total": len(ranks), "retrained": retrained} | self._counts(ranks)

    def page(self) -> Json:
        start = max(0, _given("start", int))
        return {"rows": self._review.rows(self._list()[start : start + PAGE_ROWS])}

    def find(self) -> Json:
        """The place of a rank in the list or, without one, of the first unlabelled row."""
        ranks, rank = self._list(), _given("rank", int, type(None))
        places = np.flatnonzero(self._codes(ranks) == 0 if rank is None else ranks == rank)
        return {"place": int(places[0]) if len(places) else None}

    def scatter(self) -> Json:
        across = "time_s" if _given("across", str) == "time_s" else "period_s"
        return scatter(self._review.columns, self._list() - 1, across)

    def candidate(self) -> Json:
        return self._review.view(_given("rank", int))

    def label(self) -> Json:
        """Label one row, and say where to go on: past labelled rows, unless this was one."""
        ranks, place = self._list(), _given("place", int)
        if not 0 <= place < len(ranks):
            raise InputError("that row is not in the list")
        revising = self._codes(ranks[place])
        self._review.label([ranks[place]], _given("label", str, type(None)))
        later = self._codes(ranks[place + 1 :]) == 0
        step = 1 if revising or not later.any() else 1 + int(later.argmax())
        return {"next": place + step} | self._counts(ranks)

    def label_all(self) -> Json:
        """Label the list's rows that have the label `only`, so that no other is replaced."""
        ranks, only = self._list(), _given("only", str)
        chosen = ranks[self._codes(ranks) == (LABELS.index(only) + 1 if only in LABELS else 0)]
        self._review.label(chosen, _given("label", str))
        return {"changed": len(chosen)} | self._counts(ranks)

    def undo(self) -> Json:
        ranks = self._list()
        undone = self._review.undo()
        return {"changed": len(undone), "ranks": undone[:1].tolist()} | self._counts(ranks)

    def retrain(self) -> Json:
        if not self._retraining["running"]:
            self._retraining = {"running": True, "share": 0.0}
            Thread(target=self._retrain, daemon=True).start()
        return self._retraining

    def retraining(self) -> Json:
        return self._retraining

    def _retrain(self) -> None:
        try:
            path = self._review.retrain(lambda share: self._retraining.update(share=share))
            self._retraining = {"running": False, "ranker": str(path)}
        except Exception as error:
            if not isinstance(error, InputError | OSError):
                logger.exception("Retraining failed")
            self._retraining = {"running": False, "error": str(error)}

    def export(self) -> Response:
        headers = {"Content-Disposition": "attachment; filename=labels.csv"}
        return Response("".join(self._review.csv_lines()), mimetype="text/csv", headers=headers)

    def _list(self) -> np.ndarray:
        if (key := _given("list", str)) not in self._lists:
            abort(409, "this list has been closed; reload the page")
        self._lists.move_to_end(key)
        return self._lists[key]

    def _codes(self, ranks: np.ndarray) -> np.ndarray:
        return self._review.columns["label"][ranks - 1]

    def _counts(self, ranks: np.ndarray) -> Json:
        left = len(ranks) - int(np.count_nonzero(self._codes(ranks)))
        return {"counts": self._review.counts(), "left": left}
