from pathlib import Path

import click

from unsweep.cli._shared import PATH, given
from unsweep.errors import InputError


@click.command("review")
@click.argument("folder", metavar="DIR", type=PATH)
@click.option("--port", type=click.IntRange(0, 65535), help="On 127.0.0.1.  [default: a free one]")
@click.option("--who", metavar="NAME", help="Kept with each label.  [default: your login name]")
@click.option("--catalogue", type=PATH, help="Known pulsars to show.  [default: the search's]")
@click.option("--export", metavar="CSV", type=PATH, help="Write the labels to this file, and stop.")
def command(
    folder: Path, port: int | None, who: str | None, catalogue: Path | None, export: Path | None
) -> None:
    """Label the candidates of a run in a browser, and retrain the ranker on the labels.

    Open the address that it prints. Labels go to DIR/labels.sqlite as they are given.
    """
    from unsweep.review import Review, Server

    for name in given({"port": port, "who": who, "catalogue": catalogue}) if export else ():
        raise InputError(f"--{name} has no effect with --export")
    with Review(folder, who=who, catalogue=catalogue) as review:
        if export:
            review.export(export)
            click.echo(export)
            return
        server = Server(review, port or 0)
        click.echo(server.url)
        click.echo("Open that address in a browser. Ctrl-C stops; no label is lost.", err=True)
        server.run()
