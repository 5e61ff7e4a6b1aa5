- id: aces-ci-scan
  name: aces-ci scan
  description: Reports what a commit adds to the findings of its skills and plugins. It needs no key and makes no model call.
  entry: aces-ci scan --no-rubric --changed-files
  language: python
  require_serial: true
