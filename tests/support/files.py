"""Skills and repositories for tests."""

import json
import subprocess

BODY = """# {name}

## Steps

1. Read the input file that the user names, and check that it has a header row.
2. Group the rows by account, then add up the amounts in each group.
3. If a row has no amount, stop and tell the user its line number.

## Example

```
total: 12 rows, 3 accounts
```
"""


def write(root, files):
    for path, content in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(content.encode() if isinstance(content, str) else content)


def make_skill(folder, description=None, body=None, cases=None, files=None):
    description = description or f"Totals {folder.name} rows by account. Use when asked to add up {folder.name} files."
    text = f"---\nname: {folder.name}\ndescription: {description}\n---\n\n{body or BODY.format(name=folder.name)}"
    evals = {} if cases is None else {"evals/evals.json": json.dumps(cases, indent=1)}
    write(folder, {"SKILL.md": text, **evals, **(files or {})})
    return folder


def git(root, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "init.defaultBranch=main"]
    return subprocess.run(
        ["git", *identity, *arguments], cwd=root, check=True, capture_output=True, text=True
    ).stdout.strip()


def commit(root, message="Change"):
    if not (root / ".git").exists():
        git(root, "init")
    git(root, "add", "-A")
    git(root, "commit", "--allow-empty", "-m", message)
    return git(root, "rev-parse", "HEAD")
