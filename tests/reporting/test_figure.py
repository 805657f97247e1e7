from dataclasses import replace

import pytest

from unsweep.formats.runs import Run, beam_folder, write_beam
from unsweep.reporting import write_outputs
from unsweep.reporting.figure import plot_candidate


@pytest.fixture
def folder(make, tmp_path):
    beam = make.beam(r"$\frac{$ a_b.fil")
    write_beam(beam_folder(tmp_path, beam.name), beam)
    write_outputs(Run([beam]), tmp_path)
    return tmp_path


def test_plot_draws_the_best_candidate_by_default(cli, folder):
    result = cli("plot", folder)
    assert result.stdout.strip() == str(folder / "candidate-1.png")
    assert (folder / "candidate-1.png").read_bytes().startswith(b"\x89PNG")


def test_plot_writes_a_pdf_that_journals_take(cli, folder):
    assert cli("plot", folder, 2, "-o", folder / "burst.PDF").exit_code == 0
    content = (folder / "burst.PDF").read_bytes()
    assert content.startswith(b"%PDF")
    assert b"/Type3" not in content


@pytest.mark.parametrize(
    ("words", "cause"), [([9], "ranks 1 to 4"), ([1, "-o", "a.csv"], "a.csv: the name must end")]
)
def test_plot_names_a_mistake(cli, folder, words, cause):
    result = cli("plot", folder, *words)
    assert result.exit_code == 2
    assert cause in result.stderr


def test_a_figure_shows_itself_in_a_notebook(make):
    assert plot_candidate(make.burst())._repr_png_().startswith(b"\x89PNG")


def test_results_print_in_one_short_line(make):
    assert repr(make.burst()).startswith("<Candidate: burst, score ")
    assert repr(make.beam("a.fil")).startswith("<BeamResult: a.fil, candidates 4, ")


def test_a_bare_figure_has_only_named_panels(make):
    figure = plot_candidate(make.burst(), bare=True)
    assert {axes.get_label() for axes in figure.axes} == {"burst_profile", "waterfall", "dm_time"}
    assert not figure.subfigs
    assert not any(axes.get_title("left") for axes in figure.axes)


def test_a_figure_has_the_panels_that_there_are_data_for(make):
    def titles(candidate):
        return [axes.get_title("left") for axes in plot_candidate(candidate).axes]

    pulsar, burst = make.pulsar(), make.burst()
    series_fold = replace(pulsar.fold, freq_phase=None, dm_snr=None)
    one_band = replace(burst.cutout, waterfall=burst.cutout.waterfall[:1])
    assert titles(replace(pulsar, fold=series_fold)) == ["Profile", "Time and phase"]
    assert titles(replace(burst, cutout=replace(one_band, dm_time=None))) == ["Dedispersed pulse"]
    assert titles(replace(burst, cutout=one_band)) == ["Dedispersed pulse", "DM and time"]
    assert titles(replace(burst, cutout=None)) == []
    assert len(titles(replace(burst, fold=pulsar.fold, pulses=make.beam().pulses))) == 9
