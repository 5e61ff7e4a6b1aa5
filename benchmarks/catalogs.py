"""Catalogs of any size. The prose is Python's own manual, which nothing here was tuned to."""

import random
from pydoc_data.topics import topics

from tests.support.files import make_skill

PARAGRAPHS = [text for topic in topics.values() for text in topic.split("\n\n") if len(text) > 200]


def make_catalog(root, skills, cases=5, prose=True, seed=0):
    """Each skill alone knows the ports that its cases ask for."""
    rng = random.Random(seed)
    for number in range(skills):
        ports = {f"node{number}x{case}": rng.randrange(1000, 9999) for case in range(cases)}
        facts = "".join(f"- The {name} daemon listens on port {port}.\n" for name, port in ports.items())
        evals = [
            {
                "prompt": f"Which port does the {name} daemon listen on?",
                "assertions": [f"The answer gives {port}" if prose else {"type": "contains", "value": str(port)}],
            }
            for name, port in ports.items()
        ]
        about = " ".join(rng.choice(PARAGRAPHS).split()[:20])
        description = repr(
            f"Lists the port of each daemon. Use when asked about {about}".replace("'", "").replace("\\", "")
        )
        body = "\n\n".join([f"# Rack {number}", facts, "## Notes", *rng.sample(PARAGRAPHS, 12)])
        files = {"references/more.md": "\n\n".join(rng.sample(PARAGRAPHS, 20))}
        make_skill(root / f"skills/rack-{number}", description, body, {"evals": evals}, files)
    return root
