import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchduet.ids.canonical import canonical_id
from benchduet.ids.matching import match_ids

quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)
IDS = st.lists(
    st.builds(
        "{}{}::{}".format,
        st.sampled_from(["", "a/", "b/", "a/b/", "a\\"]),
        st.sampled_from(["test_x.py", "test_y.py", "bench_x.py"]),
        st.sampled_from(["f", "g", "C::f", "f[1]", "f[{1, 2}]", "f[{2, 1}]", "f[0x10]"]),
    ),
    unique=True,
)


@pytest.mark.parametrize(
    ("base", "head"),
    [
        ("tests/test_a.py::f", "tests/perf/test_a.py::f"),
        ("test_a.py::f", "/home/ci/benchmarks/test_a.py::f"),
        ("tests\\test_a.py::f", "./tests/test_a.py::f"),
        ("test_envs.py::f", "test_envs_benchmark.py::f"),
        ("::f", "test_a.py::f"),
        ("t.py::C::()::f", "t.py::C::f"),
        ("t.py::f[<function g at 0x7f01aa34bc10>]", "t.py::f[<function g at 0x000001F2A3B4C5D6>]"),
        ("t.py::f[Generator(PCG64) at 0x7F01AA34BC10]", "t.py::f[Generator(PCG64) at 0x10A3B4C50]"),
        ("t.py::f[<Mock id='140001234567'>]", "t.py::f[<Mock id='140007654321'>]"),
        ("t.py::f[{'x', 'y, z'}-1]", "t.py::f[{'y, z', 'x'}-1]"),
        ("t.py::f[{'k': {1, 2}}]", "t.py::f[{'k': {2, 1}}]"),
        ("t.py::f[frozenset({(1, 2), (3, 4)})]", "t.py::f[frozenset({(3, 4), (1, 2)})]"),
        ("t.py::f[{<C.A: 1>, <C.B: 2>}]", "t.py::f[{<C.B: 2>, <C.A: 1>}]"),
    ],
)
def test_one_benchmark_under_two_ids_is_matched(base, head):
    assert match_ids([base], [head]).pairs == {head: base}


@pytest.mark.parametrize(
    ("base", "head"),
    [
        ("f[0x7f01aa34bc10]", "f[0x7f01aa34bc11]"),
        ("f[read at 0x1000]", "f[read at 0x2000]"),
        ("f[<function g at 0x7f01aa34bc10>]", "f[<function h at 0x7f01aa34bc10>]"),
        ("f[(1, 2)]", "f[(2, 1)]"),
        ("f[{(1, 2)}]", "f[{(2, 1)}]"),
        ("f[{'a, b'}]", "f[{'b, a'}]"),
        ("f[{'a': 1, 'b': 2}]", "f[{'a': 2, 'b': 1}]"),
        ("f[a{1,2}]", "f[a{2,1}]"),
        ("f[a/b]", "f[a\\b]"),
        ("f[a]", "f[A]"),
        ("A::f", "B::f"),
    ],
)
def test_ids_that_really_differ_are_not_merged(base, head):
    assert match_ids([f"t.py::{base}"], [f"t.py::{head}"]).pairs == {}


@pytest.mark.parametrize(
    ("base", "head"),
    [
        (["test_json.py::test_load"], ["test_yaml.py::test_load"]),
        (["a/t.py::f", "b/t.py::f"], ["c/t.py::f"]),
        (["t.py::f[<g at 0x1111111>]", "t.py::f[<g at 0x2222222>]"], ["t.py::f[<g at 0x3333333>]"]),
    ],
)
def test_doubt_gets_a_notice_and_no_match(base, head):
    matching = match_ids(base, head)
    assert matching.pairs == {} and "ambiguous" in matching.notices[0].text


def test_files_of_one_name_keep_apart_when_the_root_differs():
    base = ["t.py::f", "cpu/t.py::f", "gpu/t.py::f"]
    head = [f"benchmarks/{id}" for id in base]
    assert match_ids(base, head[::-1]).pairs == dict(zip(head, base, strict=True))


def test_a_file_that_is_still_there_did_not_move():
    matching = match_ids(["a/t.py::f", "a/t.py::g"], ["a/t.py::f", "b/t.py::g"])
    assert list(matching.pairs) == ["a/t.py::f"]


def test_a_renamed_file_is_known_by_its_tests():
    matching = match_ids([f"old.py::{it}" for it in "fgh"], [f"new.py::{it}" for it in "fghi"])
    assert len(matching.pairs) == 3 and "from `old.py` to `new.py`" in matching.notices[0].text


def test_deep_or_unclosed_brackets_are_left_as_they_are():
    for id in ("t.py::f[" + "{" * 100_000, "t.py::f[" + "{" * 5_000 + "2, 1" + "}" * 5_000):
        assert canonical_id(id) == id


@quick
@given(IDS, IDS)
def test_matching_is_one_to_one_and_the_same_in_any_order_or_direction(base, head):
    pairs = match_ids(base, head).pairs
    assert match_ids(head, base).pairs == {old: new for new, old in pairs.items()}
    assert match_ids(base[::-1], head[::-1]).pairs == pairs
    assert len(set(pairs.values())) == len(pairs)
    assert all(pairs[id] == id for id in set(base) & set(head))
    for new, old in pairs.items():
        assert canonical_id(new).partition("::")[2] == canonical_id(old).partition("::")[2]


@quick
@given(st.lists(st.integers() | st.text("ab ,:{}[(", max_size=5), min_size=1), st.randoms())
def test_a_set_has_one_id_in_any_order(members, chance):
    def id(members):
        return canonical_id("t.py::f[{" + ", ".join(map(repr, members)) + "}]")

    assert id(members) == id(chance.sample(members, len(members))) != id([*members, None])


@quick
@given(st.text("{}[](),: '\"ab", max_size=30))
def test_a_canonical_id_loses_no_character_of_its_parameters(parameters):
    id = f"t.py::f[{parameters}]"
    assert sorted(canonical_id(id)) == sorted(id)
