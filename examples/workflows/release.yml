name: Release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions: {}
jobs:
  aces-ci:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      checks: write # so that a re-run gets the same verdict
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: <owner>/<repository>@<commit>
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
  publish:
    needs: aces-ci
    runs-on: ubuntu-latest
    steps:
      - run: echo "Publish here"
