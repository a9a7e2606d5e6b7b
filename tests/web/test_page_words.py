import pytest

from caseboard.datasets.blanks import CURES, LIST_CURES
from caseboard.web.page_words import in_page_words
from tests.support.visitor import MARKUP


@pytest.mark.parametrize("cures", [CURES, LIST_CURES])
def test_a_cure_names_a_control_and_no_mapping(cures):
    said = in_page_words(cures)
    assert "tick “Nobody keyed in the blanks”" in said and "mapping" not in said and "`" not in said


def test_flags_go_and_a_key_stays_in_a_slip_of_ones_own_file():
    assert in_page_words("Name the column (`--id-column NAME`).") == "Name the column."
    assert in_page_words("`times` is for numbers.") == "“Multiply by” is for numbers."
    assert in_page_words("`times` is for numbers.", False) == "<code>times</code> is for numbers."


def test_what_a_message_quotes_stays_text():
    assert "<" not in in_page_words(f"`{MARKUP}`").removeprefix("<code>").removesuffix("</code>")
