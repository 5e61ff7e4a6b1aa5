"""Skills and commands for live-run tests."""

import shutil
from pathlib import Path

from tests.support.command import aces
from tests.support.files import make_skill

EXAMPLES = Path(__file__).parents[2] / "examples" / "skills"
PORTS = {"billing": 7431, "search": 6208, "mailer": 5977, "archive": 8164}


def copy_examples(root, *names):
    for name in names:
        shutil.copytree(EXAMPLES / name, root / "skills" / name)


def port_cases(prose=False, **fields):
    return [
        {
            "id": name,
            "prompt": f"Which port does the {name} daemon listen on?",
            "assertions": [f"The answer gives {port}" if prose else {"type": "contains", "value": str(port)}],
            **fields,
        }
        for name, port in PORTS.items()
    ]


def port_facts(names=PORTS):
    return "".join(f"- The {name} daemon listens on port {PORTS[name]}.\n" for name in names)


def port_skill(folder, known=PORTS, cases=None, **more):
    """The scripted model answers exactly the cases whose daemons are `known`."""
    body = f"# Ports\n\nLook the name up in this list, and never guess a number that it lacks.\n\n{port_facts(known)}"
    description = "Lists the port of each internal daemon. Use when asked which port a daemon has."
    return make_skill(folder, description, body, port_cases() if cases is None else cases, **more)


def live(root, server, *arguments, agent="inline", command="run"):
    model = ("--model", "openai/scripted", "--base-url", f"{server.url}/v1")
    return aces(root, command, *arguments, "--agent", agent, *model, "--format", "json")


def only_result(ran):
    ((result,),) = [skill["live"] for skill in ran.json["skills"]]
    return result
