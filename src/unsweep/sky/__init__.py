"""Candidates on the sky: barycentric times and periods, known sources, and ephemerides."""

from unsweep.sky.annotation import annotate
from unsweep.sky.barycentre import check_site
from unsweep.sky.catalogue import Catalogue, read_catalogue
from unsweep.sky.ephemeris import par_file, prepfold_command

__all__ = ["Catalogue", "annotate", "check_site", "par_file", "prepfold_command", "read_catalogue"]
