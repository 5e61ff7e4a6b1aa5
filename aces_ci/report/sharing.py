"""Shares a page's room out among things of different sizes."""

from bisect import bisect_right


def fair_limit(sizes: list[int], room: int, least: int, most: int) -> int:
    """Finds the highest limit for each that keeps them all within the room, so the large get what the small leave."""
    limits = range(least + 1, most + 1)
    return least + bisect_right(limits, room, key=lambda limit: sum(min(size, limit) for size in sizes))
