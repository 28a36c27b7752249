"""The parts of a benchmark's id, and its form without what differs from run to run."""

import re
from pathlib import PurePosixPath

# Only where a repr puts one: `test_mask[0xff]` and `test_mask[0x0f]` really differ.
_ADDRESS = re.compile(r" at 0x(?:[0-9a-fA-F]{9,}|[0-9a-fA-F]{6,}(?=[>,;]))")
# In a parameter, or in C++'s `BM_sort<std::string>`, `::` follows no file.
_FILE = re.compile(r".*\.py|[^\[<]*", re.DOTALL)
_MOCK = re.compile(r" id='\d{7,}'>")
_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|, |: |[{}()\[\]]|[^'",:{}()\[\]]+|.""", re.DOTALL)
_CLOSING = {"{": "}", "(": ")", "[": "]"}
_DEEPEST = 16  # Each level copies its text once, so a bound keeps the time linear.


def canonical_id(id: str) -> str:
    """The id with forward slashes, no objects' addresses, and its sets in sorted order."""
    path, test = split_id(id)
    return f"{path}::{test}" if path else test


def split_id(id: str) -> tuple[str, str]:
    """The canonical file, which may be empty, and the canonical test within it."""
    path, separator, test = id.partition("::")
    if not (separator and _FILE.fullmatch(path)):
        path, test = "", id
    parts = path.replace("\\", "/").split("/")
    function, bracket, parameters = test.partition("[")
    function = function.replace("::()::", "::")  # pytest 3 put the instance between the two.
    parameters = _MOCK.sub(" id=''>", _ADDRESS.sub(" at 0x", parameters))
    path = "/".join(part for part in parts if part not in ("", "."))
    return path, function + bracket + _with_sorted_sets(parameters)


def without_parameters(id: str) -> str:
    """What the variants of one test have in common. It takes a name too."""
    return id.partition("[")[0]


def name_in(id: str) -> str:
    """The test's name and parameters. Parameters may hold `::` themselves."""
    path, bracket, parameters = id.partition("[")
    return path.rpartition("::")[2] + bracket + parameters


def needs_its_file(id: str, name: str) -> bool:
    """Whether the name is of the kind that a script chose: no test's, and without its module."""
    path = PurePosixPath(split_id(id)[0])
    is_test = name.startswith("test") or path.stem.startswith("test_")
    return path.suffix == ".py" and not is_test and path.stem not in name


def _with_sorted_sets(text: str) -> str:
    pieces = []
    position = 0
    while (start := text.find("{", position)) >= 0:
        try:
            group, end = _group(text, start, 1)
        except ValueError:  # Not a repr, so its order may mean something.
            break
        pieces += [text[position:start], group]
        position = end
    return "".join(pieces) + text[position:]


def _group(text: str, start: int, depth: int) -> tuple[str, int]:
    """The brackets that open at `start`, rewritten, and the position after them."""
    opening = text[start]
    is_set = opening == "{"
    items: list[list[str]] = [[]]
    position = start + 1
    while depth <= _DEEPEST and (found := _TOKEN.match(text, position)):
        token, position = found[0], found.end()
        if token == _CLOSING[opening]:
            members = ["".join(item) for item in items]
            return opening + ", ".join(sorted(members) if is_set else members) + token, position
        if token == ", ":
            items.append([])
            continue
        if token in _CLOSING:
            token, position = _group(text, found.start(), depth + 1)
        elif token == ": " and not (items[-1] and items[-1][0].startswith("<")):
            is_set = False  # A dict keeps its order. `<Colour.RED: 1>` is an enum's member.
        items[-1].append(token)
    raise ValueError("unbalanced brackets")
