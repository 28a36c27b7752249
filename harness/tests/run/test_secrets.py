"""No secret reaches what is saved or shown. Every secret here is made up."""

import pytest

from benchduet.model import Evidence, Report, Row, Side, Verdict
from benchduet.secrets import without_secrets
from benchduet.worker.masking import mask

SECRET = "madeup-7f3a9c41d2e85b60"


@pytest.mark.parametrize(
    "name",
    ["GH_TOKEN", "PGPASSWORD", "MYSQL_PWD", "AWS_SECRET_ACCESS_KEY", "api_key", "SENTRY_DSN"],
)
def test_the_value_of_a_secret_looking_variable_is_masked(monkeypatch, name):
    monkeypatch.setenv(name, SECRET)
    assert mask(f"401 for ?key={SECRET}&page=2") == "401 for ?key=***&page=2"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("TOKENIZERS_PARALLELISM", "disabled"),
        ("USE_AUTH", "false"),
        ("GIT_AUTHOR_NAME", "benchmarks"),
        ("PWD", "/no/such/folder"),
        ("SSH_KEY_FILE", __file__),
    ],
)
def test_other_values_stay(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert mask(f"in {value}") == f"in {value}"


@pytest.mark.parametrize(
    ("value", "text", "shown"),
    [
        ("p@ss wörd/1", "?pw=p%40ss%20w%C3%B6rd%2F1", "?pw=***"),
        ("p@ss wörd/1", r"test_login[p@ss w\xf6rd/1]", "test_login[***]"),
        (
            "line one\nline two",
            r"KeyError: 'line one\nline two'",
            r"KeyError: '***\n***'",
        ),
        (SECRET, "assert 'madeup-7f3a...41d2e85b60' == ''", "assert '***...***' == ''"),
        (SECRET, "It fails: `key madeup-7f3a9`.", "It fails: `key ***`."),
        ("https://hooks.invalid/T1", "https://github.com/o/r", "https://github.com/o/r"),
    ],
)
def test_a_secret_is_masked_however_it_is_spelt_or_cut(monkeypatch, value, text, shown):
    monkeypatch.setenv("SHOP_SECRET", value)
    assert mask(text) == shown


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("postgres://shop:p@w@db.invalid/shop", "postgres://shop:***@db.invalid/shop"),
        ("redis://:pw@db.invalid", "redis://:***@db.invalid"),
        (f"git+https://{SECRET}@git.invalid/r@v1", "git+https://***@git.invalid/r@v1"),
        ("ssh://git@git.invalid:22/r@v1", "ssh://git@git.invalid:22/r@v1"),
    ],
)
def test_a_password_in_a_url_is_masked(text, shown):
    assert mask(text) == shown


def test_the_password_of_a_url_in_any_variable_is_masked_by_itself(monkeypatch):
    monkeypatch.setenv("DATABASE_URL", f"postgres://shop:{SECRET}@db.invalid/shop")
    assert mask(f"password={SECRET}") == "password=***"


def test_a_report_loses_its_secrets_and_keeps_its_codes(monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "python")

    def report(word):
        row = Row(
            id=f"t.py::test[{word}]",
            name=f"test[{word}]",
            verdict=Verdict.FAILED,
            notes=(word,),
            extra_info={"urls": [{word: word}]},
            evidence=(Evidence(text=word, kind="python"),),
        )
        return Report(title="T", benchmarks=(row,), error=word, head=Side(label=f"pip:{word}"))

    assert without_secrets(report("python")) == report("***")
