- id: aces-ci-scan
  name: aces-ci scan
  description: Scans the Agent Skills that hold the changed files. It needs no key and makes no model call.
  entry: aces-ci scan --no-rubric --changed-files
  language: python
  require_serial: true
