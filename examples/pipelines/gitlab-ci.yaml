# KUBECONFIG is a CI/CD variable of type File.
default:
  image: registry.example.com/tools/berth # your own: berth and a shell
variables:
  BERTH_NAMESPACE: prod

diff:
  rules: [{if: $CI_PIPELINE_SOURCE == "merge_request_event"}]
  script: [berth diff shop -f deploy/ --report diff.md]
  artifacts: {expose_as: diff, paths: [diff.md]}

deploy:
  rules: [{if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH}]
  resource_group: shop
  script: [berth apply shop -f deploy/ --report berth.xml]
  artifacts: {when: always, reports: {junit: berth.xml}}
