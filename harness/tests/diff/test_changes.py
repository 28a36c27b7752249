import pytest

from benchduet.diff.changes import Diff, EditedFunction, Unfollowed
from benchduet.git import Repository

CART = """\
LIMIT = 3

class Cart:
    def total(self):
        def price(item):
            return item
        return price(1)

    def empty(self):
        if self:
            self.log()
        else:
            self.clear()

def same(x):
    return x

def moves():
    return 1

def moves_and_grows():
    return 1
"""


def test_a_diff_lists_the_existing_functions_that_it_edits_and_what_it_cannot_follow(project):
    project.commit({"cart.py": CART, "sizes.py": "N = 1\n", "new_syntax.py": ""})
    cart = CART.replace("return item", "return -item").replace("        else:\n", "")
    cart = cart.replace("same(x):", 'same(x: int):\n    """Words."""  # More.')
    cart, _, moved = cart.partition("def moves():")
    files = {
        "cart.py": f"import os\n{cart}def fresh(): return 1\n",
        "other.py": f"def moves():{moved.rstrip()} + 1\n",
        "sizes.py": "N = 2\n",
        "new_syntax.py": "def (",
        "fast.c": "int x;",
        "table.csv": "1",
    }
    project.write(files)

    diff = Diff.between(Repository(project.root), "HEAD", None)

    total, empty, grows = diff.edited_functions()
    lines = {"first_line": 5, "changed_line": 7, "last_line": 8}
    assert total == EditedFunction(file="cart.py", base_file="cart.py", name="Cart.total", **lines)
    assert empty.name == "Cart.empty"
    assert (grows.name, grows.base_file, grows.file) == ("moves_and_grows", "cart.py", "other.py")
    assert diff.unfollowed() == {
        "fast.c": Unfollowed.NATIVE,
        "new_syntax.py": Unfollowed.UNPARSED,
        "sizes.py": Unfollowed.TOP_LEVEL,
        "table.csv": Unfollowed.NOT_CODE,
    }


BEFORE = b'''
def outer(x):
    """Old words."""
    def inner():
        return 1
    x += 1
    return x
'''


@pytest.mark.parametrize(
    ("old", "new", "outer", "inner"),
    [
        (b"Old words", b"New words", None, None),
        (b"x += 1", b"x += (  # why\n 1)", None, None),
        (b"\ndef outer", b"\nimport os\n\ndef outer", None, None),
        (b"(x)", b"(x: int)", None, None),
        (b"return 1", b"return 2", None, 5),
        (b"return x", b"return -x", 7, None),
        (b"    x += 1\n", b"", 6, None),
        (b"(x)", b"(x=1)", 2, None),
        (b"return x", b"return x x", None, None),
    ],
)
def test_a_function_is_touched_when_its_own_code_changes(old, new, outer, inner):
    diff = Diff(lambda path: (BEFORE, BEFORE.replace(old, new)))
    assert diff.changed_line("lib.py", "outer") == outer
    assert diff.changed_line("lib.py", "outer.<locals>.inner") == inner


C = """\
#include <Python.h>
static int twice(int x);

static long
mix(long a,
    long b)
{
    // the sum
    if (a) {
        return twice(a) + b;
    }
#if X
    b++;
#endif
done:
    return b;
}
static int twice(int x) { return 2 * x; }
"""
CPP = """\
namespace geo {
class Grid {
 public:
  int at(int i) const {
    return cells[i];
  }
};
template <typename T>
T Grid::sum(T start) {
  return start + 1;
}
}
"""
FLAT = 'API_MACRO char *say(void)\n{\nreturn "a b";\n}\nint same(void) { return 0; }'
TWINS = "struct A { int size() { return 1; } };\nstruct B { int &size() { return at(2); } };"
RUST = """\
impl<T> Pool<T> {
    #[inline]
    pub(crate) fn take<'a>(&'a self, n: usize) -> &'a T
    where
        T: Clone,
    {
        &self.items[n + 1]
    }

    fn len(&self) -> usize {
        self.items.len()
    }
}
"""
CYTHON = """\
cdef class Quoter:
    def __call__(self, val):
        return val  # as it is

cdef class Unquoter(Base):
    cdef int size

    def __call__(self, val):
        return self._undo(val)

    cdef inline str _undo(
        self, str val
    ):
        return val[1:]
"""


@pytest.mark.parametrize(
    ("file", "source", "edit", "symbol", "line", "expected"),
    [
        ("a.c", C, ("return b;", "return -b;"), "mix", 10, ("mix", 16, True)),
        ("a.c", C, ("return b;", "return -b;"), "mix", None, ("mix", 16, True)),
        ("a.c", C, ("return b;", "return -b;"), "twice", 18, ("twice", 18, False)),
        ("a.c", C, ("2 * x", "x + x"), "twice", 18, ("twice", 18, True)),
        ("a.c", C, ("// the sum", "/* a\n sum */"), "mix", 11, ("mix", 5, False)),
        ("a.cc", CPP, ("+ 1", "+ 2"), "geo::Grid::sum", None, ("geo::Grid::sum", 10, True)),
        ("a.cc", CPP, ("+ 1", "+ 2"), "geo::Grid::at", 5, ("geo::Grid::at", 4, False)),
        ("a.rs", RUST, ("n + 1", "n"), "pool::Pool::take", None, ("pool::Pool::take", 7, True)),
        ("a.rs", RUST, ("n + 1", "n"), "pool::Pool::len", 11, ("pool::Pool::len", 10, False)),
        ("a.c", FLAT, ("a b", "a  b"), "say", None, ("say", 3, True)),
        ("a.c", FLAT, ("a b", "a  b"), "same", 5, ("same", 5, False)),
        ("a.cc", TWINS, ("2", "3"), "B::size", None, ("B::size", 2, True)),
        ("a.cc", TWINS, ("2", "3"), "A::size", None, ("A::size", 1, False)),
        ("a.pyx", CYTHON, ("[1:]", "[2:]"), "Unquoter__undo", 14, ("Unquoter._undo", 14, True)),
        ("a.pyx", CYTHON, ("(val)\n", "(1)\n"), "__call__", None, ("__call__", None, False)),
        ("a.pyx", CYTHON, ("(val)\n", "(1)\n"), "__call__", 3, ("Quoter.__call__", 2, False)),
        ("a.pyx", CYTHON, ("(val)\n", "(1)\n"), "__call__", 9, ("Unquoter.__call__", 9, True)),
    ],
)
def test_a_native_function_is_marked_if_the_diff_changes_its_code(
    file, source, edit, symbol, line, expected
):
    diff = Diff(lambda name: (source.encode(), source.replace(*edit).encode()), [file])
    found = diff.native_routine(symbol, file if line else None, line or 0, on_head=True)
    assert (found.name, found.line, found.touched) == expected and found.file == file
