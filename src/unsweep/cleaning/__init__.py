"""Removing the bandpass and interference, without removing pulsars."""

from unsweep.cleaning.bandpass import UserMask
from unsweep.cleaning.channels import Cleaner
from unsweep.cleaning.series import clean_series

__all__ = ["Cleaner", "UserMask", "clean_series"]
