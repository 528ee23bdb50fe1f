"""Trial files and lab files."""
