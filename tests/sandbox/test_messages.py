from aces_ci.sandbox.box import last_words


def test_a_long_last_line_keeps_its_cause_and_its_end():
    message = last_words("noise\n" * 500 + f"Error: the server `local` failed: {'detail ' * 200}broken pipe\n")
    assert "Error: the server `local` failed" in message
    assert message.endswith("broken pipe")
    assert len(message) <= 500
