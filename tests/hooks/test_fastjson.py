import json

from hypothesis import given
from hypothesis import strategies as st

from hooks import fastjson

scalars = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
)
values = st.recursive(
    scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=10
)


@given(values)
def test_it_agrees_with_the_json_module(value):
    assert json.loads(fastjson.write(value)) == value
    assert fastjson.parse(json.dumps(value).encode()) == value
