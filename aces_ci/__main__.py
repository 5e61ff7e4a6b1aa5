"""The `aces-ci` program."""

from aces_ci import process


def main() -> None:
    process.run("aces_ci.cli")


if __name__ == "__main__":
    main()
