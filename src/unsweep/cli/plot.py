from pathlib import Path

import click


@click.command("plot")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.argument("rank", type=int, default=1)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A .png, .pdf, .svg or .eps file.  [default: DIR/candidate-RANK.png]",
)
@click.option(
    "--bare", is_flag=True, help="Only the panels, without titles or numbers, for a paper."
)
def command(folder: Path, rank: int, output: Path | None, bare: bool) -> None:
    """Draw one candidate of a search.

    DIR is the output folder, and RANK (1 by default) the row of its candidates.csv.
    """
    from unsweep.formats.runs import open_run
    from unsweep.reporting.figure import plot_candidate

    run = open_run(folder)
    output = output or folder / f"candidate-{rank}.png"
    beam_name = run.beam_names[run.place(rank).beam]
    plot_candidate(run.candidate(rank), output, title=f"{beam_name}, rank {rank}", bare=bare)
    click.echo(output)
