"""The recipe of the shipped ranker, and its test on bands and interference that it never saw.

    python benchmarks/ranker.py train    # rewrites src/unsweep/ranking/shipped.json
    python benchmarks/ranker.py test
    python benchmarks/ranker.py calibrate    # the cost of 200 injections into one `faint` beam

Every beam comes from `unsweep.ranking.scenes`, and is searched as a user's would be.
"""

import logging
import time

import click
import numpy as np
from workloads import DM_MAX, faint

import unsweep
from unsweep.formats.events import EventBeam
from unsweep.jobs.calibration import calibrate
from unsweep.observation import ArrayObservation, Section
from unsweep.pipeline.beam import search_beam
from unsweep.pipeline.detection import periodic_settings, plan_for, search_on_cpu
from unsweep.pipeline.listed_events import group_events
from unsweep.pipeline.timing import Timings
from unsweep.pipeline.watching import Watcher
from unsweep.ranking import fit_ranker, load_ranker, rescore
from unsweep.ranking.fitting import untrained
from unsweep.ranking.labels import label_of
from unsweep.ranking.ranker import SHIPPED
from unsweep.ranking.scenes import scene
from unsweep.settings import Settings
from unsweep.significance import score_of
from unsweep.threads import SERIAL

BEAMS, SERIES, FREEDOM = 300, 200, 0.4
FIRST_SERIES_SEED, FIRST_TEST_SEED = 1000, 2000


class EventLister(Watcher):
    """Also finds the bursts as `rank` would, from nothing but a list of events."""

    def __init__(self, dm_max):
        super().__init__()
        self.settings = Settings(searches="pulse", dm_max=dm_max)

    def searched(self, stages):
        header, settings = stages.data.header, self.settings
        plan = plan_for(header, settings)
        batches = search_on_cpu(
            stages.data, plan, periodic_settings(settings, stages.mask.birdies_hz),
            np.zeros((len(plan), 1), bool), settings.width_max, SERIAL, Timings().stage,
        )  # fmt: skip
        events = np.concatenate([events for *_, events in batches])
        beam = EventBeam(name="", paths=(), header=header, events=events, dm_grid=plan.dms)
        self.listed = group_events(beam).sources


def examples(seed, *, listed=False, **kind):
    """One scene's candidates, each with whether it is real."""
    made = scene(seed, **kind)
    header = made.observation.header
    watcher = EventLister(made.options["dm_max"]) if listed else Watcher()
    observation = ArrayObservation(header, made.observation.read(0, header.nsamples))
    search_beam(observation, Settings(**made.options), watcher=watcher)
    found = watcher.candidates + (watcher.listed if listed else [])
    return [(c, real) for c in found if (real := label_of(c, made.sources, header)) is not None]


def trained(rows):
    return fit_ranker(*zip(*rows, strict=True), untrained(), local=False, freedom=FREEDOM)


def compare(rows, ranker):
    """False candidates passed at 95% recall, by an S/N cut, by the rules and by the ranker."""
    click.echo("kind       real  false | at 95% recall: S/N  rules ranker | at 0.5: recall false")
    for kind in ("periodic", "burst", "both"):
        found, real = zip(*[row for row in rows if kind in (row[0].kind, "both")], strict=True)
        real = np.array(real)
        scores = np.array([c.score for c in rescore(found, ranker)])
        rules = [score_of(c.odds.log_noise, c.odds.log_interference) for c in found]
        passed = [
            np.sum(merit[~real] >= np.quantile(merit[real], 0.05, method="lower"))
            for merit in (np.array([c.snr for c in found]), np.array(rules), scores)
        ]
        click.echo(
            f"{kind:<9}{real.sum():6}{(~real).sum():7} | {passed[0]:18}{passed[1]:7}{passed[2]:7} |"
            f"{np.mean(scores[real] >= 0.5):15.1%}{np.sum(scores[~real] >= 0.5):6}"
            f"   (rules: {np.mean(np.array(rules)[real] >= 0.5):.1%}, "
            f"{np.sum(np.array(rules)[~real] >= 0.5)})"
        )


@click.group()
def main():
    logging.getLogger("unsweep").setLevel(logging.ERROR)


@main.command()
def train():
    rows = [row for seed in range(BEAMS) for row in examples(seed, listed=seed % 2 == 0)]
    rows += [row for n in range(SERIES) for row in examples(FIRST_SERIES_SEED + n, series=True)]
    trained(rows).save(SHIPPED)


@main.command()
@click.option("--beams", default=200)
@click.option("--model", help="Another ranker than the shipped one.")
def test(beams, model):
    rows = [row for n in range(beams) for row in examples(FIRST_TEST_SEED + n, test=True)]
    compare(rows, load_ranker(model))


@main.command("calibrate")
def calibration_cost():
    beam = faint(100, empty=True)
    observation = ArrayObservation(beam.header, beam.read(0, beam.header.nsamples))
    options = {"dm_max": DM_MAX["faint"], "threads": 1}
    calibrate(Section(observation, 0, 2**13), injections=20, **options)  # loads the kernels
    start = time.process_time()
    unsweep.search(observation, **options)
    middle = time.process_time()
    click.echo(calibrate(observation, **options).summary())
    search_s, calibrate_s = middle - start, time.process_time() - middle
    click.echo(f"{calibrate_s:.1f} s, or {calibrate_s / search_s:.1f} searches of {search_s:.1f} s")


if __name__ == "__main__":
    main()
