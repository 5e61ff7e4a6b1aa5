#!/bin/bash
# Runs after the agent. Write a score from 0 to 1 to /logs/verifier/reward.txt, for example:
#   if grep -q 42 /workspace/answer.txt; then echo 1; else echo 0; fi > /logs/verifier/reward.txt
echo "tests/test.sh is not filled in yet." >&2
exit 1
