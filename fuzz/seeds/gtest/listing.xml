<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="2" name="AllTests">
  <testsuite name="All/Sum" tests="2">
    <testcase name="Adds/0" value_param="1" file="unit.cpp" line="3" />
    <testcase name="Adds/a&amp;b" file="unit.cpp" line="3" />
  </testsuite>
</testsuites>
