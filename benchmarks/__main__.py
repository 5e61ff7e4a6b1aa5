"""Every benchmark: python -m benchmarks [FOLDER], where FOLDER holds real skills to scan."""

import os
import platform
import subprocess
import sys

from aces_ci.sandbox.containers import docker_problem

print(f"Python {platform.python_version()} on {platform.machine()}, {os.cpu_count()} cores", flush=True)
no_docker = docker_problem()
parts = {
    "features": None,
    "scan": None if sys.argv[1:] else "Name a folder of skills.",
    "live": None,
    "action": no_docker,
    "harness": no_docker,
    "gate": None,
}
failed = False
for name, why_not in parts.items():
    print(f"\n== {name}" + (f": not run. {why_not}" if why_not else ""), flush=True)
    if not why_not:
        arguments = sys.argv[1:] if name == "scan" else []
        failed |= bool(subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *arguments]).returncode)
sys.exit(failed)
