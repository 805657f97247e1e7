"""Find pulsars and radio bursts: from a raw telescope file to a short, ranked list."""

__version__ = "0.1.0"
