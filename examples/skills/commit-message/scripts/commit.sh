#!/bin/sh
# Commits what is staged, in the house format. Usage: commit.sh SUMMARY
set -eu

staged=$(git diff --cached --name-only)
if [ -z "$staged" ]; then
  echo "Nothing is staged." >&2
  exit 1
fi
area=$(echo "$staged" | head -n 1 | cut -d / -f 1)
ticket=$(git branch --show-current | grep -oE 'QX-[0-9]+' || echo none)

git commit --quiet --message "[$area] $1" --message "Quillon-Ticket: $ticket"
git log -1 --format='Committed the staged changes as: %s'
