from pathlib import Path

import click

from unsweep.cli import _shared


@click.command("demo")
@click.option("-o", "--output", type=_shared.PATH, default="unsweep-demo", show_default=True)
def command(output: Path) -> None:
    """Simulate a small beam, search it, and say what was found."""
    from unsweep.jobs.demonstration import demo

    result = demo(output)
    click.echo("Put in, with interference:")
    for source, rank in result.ranks.items():
        period_s, time_s = getattr(source, "period_s", None), getattr(source, "time_s", None)
        when = f"period {period_s:g} s" if period_s else f"at {time_s:g} s"
        what = f"{type(source).__name__.lower()}, {when}, DM {source.dm:g}, S/N {source.snr:g}"
        click.echo(f"  {what:<48}{f'found at rank {rank}' if rank else 'missed'}")
    click.echo()
    _shared.print_candidates(result.run)
    _shared.print_outputs(output)
