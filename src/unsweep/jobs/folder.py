"""An output folder, guarded so that two runs are never mixed and none is lost unasked."""

import json
import shutil
from pathlib import Path

from unsweep import sky
from unsweep.candidates import BeamResult
from unsweep.errors import InputError
from unsweep.formats.runs import REPORT, TABLE, Run, beam_folder, open_run, stored_beams, write_beam
from unsweep.formats.runs.beams import RECORD
from unsweep.formats.runs.layout import BEAMS, INDEX
from unsweep.reporting import write_outputs
from unsweep.settings import RESOURCES, option


class OutputFolder:
    """Refuses, before any work is done, to replace results that this run would not repeat."""

    def __init__(
        self, path: Path, inputs: dict[str, list[Path]], settings: dict, overwrite: bool
    ) -> None:
        self.path = path
        if path.exists() and not path.is_dir():
            raise InputError("is a file, and the output must be a folder", path)
        self._earlier = sorted((path / BEAMS).glob("[!.]*/"))
        if not overwrite and (conflict := self._conflict(inputs, settings)):
            raise InputError(f"{conflict}; choose another folder, or give --overwrite", path)
        self._earlier *= overwrite
        path.mkdir(parents=True, exist_ok=True)

    def _conflict(self, inputs: dict[str, list[Path]], settings: dict) -> str:
        if not self._earlier:
            ours = (self.path / INDEX).exists()
            others = [name for name in (TABLE, REPORT) if (self.path / name).exists()]
            return f"holds a {others[0]} already" if others and not ours else ""
        wanted = json.loads(json.dumps(settings))
        for beam in open_run(self.path).beams:
            paths = [str(path.absolute()) for path in inputs.get(beam.name, [])]
            if beam.name not in inputs or paths != list(beam.paths):
                return f"holds a run of other files, such as {(*beam.paths, beam.name)[0]}"
            for name in sorted(wanted.keys() | beam.settings.keys()):
                if name not in (*RESOURCES, "device") and wanted.get(name) != beam.settings.get(name):
                    return f"holds a run with another {option(name)}"
        return ""

    def keep(self, beam: BeamResult) -> None:
        """Write one beam, with a par file for each candidate that has a period."""
        ephemerides = {
            f"{number}.par": sky.par_file(candidate, beam.header)
            for number, candidate in enumerate(beam.candidates, 1)
            if beam.header and candidate.period_s
        }
        folder = beam_folder(self.path, beam.name)
        write_beam(folder, beam, ephemerides)
        # An earlier run goes only once there is something to put in its place.
        for stale in self._earlier:
            if stale != folder and (stale / RECORD).exists():
                shutil.rmtree(stale)
        self._earlier = []

    def finish(self, names: list[str], failed: dict[str, str]) -> Run:
        """Write the table and the report of the beams kept, and return them as a run."""
        run = Run(stored_beams(self.path, names), failed)
        write_outputs(run, self.path)
        return run
