"""The stages in order: `beam.search_beam` reads as the path of the data."""
