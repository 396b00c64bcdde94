<?xml version="1.0"?><testsuites errors="0"><testsuite name="s" failures="1"><testcase name="a&amp;b" status="notrun"><skipped message="SKIP_X"/></testcase>
<testcase result="suppressed"/><testcase><failure message="m"><![CDATA[x]]></failure></testcase><!-- c --></testsuite></testsuites>
