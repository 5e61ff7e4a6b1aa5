<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="aces-ci" tests="2" failures="0" errors="0" skipped="0">
  <testsuite name="skills/ports" tests="2" failures="0" errors="0" skipped="0">
    <testcase classname="skills/ports" name="scan">
      <system-out />
    </testcase>
    <testcase classname="skills/ports" name="lift (inline, openai/scripted)">
      <system-out>The lift is +1.00 (+0.14 to +1.00), confidently above +0.05.
Lift +1.00 (+0.14 to +1.00).</system-out>
    </testcase>
  </testsuite>
</testsuites>
