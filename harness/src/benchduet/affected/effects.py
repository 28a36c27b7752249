"""What a piece of code may do besides binding its name. Whatever is not listed may do anything."""

import ast
import re
from collections.abc import Iterator

from benchduet.diff.outline import Form, Function, Outline, Piece, last_name, mentions_in

# These compute or wrap a value, and leave nothing else changed.
_HARMLESS_CALLS = frozenset(
    """
    bool bytes dict float frozenset int len list max min object range set sorted str sum tuple zip
    enumerate getattr hasattr isinstance issubclass type property staticmethod classmethod partial
    TypeVar ParamSpec NewType NamedTuple TypedDict namedtuple defaultdict OrderedDict deque auto
    field Path getLogger find_spec getenv get parse Version compile join format lower upper split
    strip startswith keys values items log sqrt Lock RLock local ContextVar WeakKeyDictionary
    """.split()  # noqa: SIM905
)
_HARMLESS_DECORATORS = frozenset(
    """
    property setter getter deleter staticmethod classmethod abstractmethod overload override final
    dataclass total_ordering unique runtime_checkable wraps cache lru_cache cached_property
    contextmanager asynccontextmanager no_grad inference_mode enable_grad
    """.split()  # noqa: SIM905
)
# These read a function's source, or run it only while compiling, so the record may lack it.
COMPILERS = frozenset(
    """
    jit njit script script_method script_if_tracing vectorize guvectorize cfunc jitclass getsource
    allow_in_graph nonstrict_trace assume_constant_result custom_op register_fake register_backend
    """.split()  # noqa: SIM905
)
# A compiler's name in a call or in a decorator.
_COMPILER_USES = {
    word: re.compile(rb"%b(?<!\w%b) *\(|@[\w.]*\b%b\b" % (word, word, word))
    for word in map(str.encode, COMPILERS)
}
# A back end that is not named by a string may be one of the project's functions.
_BACKEND = re.compile(rb"backend\s*=\s*[^\s\"']")
_REFLECTORS = frozenset({"getattr", "hasattr", "vars", "dir", "getmembers"})
_READS_A_CLASS = frozenset(
    {"super", "getattr", "setattr", "hasattr", "issubclass", "vars", "dir", "__new__", "__init__"}
)
COMPILER_HOOKS = frozenset({"__torch_dispatch__", "__tensor_flatten__", "__tensor_unflatten__"})


def only_binds(piece: Piece) -> bool:
    """Whether running it on import alters nothing but the name that it binds."""
    if piece.kind is Form.OTHER or piece.name == "*":
        return False
    # A method's decorator wraps it, unless its name says otherwise. A function's may register it.
    is_method = piece.kind is Form.FUNCTION and piece.scope
    for decorator in piece.decorators:
        name = last_name(decorator)
        if "register" in name if is_method else not _is_harmless_decorator(decorator):
            return False
    return all(
        last_name(call) in _HARMLESS_CALLS or call in piece.decorators or _is_pytests(call)
        for call in _calls(piece.evaluated)
    )


def is_script_only(piece: Piece) -> bool:
    """Whether it stands under `if __name__ == "__main__"`."""
    return any(ast.unparse(guard) == "__name__ == '__main__'" for guard in piece.guards)


def is_cached(piece: Piece) -> bool:
    return any("cache" in last_name(d) or "memo" in last_name(d) for d in piece.decorators)


def keeps_state(piece: Piece, module: Outline, *, shared_instance: bool) -> bool:
    """Whether a function leaves something behind that a later benchmark may find ready."""
    lasting = {"cls", "__class__", "globals", "modules"} | ({"self"} if shared_instance else set())
    lasting.update(
        other.name
        for other in module.pieces
        if not other.scope and other.kind in (Form.ASSIGNMENT, Form.CLASS, Form.FUNCTION)
    )
    if is_cached(piece):
        return True
    for node in ast.walk(piece.node):
        target: ast.AST | None = None
        if isinstance(node, ast.Global):
            return True
        if isinstance(node, ast.Subscript | ast.Attribute) and isinstance(node.ctx, ast.Store):
            target = node
        elif isinstance(node, ast.Call) and last_name(node) in ("setdefault", "append", "update"):
            target = node.func
        elif isinstance(node, ast.Call) and last_name(node) == "setattr" and node.args:
            target = ast.Attribute(node.args[0], "")
        while isinstance(target, ast.Subscript | ast.Attribute):
            target = target.value
            if last_name(target) in lasting:
                return True
    return False


