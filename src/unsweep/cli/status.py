from pathlib import Path

import click

from unsweep.cli import _shared


@click.command("status")
@click.argument("folder", metavar="DIR", type=_shared.PATH)
@click.option("--all", "everything", is_flag=True, help="List every beam.")
@click.option("--json", "as_json", is_flag=True, help="Print every beam as JSON.")
def command(folder: Path, everything: bool, as_json: bool) -> None:
    """Say which beams of a run are done, failed or waiting, and how much of each was masked.

    Of a long run, it lists the failures and the most heavily masked beams first, and only 50.
    """
    import json
    from collections import Counter
    from dataclasses import asdict

    from unsweep.errors import InputError
    from unsweep.formats.runs import TABLE
    from unsweep.survey import status

    if everything and as_json:
        raise InputError("--all has no effect with --json")
    beams = status(folder)
    counts = Counter(beam.state for beam in beams)
    totals = {state: counts[state] for state in ("done", "failed", "waiting")}
    finished = (folder / TABLE).exists()
    if as_json:
        click.echo(json.dumps(totals | {"finished": finished, "beams": [*map(asdict, beams)]}))
        return
    beams.sort(key=lambda b: (b.state != "failed", b.state != "done", -(b.masked_share or 0)))
    shown = beams if everything else beams[:50]
    click.echo("state    masked  candidates  beam")
    for beam in shown:
        masked = "" if beam.masked_share is None else f"{beam.masked_share:.1%}"
        count = "" if beam.candidates is None else beam.candidates
        line = f"{beam.state:7}  {masked:>6}  {count:>10}  {beam.beam}  {beam.cause}"
        click.echo(_shared.printable(line.rstrip()))
    if len(shown) < len(beams):
        click.echo(f"and {len(beams) - len(shown):,} more; see --all")
    summary = ", ".join(f"{count:,} {state}" for state, count in totals.items())
    click.echo(f"\n{summary}. {TABLE} is {'written' if finished else 'not written yet'}.")
