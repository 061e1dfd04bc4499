# For `bunraku server --rules` and `bunraku dev --rules`. See docs/guides/rules.md.

actions:
  oncall:
    type: webhook
    url: https://hooks.example.com/bunraku
    secret_file: /etc/bunraku/hook.secret

rules:
  # A built-in rule needs only what is to be different.
  - name: run-failed
    environments: production
    actions: [oncall]

  - name: nginx-failed
    when: resource-failed
    type: service
    title: 'nginx*'
    nodes: ['web*.example.com']
    actions: [oncall]

  - name: sudo-changed
    when: resource-changed
    class: 'sudo*'

  - name: many-packages
    when: too-many-changes
    type: package
    more_than: 20

  - name: bad-deploy
    when: nodes-failing
    at_least: 10%
    within: 30m
    actions: [oncall]

  - name: database-restarts
    when: nodes-changing
    type: service
    title: postgresql
    at_least: 2
    within: 10m

  - name: drift
    when: drift
    noop: true

  - name: tug-of-war
    when: corrected-repeatedly
    runs: 3

  - name: silent
    when: silent
    for: 2h
