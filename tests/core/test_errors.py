import re
import tomllib
from pathlib import Path

import pytest

from sensemble.core.errors import lacks_extra, option, redacted, wording_for_commands
from sensemble.platform.storage.addresses import without_credentials
from sensemble.platform.storage.outages import outage

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("password", ["plain", "a@b", "a/b:c", "a%40b#?"])
def test_a_password_is_starred_out_whatever_it_holds(password):
    assert (
        redacted(f"at x://ann:{password}@host:1/db, or y://host:2")
        == "at x://ann:***@host:1/db, or y://host:2"
    )


@pytest.mark.parametrize(
    ("uri", "shown"),
    [
        ("https://T0KEN@host:1/a", "https://***@host:1/a"),
        ("https://T0KEN:@host", "https://***@host"),
        ("https://T0KEN:x-oauth-basic@host", "https://***@host"),
        ("https://T0KEN_of_many_letters:dummy@host", "https://***@host"),
        ("https://host?a=1&access_token=T0KEN&b=2", "https://host?a=1&access_token=***&b=2"),
        (
            "https://host?apiKey=T0KEN&X-Amz-Signature=T0KEN",
            "https://host?apiKey=***&X-Amz-Signature=***",
        ),
        ("postgresql://ann:T0KEN@host/db?secret=T0KEN", "postgresql://ann:***@host/db?secret=***"),
    ],
)
def test_no_token_is_shown_or_stored(uri, shown):
    assert redacted(uri) == redacted(shown) == shown
    assert "T0KEN" not in without_credentials(uri)


@pytest.mark.parametrize(
    "text", ["models:/a.b@champion", "file:///a/b@2", "key=3", "x://host/db?sslkey=a.pem&author=b"]
)
def test_what_is_no_secret_stays(text):
    assert redacted(text) == text


def test_a_long_error_is_not_cut_off_inside_its_token():
    assert "T0" not in str(outage("it", OSError("." * 290 + "https://T0KEN@host")))


def test_the_advice_names_the_packages_of_the_extra():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    advice = str(lacks_extra("It")).partition(": ")[2]
    assert re.findall('"(.*?)"', advice) == project["optional-dependencies"]["cluster"]
    assert advice in (ROOT / "docs" / "clusters.md").read_text()


def test_nothing_sends_users_to_the_package_of_our_name_on_pypi():
    files = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("sensemble/**/*.py")]
    advice = re.compile(r"(install|add)( +-\S+)* +\\?['\"]?sensemble\b")
    assert [file.name for file in files if advice.search(file.read_text())] == []


def test_an_option_is_named_as_its_user_types_it():
    def named():
        return [option("fold_column"), option("insist", True), option("units", {"acc": "m/s2"})]

    with wording_for_commands():
        assert named() == ["--fold-column", "--insist", "--units acc=m/s2"]
    assert named() == ["fold_column=", "insist=True", "units={'acc': 'm/s2'}"]
