"""A message names the argument to a Python caller, and the flag to a shell."""

import pytest

from counterprompt.errors import argument, exit_on_input_error


@pytest.mark.parametrize(
    ("given", "in_python", "in_shell"),
    [
        (["text_column"], "`text_column`", "--text-column"),
        (["text_column", "My note"], '`text_column="My note"`', "--text-column 'My note'"),
        (["think", 2000], "`think=2000`", "--think 2000"),
        (["overwrite", True], "`overwrite=True`", "--overwrite"),
        (["select", {"edit": "age"}], '`select={"edit": "age"}`', "--select edit=age"),
        (["factors"], "`factors`", "--factor"),
    ],
)
def test_a_setting_is_named_as_its_user_writes_it(given, in_python, in_shell):
    with exit_on_input_error():
        assert argument(*given) == in_shell
    assert argument(*given) == in_python
