import pytest

from engine.model.redaction import Redactor
from engine.model.values import Secret


@pytest.mark.parametrize(
    ("secrets", "text", "shown"),
    [
        (["hunter22"], "a hunter22, a hunter22", "a [secret], a [secret]"),
        (["abcdef", "defghi"], "<abcdefghi>", "<[secret]>"),
        (["abcd", "abcdefgh"], "abcdefgh abcd", "[secret] [secret]"),
        (["secret"], "[secret] secret", "[secret] [secret]"),
        (['pa"ss é'], 'Invalid value: "pa\\"ss é"', 'Invalid value: "[secret]"'),
        (["p@ss/word"], "db://u:p%40ss%2Fword@host", "db://u:[secret]@host"),
        (["first line\nsecond line\n"], "> second line", "> [secret]"),
        ([{"pin": 123456, "on": True}], "pin 123456 is True", "pin [secret] is True"),
        (["on"], "a common word", "a common word"),
        (["x9z"], "x9z, pin=x9z, x9z0", "[secret], pin=[secret], x9z0"),
        (["hunter22"], "Basic YXBwOmh1bnRlcjIy", "Basic YXBwOm[secret]"),
        (["db://app:hunter22@host"], "bad password hunter22", "bad password [secret]"),
    ],
)
def test_no_part_of_a_secret_is_left_in_text(secrets, text, shown):
    redactor = Redactor()
    redactor.learn({"plain": "common", "hidden": [Secret(each) for each in secrets]})

    assert redactor.mask(text) == shown