def registers_classes(hook: Piece) -> bool:
    """Whether a hook on new classes puts them somewhere, rather than only adjusting them."""
    assert isinstance(hook.node, Function)
    made = {argument.arg for argument in hook.node.args.args[:1]}
    for node in ast.walk(hook.node):
        if isinstance(node, ast.Assign) and last_name(node.value) == "__new__":
            made.update(last_name(target) for target in node.targets)
    for node in ast.walk(hook.node):
        passed: list[ast.expr] = []
        if isinstance(node, ast.Assign):
            passed = [node.value]
        elif isinstance(node, ast.Call) and last_name(node) not in _READS_A_CLASS:
            passed = [*node.args, *(word.value for word in node.keywords), node.func]
        passed += [inner for value in passed for inner in getattr(value, "elts", ())]
        if any(
            (isinstance(value, ast.Name) and value.id in made) or "register" in last_name(value)
            for value in passed
        ):
            return True
    return False


def may_call_a_compiler(source: bytes) -> bool:
    """A quick test of a file's text, which spares parsing it for `handed_to_compilers`."""
    if b"compile(" in source and _BACKEND.search(source):
        return True
    return any(word in source and use.search(source) for word, use in _COMPILER_USES.items())


def is_compiled(piece: Piece) -> bool:
    return any(last_name(decorator) in COMPILERS for decorator in piece.decorators)


def handed_to_compilers(piece: Piece) -> set[str]:
    """The names of the functions that a piece gives to one of `COMPILERS`."""
    found: set[str] = set()
    for node in ast.walk(piece.node):
        if isinstance(node, ast.Call):
            if last_name(node) in COMPILERS:
                found.update(last_name(argument) for argument in node.args)
            if last_name(node) == "compile":
                found.update(last_name(k.value) for k in node.keywords if k.arg == "backend")
        elif node is not piece.node and any(
            last_name(decorator) in COMPILERS for decorator in getattr(node, "decorator_list", ())
        ):
            found.update(mentions_in([node]).names)
    return found - {""}


def looks_up_by_reflection(piece: Piece, module: str | None) -> bool:
    """Whether it may find a name without spelling it: in `module`, or in its own for `None`."""
    if module is None:
        names = piece.mentions.names
        return bool(names & {"globals", "eval", "exec"}) or (
            "__name__" in names and "modules" in piece.mentions.members
        )
    if module not in piece.mentions.names and module not in piece.mentions.members:
        return False
    for node in ast.walk(piece.node):
        if isinstance(node, ast.Attribute) and node.attr == "__dict__":
            subjects = [node.value]
        elif isinstance(node, ast.Call) and last_name(node) in _REFLECTORS:
            spelt = any(isinstance(argument, ast.Constant) for argument in node.args[1:2])
            subjects = [] if spelt else node.args[:1]
        else:
            continue
        if module in map(last_name, subjects):
            return True
    return False


def looks_up_any_name(piece: Piece) -> bool:
    """Whether it fetches something by a name that it works out, other than from its own object."""
    for node in ast.walk(piece.node):
        if isinstance(node, ast.Call) and last_name(node) == "getattr" and len(node.args) > 1:
            spelt = isinstance(node.args[1], ast.Constant)
            if not spelt and last_name(node.args[0]) not in ("self", "cls", "super"):
                return True
    return not piece.mentions.names.isdisjoint({"globals", "eval"})


def _is_harmless_decorator(decorator: ast.expr) -> bool:
    return last_name(decorator) in _HARMLESS_DECORATORS or _is_pytests(decorator)


def _is_pytests(node: ast.expr) -> bool:
    return ast.unparse(node).startswith(("pytest.mark.", "pytest.param", "pytest.fixture"))


def _calls(nodes: list[ast.AST]) -> Iterator[ast.Call]:
    waiting = list(nodes)
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Call):
            yield node
        if not isinstance(node, ast.Lambda):
            waiting.extend(ast.iter_child_nodes(node))
