"""A loss or a gain of parallelism as evidence."""

import pytest

from benchduet.explain.parallelism import with_parallelism
from benchduet.model import Evidence, Row, RunConditions, Verdict

FUNCTION = Evidence(text="`step` is slower.")
LOST = "Parallelism was lost: it used 1.9 cores, now 1.0."


@pytest.mark.parametrize(
    ("cores", "ratio", "texts"),
    [
        ((1.9, 1.0), 1.9, [LOST, FUNCTION.text]),
        ((1.9, 1.0), 8, [FUNCTION.text, LOST]),
        ((1.0, 3.5), 0.3, ["Parallelism was gained: it used 1.0 cores, now 3.5.", FUNCTION.text]),
        ((1.9, 1.0), 0.5, [FUNCTION.text]),
        ((1.9, 1.8), 1.1, [FUNCTION.text]),
        ((0.9, 0.1), 9, [FUNCTION.text]),
    ],
)
def test_it_leads_the_evidence_only_where_it_accounts_for_the_change(cores, ratio, texts):
    conditions = RunConditions(strategy="alternating", threads=None, pinned=False, cores=cores)
    verdict = Verdict.WORSENED if ratio > 1 else Verdict.IMPROVED
    row = Row(id="a", name="a", verdict=verdict, ratio=ratio, conditions=conditions)
    assert [it.text for it in with_parallelism(row, [FUNCTION])] == texts
