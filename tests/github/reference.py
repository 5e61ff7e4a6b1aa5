"""Makes action.yml and the generated parts of docs/action.md. To write them: `python -m tests.github.reference`."""

import json
import re
from typing import get_args, get_origin

from aces_ci.cli.init import workflow
from aces_ci.settings import Section, Settings
from tests.support.runner import ROOT

OWN_INPUTS = {
    "github-token": ("Reads the pull request, and posts the comment and the check run.", "${{ github.token }}"),
    "instance": ("Tells apart uses within one job, each of which keeps its own comment.", "${{ toJSON(matrix) }}"),
    "command": ("check, or one part of a sharded run: plan, run or merge.", "check"),
    "shards": ("For `plan`: how many. If unset, enough for each to fit `max-trials`.", None),
    "shard": ("For `run`: one name from the plan's `shards` output, such as 2/4.", None),
    "from": ("For `merge`: the folder that holds the shards' outputs. $RUNNER_TEMP/aces-ci/shards if unset.", None),
}
OUTPUTS = {
    "verdict": "pass, fail, inconclusive or error.",
    "blocks": "true or false. An inconclusive verdict does not always block.",
    "skills": "A JSON list with the path, verdict, blocks and lift of each skill.",
    "shards": "From `plan`: a JSON list of shard names, empty when there is nothing to run.",
}
IN_THE_ACTION = {"output": "$RUNNER_TEMP/aces-ci/report", "cache-dir": "$RUNNER_TEMP/aces-ci/cache"}
PER_SKILL = ("live", "reason")


def setting_inputs():
    """The settings that can be written as one line of text."""

    def nested(kind):
        return get_origin(kind) is dict or (isinstance(kind, type) and issubclass(kind, Section))

    return {
        name.replace("_", "-"): field
        for name, field in Settings.model_fields.items()
        if name not in PER_SKILL and not any(map(nested, [field.annotation, *get_args(field.annotation)]))
    }


def action_file():
    lines = [
        "name: aces-ci",
        "description: Scans changed Agent Skills, and gates merges on their Skill Lift.",
        "branding:\n  icon: trending-up\n  color: green",
        "runs:\n  using: docker\n  image: Dockerfile",
        "outputs:",
        *(f"  {name}:\n    description: {json.dumps(about)}" for name, about in OUTPUTS.items()),
        "inputs:",
        *(
            f"  {n}:\n    description: {json.dumps(about)}" + f"\n    default: {d}" * bool(d)
            for n, (about, d) in OWN_INPUTS.items()
        ),
        "  # The rest have no defaults here, since those would override `.aces.yml`.",
        *(f"  {name}:\n    description: {json.dumps(f.description)}" for name, f in setting_inputs().items()),
    ]
    return "\n".join(lines) + "\n"


def docs_page():
    def shown(default):
        text = ", ".join(default) if isinstance(default, list) else "" if default is None else str(default)
        return text and f"`{text.lower() if isinstance(default, bool) else text}`"

    rows = [(name, shown(default), about) for name, (about, default) in OWN_INPUTS.items()]
    rows += [(n, shown(IN_THE_ACTION.get(n, f.default)), f.description) for n, f in setting_inputs().items()]
    parts = {
        "workflow": f"```yaml\n{workflow()}```",
        "inputs": "| Input | Default | Meaning |\n|---|---|---|\n"
        + "\n".join("| `{}` | {} | {} |".format(*r) for r in rows),
        "outputs": "| Output | Value |\n|---|---|\n"
        + "\n".join(f"| `{n}` | {about} |" for n, about in OUTPUTS.items()),
    }
    page = (ROOT / "docs/action.md").read_text()
    return re.sub(
        r"(?s)(<!-- (\w+) -->\n).*?(<!-- end -->)", lambda found: f"{found[1]}{parts[found[2]]}\n{found[3]}", page
    )


if __name__ == "__main__":
    (ROOT / "action.yml").write_text(action_file())
    (ROOT / "docs/action.md").write_text(docs_page())
