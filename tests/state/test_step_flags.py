import pytest

from engine.model.plan import Op, Step
from engine.state.codec import Codec
from tests.state.samples import ROOT

FLAGS = [
    ("spares_object", "sparesObject", "only leaves the state: it is retained on delete"),
    ("unchecked", "unchecked", "not checked by the server: some of its values are not known yet"),
]


@pytest.mark.parametrize(("field", "key", "note"), FLAGS)
def test_a_flag_is_read_from_the_note_only_if_it_was_not_stored(field, key, note):
    codec = Codec(None)
    flagged = Step(Op.DELETE, ROOT.urn, ROOT, **{field: True})
    assert getattr(codec.read_step(codec.write_step(flagged)), field)
    stored = codec.write_step(Step(Op.DELETE, ROOT.urn, ROOT, notes=(note,)))
    assert not getattr(codec.read_step(stored), field)
    del stored[key]
    assert getattr(codec.read_step(stored), field)
    assert not getattr(codec.read_step(stored | {"notes": []}), field)
