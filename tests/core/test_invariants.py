"""The fuzzer's checks, on seeded input built from the pieces that our parsers react to."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import invariants

PIECES = {
    invariants.link_header: '< > ; , " \\ = rel=canonical anchor= /a http:// # é',
    invariants.url: "/ // ? & = # ; % %2f %41 . .. : @ [ ] :80 a B é \\ +",
    invariants.rules: "/ ? & = ; a b 1 22 p {x} * %20 index.html",
    invariants.pages: (
        "| <h1> </h1> <p> <main> <nav> <aside> <form> <textarea> <script> </script> <pre> <svg> "
        "<table> <td> <template> <a\thref=/a> <img\tsrc=b> <div\tclass=c> 12:30 $5 7 word { } \0"
    ),
    invariants.script_data: (
        '| { } [ ] ( ) , ; : = => " \' ` \\ \\" \\ud800 \n / function f( a key 1 -2 9.50 null '
        '0:[" "$L1" {"_1":2} [{"a":1},2,3] /a x.js'
    ),
    invariants.parse_guard: '< > / /> </ <b <B </b> <i <p> <div> </div> <svg> <script> a=1 = "',
}


@pytest.mark.parametrize("check", invariants.CHECKS, ids=lambda check: check.__name__)
@given(st.data())
def test_invariants(check, data):
    pieces = st.sampled_from([" ", *PIECES[check].split(" ")])
    check("".join(data.draw(st.lists(pieces | st.text(max_size=2), max_size=30))))
