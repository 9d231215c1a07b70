"""This module checks that this machine has the folder or package that an artifact URI needs."""

import os
import re
import socket
from importlib import import_module
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

from sensemble.core.errors import Outage, redacted

_IS_WINDOWS = os.name == "nt"
_DRIVE = re.compile(r"[A-Za-z]:[\\/]")
_PACKAGES = {
    **dict.fromkeys(("s3", "r2", "b2"), ("boto3", "boto3")),
    "gs": ("google.cloud.storage", "google-cloud-storage"),
    "wasbs": ("azure.storage.blob", "azure-storage-blob azure-identity"),
    "abfss": ("azure.storage.filedatalake", "azure-storage-file-datalake azure-identity"),
    "sftp": ("pysftp", "pysftp paramiko"),
}
"""This maps each URI scheme to the module that MLflow imports and the packages to install."""


def local_folder(uri: str) -> Path | None:
    """Return the folder that a URI names, or None if its files are reached through MLflow."""
    if _DRIVE.match(uri) or uri.startswith("\\\\"):
        if not _IS_WINDOWS:
            raise _out_of_reach(uri)
        return Path(uri)
    parts = urlparse(uri)
    if parts.scheme not in ("file", ""):
        return None
    if parts.netloc.lower() in ("", "localhost"):
        return Path(url2pathname(parts.path))
    if _IS_WINDOWS:  # file://host/share is \\host\share, and file://C:/runs is on a drive
        prefix = "" if parts.netloc.endswith(":") else "//"
        return Path(url2pathname(f"{prefix}{parts.netloc}{parts.path}"))
    folder = Path(url2pathname(parts.path))  # ROOT/EXPERIMENT/RUN/artifacts
    is_mounted = len(folder.parents) > 3 and folder.parents[2].is_dir()
    if not (is_mounted or parts.netloc.lower() == socket.gethostname().lower()):
        raise _out_of_reach(uri)
    return folder


def require_usable(uri: str) -> None:
    """Refuse a run's artifact URI that this machine cannot use. Nothing is contacted."""
    if local_folder(uri) is None and (needed := _PACKAGES.get(urlparse(uri).scheme)):
        try:
            import_module(needed[0])
        except ImportError as error:
            raise lacks_package(uri, error) from error


def lacks_package(uri: str, error: ImportError) -> Outage:
    """Make the error that says which package to install for an artifact URI."""
    scheme = urlparse(uri).scheme
    remedy = f"Run `pip install {_PACKAGES[scheme][1]}`" if scheme in _PACKAGES else "Install it"
    return Outage(
        f"Runs' files are kept under {scheme}://, which needs a package that is missing here "
        f"({error}). {remedy}, and repeat the command."
    )


def _out_of_reach(uri: str) -> Outage:
    return Outage(
        f"Runs' files are kept in {redacted(uri)}, which is a folder of another machine. Work "
        "where that path exists, or have the MLflow server pass files on (--artifacts-destination)."
    )
