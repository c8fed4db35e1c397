"""Opening the audit's archive that the settings name."""

import os

from hgateway_routing.audit.archive import SCHEMES, Archive

from .settings import Settings


def open_archive(settings: Settings, place: str) -> Archive:
    """Open an archive. obstore reads a cloud's variables from the environment, and not `.env`."""
    for name, value in settings._env_file.variables().items() if place.startswith(SCHEMES) else ():
        if name.startswith(("AWS_", "GOOGLE_", "AZURE_")):
            os.environ.setdefault(name, value)
    return Archive(place)
