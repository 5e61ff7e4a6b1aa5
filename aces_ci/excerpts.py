"""Shortens long text, for a prompt, a page or a message."""


def shortened(text: str, limit: int) -> str:
    """Keeps the start and the end, where set-ups and conclusions are."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[... {len(text) - 2 * half:,} characters left out ...]\n{text[len(text) - half :]}"
