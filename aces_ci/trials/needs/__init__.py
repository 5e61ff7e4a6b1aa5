"""What a skill's trials need and the sandbox lacks: foreseen from its text, or seen in a round."""
