import re
from pathlib import Path

from aces_ci.agents.sandboxed import SETUP_SECONDS
from aces_ci.evals.case import Environment
from aces_ci.sandbox import compose, containers, grader, images, sidecars
from aces_ci.sandbox.guest import files, link, processes, repository
from aces_ci.settings import Settings
from aces_ci.trials import checkout

PAGE = (Path(__file__).parents[2] / "docs/sandboxes.md").read_text()
MB = 2**20


def test_the_limits_table_matches_the_code():
    settings, environment = Settings(), Environment()
    stated = [int(number.replace(",", "")) for number in re.findall(r"^\|[^|]+\| ([\d,]+) \|", PAGE, re.MULTILINE)]
    assert stated == [
        *(settings.max_turns, settings.trial_timeout, environment.memory_mb, containers.MAX_MEMORY_MB),
        *(containers.MAX_PROCESSES, environment.storage_mb, environment.cpus, processes.FLOOD_BYTES / MB),
        *(files.MAX_LISTED_FILES, files.MAX_TEXT_BYTES / MB, files.MAX_DOCUMENT_BYTES / MB),
        *(repository.MAX_PART_BYTES / MB, checkout.MAX_FILES, checkout.MAX_MEGABYTES, files.COLLECTION_SECONDS),
        *(SETUP_SECONDS, sidecars.READY_SECONDS, grader.GRADER_SECONDS, compose.MAX_SERVICES),
        *(images.BUILD_MINUTES, link.LEASE_SECONDS),
    ]


def test_the_compose_keys_match_the_code():
    for row, keys in {"Used": compose.USED_KEYS, "Ignored": compose.IGNORED_KEYS}.items():
        assert f"| {row} | {' '.join(f'`{key}`' for key in sorted(keys))} |" in PAGE
