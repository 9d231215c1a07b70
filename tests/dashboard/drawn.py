"""Reads and works a page that was drawn without a browser."""

import json
from pathlib import Path

import sensemble.dashboard

APP = Path(sensemble.dashboard.__file__).with_name("app.py")


def figures(app):
    return {metric.label: metric.value for metric in app.metric}


def table(app, title="Run"):
    payloads = (json.loads(part.proto.json or "{}") for part in app.get("bidi_component"))
    return next(payload["rows"] for payload in payloads if (payload or {}).get("title") == title)


def column(app, title, name):
    return {row["name"]: row["cells"][name] for row in table(app, title)}


def words(app):
    """All the page's sentences, without Markdown's escapes."""
    parts = (*app.markdown, *app.caption, *app.text, *app.info, *app.toast)
    return " ".join(part.value for part in parts).replace("\\", "").replace("\u2060", "")


def charts(app):
    return [json.loads(chart.proto.spec) for chart in app.get("vega_lite_chart")]


def labelled(widgets, label):
    return next(widget for widget in widgets if widget.label == label)


def press(app, label):
    labelled(app.button, label).click().run()
    assert not app.exception
