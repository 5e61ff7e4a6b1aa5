"""The tables and lists that details come in. Each form escapes them and lays them out."""

from typing import NamedTuple

from aces_ci.report.wording import NOTHING


class Table(NamedTuple):
    head: list[str]
    rows: list[list[str]]

    def without_empty_columns(self) -> "Table":
        used = [index for index in range(len(self.head)) if any(row[index] != NOTHING for row in self.rows)]
        return Table([self.head[index] for index in used], [[row[index] for index in used] for row in self.rows])


class Topic(NamedTuple):
    title: str
    lines: list[str]


def filled(*topics: Topic) -> list[Topic]:
    return [topic for topic in topics if topic.lines]
