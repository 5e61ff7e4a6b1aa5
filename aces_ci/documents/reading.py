"""Has each document of a trial read by a child process, which holds no key and is capped."""

import asyncio
import sys
from contextlib import suppress

from aces_ci.redaction import redact
from aces_ci.results.trial import ProducedFile, TrialOutput

MAX_DOCUMENTS = 20
WALL_SECONDS = 60
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
# `-I` forgets where we are installed, so the child is given our own search path.
START = "import sys; sys.path[:] = sys.argv[2:]; from aces_ci.documents.worker import main; main(sys.argv[1])"


async def with_documents_read(output: TrialOutput) -> TrialOutput:
    """Replaces each packed document with what can be shown of it."""
    packed = [path for path, file in output.files.items() if file.packed is not None]
    files = output.files | {path: ProducedFile(size=output.files[path].size) for path in packed}
    for path in sorted(packed, key=_priority)[:MAX_DOCUMENTS]:
        files[path] = await _read(path, output.files[path])
    return output.model_copy(update={"files": files})


def _priority(path: str) -> tuple[bool, bool]:
    """Puts the workspace before other folders, and documents before images, which are often only their parts."""
    return path.startswith("/"), path.lower().endswith(IMAGE_SUFFIXES)


async def _read(path: str, file: ProducedFile) -> ProducedFile:
    suffix = path.lower().rpartition(".")[2]
    try:
        read = ProducedFile.model_validate_json(await _run_worker(suffix, file.packed or ""))
    except (ValueError, OSError):  # It met a cap, or its library failed. Neither is the trial's doing.
        return ProducedFile(size=file.size)
    if read.text and redact(read.text) != read.text:  # A picture of a secret cannot be redacted.
        return read.model_copy(update={"images": []})
    return read


async def _run_worker(suffix: str, packed: str) -> bytes:
    child = await asyncio.create_subprocess_exec(
        *(sys.executable, "-I", "-c", START, suffix, *filter(None, sys.path)),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
        env={},
        cwd="/",
    )
    try:
        printed, _ = await asyncio.wait_for(child.communicate(packed.encode()), WALL_SECONDS)
        return printed
    finally:
        with suppress(ProcessLookupError):
            child.kill()
        await child.wait()
