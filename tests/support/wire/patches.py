"""The patch format that harnesses offer to OpenAI's models."""


def adding_patch(path, content):
    lines = "".join(f"+{line}\n" for line in content.splitlines())
    return f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch"
