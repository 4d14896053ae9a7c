<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="7" failures="2" errors="1" skipped="0">
  <testsuite name="prod/shop diff" tests="3" failures="0" errors="0" skipped="0" time="64.000">
    <testcase name="Deployment/web" classname="prod/shop diff" time="0.000"></testcase>
    <testcase name="Service/web" classname="prod/shop diff" time="0.000"></testcase>
    <testcase name="Job/old" classname="prod/shop diff" time="0.000"></testcase>
  </testsuite>
  <testsuite name="prod/shop apply" tests="3" failures="2" errors="0" skipped="0" time="64.000">
    <testcase name="Service/web" classname="prod/shop apply" time="0.000"></testcase>
    <testcase name="PersistentVolumeClaim/media" classname="prod/shop apply" time="0.000">
      <failure message="StorageClass &#34;golden&#34; does not exist; stale: too many requests" type="pending">StorageClass &#34;golden&#34; does not exist&#xA;stale: last read 12s ago: too many requests&#xA;next: kubectl get &#39;it&#39;&#34;&#39;&#34;&#39;s; odd&#39;</failure>
    </testcase>
    <testcase name="Deployment/web" classname="prod/shop apply" time="0.000" file="deploy/web.yaml" line="7">
      <failure message="0 of 2 new replicas available; Pod/web-7d9c-x2k (and 1 more): container app exited with code 3, restarted 4 times" type="failed">0 of 2 new replicas available&#xA;└ Pod/web-7d9c-x2k (and 1 more)   container app exited with code 3, restarted 4 times&#xA;    │ fatal: DATABASE_URL is not set&#xA;next: kubectl -n prod logs web-7d9c-x2k -c app --previous</failure>
    </testcase>
  </testsuite>
  <testsuite name="berth" tests="1" failures="0" errors="1" skipped="0" time="0.000">
    <testcase name="run" classname="berth">
      <error message="interrupted">interrupted</error>
    </testcase>
  </testsuite>
</testsuites>
