"""agent-skills-eval's flags, config file and artifacts, so that switching to `aces-ci run` takes only a new command."""
