import json
from pathlib import Path

import click


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(files: tuple[Path, ...], as_json: bool) -> None:
    """Show a file's header, and anything wrong with the file.

    Several FILES are described as the one observation that they make together.
    """
    from unsweep import formats
    from unsweep.formats.summary import describe, summarise

    header = formats.open(files).header
    click.echo(json.dumps(summarise(header), indent=2) if as_json else describe(header))
