import json

import pytest

from benchduet.config import Settings
from benchduet.errors import BenchduetError
from benchduet.sides.asv_variables import asv_variables

AS_TYPED = """// A comment's "quotes"
{
    project: 'shop', /* "matrix": {} */
    "project_url": "https:\\/\\/example.org//shop",
    "matrix": {"req": {"numpy": []}, "env": {"MODE": "bulk", "EMPTY": [], "OFF": [null],},},
    "ratio": 1e3, "flag": true,
}
"""


def variables(settings=None, **config):
    return asv_variables({"asv.conf.json": json.dumps(config).encode()}, settings or Settings())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_variable_of_one_value_is_set_without_a_notice(encoding):
    found = asv_variables({"asv.conf.json": AS_TYPED.encode(encoding)}, Settings())
    assert (found.env, found.notices) == ({"ASV_PROJECT": "shop", "MODE": "bulk", "EMPTY": ""}, ())


def test_the_first_value_that_is_not_excluded_is_set_and_the_others_are_named():
    found = variables(
        matrix={"env_nobuild": {"MODE": ["slow", "bulk", None]}},
        exclude=[{"env_nobuild": {"MODE": "s.*"}}, {"python": "2.7"}],
        include=[{"python": "3.12", "env_nobuild": {"MODE": "rare"}}],
    )
    (notice,) = found.notices
    assert found.env["MODE"] == "bulk" and notice.unmeasured
    assert "`MODE unset`, `MODE=rare`" in notice.text and "`env` setting" in notice.text


def test_the_settings_choose_in_place_of_the_matrix():
    matrix = {"env": {"MODE": ["a", "b"], "OMP_NUM_THREADS": ["4"], "PYTHONPATH": ["/x"]}}
    found = variables(Settings(env={"MODE": "b"}, threads=2), matrix=matrix)
    assert (list(found.env), found.notices) == (["ASV_PROJECT"], ())


@pytest.mark.parametrize("text", [b'{"matrix": ', b'{"matrix": {"env": 3}}'])
def test_a_configuration_that_cannot_be_read_is_named(text):
    with pytest.raises(BenchduetError, match=r"Cannot read perf/asv\.conf\.json"):
        asv_variables({"perf/asv.conf.json": text}, Settings())
