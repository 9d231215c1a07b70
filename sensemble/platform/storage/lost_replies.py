"""A request whose reply a tracking server lost takes effect once, and only once.

MLflow's client waits for a server that is down. But it gives up on a reply that breaks off, and on
a write that it cannot safely repeat, such as one that creates a run.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

_ATTEMPTS = 3
_UNDOING = ("delete_", "restore_")
_UNREPEATED = ("create_", "rename_", *_UNDOING)
# MLflow keeps only the text of urllib3's errors.
_BROKE_OFF, _HAS_WAITED = "Connection broken", "Max retries exceeded"


def answer(client: MlflowClient, method: str, /, *arguments: Any, **options: Any) -> Any:
    """Call a method of the client, and again if the server failed before it had an effect."""
    if method == "create_run":
        options.setdefault("start_time", time.time_ns() // 10**6)  # by which it can be found
    request = partial(getattr(client, method), *arguments, **options)
    if not method.startswith(_UNREPEATED):
        return whole(request)
    find, failures = _FINDERS.get(method), 0
    while True:
        try:
            return request()
        except MlflowException as error:
            if error.error_code == "RESOURCE_DOES_NOT_EXIST" and method.startswith(_UNDOING):
                return None  # an earlier attempt did it
            failures += 1
            is_lost = error.get_http_status_code() >= 500 and _HAS_WAITED not in str(error)
            if failures == _ATTEMPTS or not is_lost:
                raise
        whole(partial(client.search_experiments, max_results=1))  # waits until the server is back
        if find and (made := whole(partial(find, client, *arguments, **options))):
            return made


def whole(request: Callable[[], Any]) -> Any:
    """Make a request that is safe to repeat, and again if its reply breaks off."""
    try:
        return request()
    except (MlflowException, OSError) as error:
        if _BROKE_OFF not in str(error):
            raise
    return request()


def _run(
    client: MlflowClient, experiment: str, start_time: int, tags: dict[str, str], **_: object
) -> Any:
    runs = client.search_runs([experiment], f"attributes.start_time = {start_time}")
    return next((run for run in runs if tags.items() <= run.data.tags.items()), None)


def _experiment(client: MlflowClient, name: str, *_: object) -> Any:
    return (found := client.get_experiment_by_name(name)) and found.experiment_id


def _version(
    client: MlflowClient, model: str, source: str, run_id: str = "", *_: object, **__: object
) -> Any:
    newest = client.get_registered_model(model).latest_versions or ()
    return next((it for it in newest if (it.source, it.run_id or "") == (source, run_id)), None)


_FINDERS: dict[str, Callable[..., Any]] = {
    "create_run": _run,
    "create_experiment": _experiment,
    "create_model_version": _version,
}
"""Each takes the arguments of a method, and finds what a call of it has made."""
