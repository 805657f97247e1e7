"""Reviewing: python benchmarks/review.py speed|retrain FOLDER. A run in FOLDER is reused."""

import json
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from timing import UNSWEEP

import unsweep
from unsweep.formats.runs import beam_folder, layout, write_beam
from unsweep.formats.runs.table import SCALARS, scalars_of
from unsweep.review import Review
from unsweep.simulation import Interference, Pulsar, make_header, simulate, simulated
from unsweep.simulation.recovery import rank_of

HEADER = make_header(nchans=32, tsamp_s=1e-3, nsamples=2**14)
SEARCH = {"dm_max": 300, "searches": "fft", "folds": 10, "threads": 1}
# From a key going down until the page is idle and has painted.
TIME_KEY = """async (key) => {
  const start = performance.now();
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  while (document.body.ariaBusy === "true") await new Promise((go) => setTimeout(go));
  await new Promise((go) => requestAnimationFrame(() => setTimeout(go)));
  return performance.now() - start;
}"""


def write_million(folder, beams=10_000, each=100):
    """Made-up rows, whose beams are all links to one that has `each` copies of a real fold."""
    random = np.random.default_rng(0)
    found = unsweep.search(simulated(HEADER, [Pulsar(0.3, 80, 20, 0.01)]), **SEARCH).beams[0]
    draws = zip(6 + random.exponential(2, each), random.uniform(0, 900, each), strict=True)
    candidates = [replace(found.candidates[0], snr=snr, dm=dm) for snr, dm in draws]
    names = [f"beam{number:05}.fil" for number in range(beams)]
    write_beam(beam_folder(folder, names[0]), replace(found, candidates=candidates))
    for name in names[1:]:
        beam_folder(folder, name).symlink_to(names[0])
    needed = ("kind", "snr", "dm", "score", "period_s")
    rows = [
        [
            v if k in needed or SCALARS[k] is str else None
            for k, v in zip(SCALARS, scalars_of(c), strict=True)
        ]
        for c in candidates
    ]
    score, period = (list(SCALARS).index(name) for name in ("score", "period_s"))
    with (folder / layout.ROWS).open("w") as file:
        for _ in names:
            for row, (a, b) in zip(rows, random.random((each, 2)).tolist(), strict=True):
                row[score], row[period] = a**8, 10 ** (4 * b - 3)
            print(json.dumps(dict(enumerate(rows))), file=file)
    index = {"beams": names, "failed": {}, "birdies_hz": [], "columns": [*SCALARS]}
    (folder / layout.INDEX).write_text(layout.versioned_json(index))


def speed(folder):
    from playwright.sync_api import sync_playwright

    if not folder.exists():
        write_million(folder)
    if not (folder / "review").exists():
        start = time.process_time()
        Review(folder).close()
        print(f"first indexing: {time.process_time() - start:.1f} s of CPU")
    start = time.perf_counter()
    server = subprocess.Popen([*UNSWEEP, "review", folder], stdout=subprocess.PIPE, text=True)
    try:
        url = server.stdout.readline()
        print(f"server ready: {time.perf_counter() - start:.2f} s")
        with sync_playwright() as driver:
            page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.wait_for_timeout(1000)
            for name, action in {
                "list and first candidate": lambda: page.goto(url),
                "sort by DM": lambda: page.click("th:has-text('DM')"),
                "filter": lambda: page.fill("#filter", "dm>100 period<0.03"),
            }.items():
                start = time.perf_counter()
                action()
                page.wait_for_function("() => document.body.ariaBusy === 'false'")
                print(f"{name}: {time.perf_counter() - start:.2f} s;", page.inner_text("#shown"))
                page.wait_for_timeout(700)
                if name.startswith("list"):
                    time_keys(page)
    finally:
        server.kill()


def time_keys(page):
    for name, key in (("next", "j"), ("label and next", "5")):
        times_ms = [page.wait_for_timeout(150) or page.evaluate(TIME_KEY, key) for _ in range(20)]
        print(f"{name}: median {np.median(times_ms):.0f} ms, worst {max(times_ms):.0f} ms")
    assert page.locator("#detail canvas").count()


def retrain(folder, beams=100):
    """Swept radars: pulses that drift down the band, so that they seem to have a DM of 20-60."""
    random, truth = np.random.default_rng(1), {}
    for number in range(beams):
        periods_s = random.uniform(0.03, 0.09, 2)
        radars = [
            Pulsar(p, random.uniform(20, 60), random.uniform(12, 35), p * random.uniform(0.1, 0.2))
            for p in periods_s
        ]
        period_s, dm, snr = 10 ** random.uniform(-1.5, 0), *random.uniform([20, 11], [280, 30])
        real = [Pulsar(period_s, dm, snr, period_s * random.uniform(0.02, 0.08))] * (
            number % 3 == 0
        )
        path = folder / "data" / f"beam{number:03}.fil"
        truth[path.name] = real
        if not path.exists():
            header = replace(HEADER, ra_deg=3.0 * number, dec_deg=0.0)
            hum = Interference(mains_snr=30)
            simulate(path, radars + real, header=header, interference=hum, seed=number)
    run = unsweep.search(sorted(folder.glob("data/*.fil")), folder / "run", **SEARCH)
    is_real = np.array(
        [
            any(rank_of(s, [row], HEADER, harmonics=True) for s in truth[row.beam])
            for row in run.candidates.fillna({"period_s": 0}).itertuples()
        ]
    )
    print(f"{len(is_real)} candidates; {is_real.sum()} real, {is_real[:100].sum()} in the best 100")

    def false_above_last_real(ranks):
        real = is_real[ranks - 1]
        return int((~real[: np.flatnonzero(real)[-1]]).sum())

    with Review(folder / "run", who="injection truth") as review:
        best = np.arange(1, 101)
        review.label(best[is_real[:100]], "tier 1")
        review.label(best[~is_real[:100]], "interference")
        start = time.process_time()
        review.retrain()
        print(f"retrained in {time.process_time() - start:.1f} s of CPU")
        for name, label in (("all rows", ""), ("unlabelled rows", "unlabelled")):
            orders = (review.select(label=label, sort=sort) for sort in ("rank", ""))
            before, after = map(false_above_last_real, orders)
            print(f"false above the last real source, of {name}: {before} before, {after} after")


if __name__ == "__main__":
    {"speed": speed, "retrain": retrain}[sys.argv[1]](Path(sys.argv[2]))
