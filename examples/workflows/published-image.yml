name: Skills
on:
  pull_request:
    types: [opened, synchronize, reopened, edited, labeled, unlabeled]
permissions: {}
jobs:
  aces-ci:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
      checks: write
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: docker://ghcr.io/<owner>/<repository>@sha256:<digest>
        with:
          github-token: ${{ github.token }}
