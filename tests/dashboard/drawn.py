"""Reads and works a page that was drawn without a browser."""

import json
from pathlib import Path

import sensemble.dashboard

APP = Path(sensemble.dashboard.__file__).with_name("app.py")


def figures(app):
    return {metric.label: metric.value for metric in app.metric}


def table(app):
    payloads = (json.loads(part.proto.json or "{}") for part in app.get("bidi_component"))
    return next(payload["rows"] for payload in payloads if "rows" in (payload or ()))


def press(app, label):
    next(button for button in app.button if button.label == label).click().run()
    assert not app.exception
