version: "2"

run:
  timeout: 15m

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - intrange
    - makezero
    - misspell
    - modernize
    - nolintlint
    - reassign
    - sloglint
    - testifylint
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        aws-sdk:
          files: ["!**/cloud/aws/**", "!**/hack/**", "!**/test/**"]
          deny:
            - pkg: github.com/aws/aws-sdk-go
              desc: only cloud/aws may use the AWS SDK
        pure-scheduler:
          files: ["**/scheduler/**", "!$test"]
          deny:
            - pkg: k8s.io/client-go
              desc: the scheduler decides from a snapshot alone
            - pkg: log
              desc: the scheduler does not log
        sandbox:
          files: ["**/sandbox/**", "!$test"]
          deny:
            - pkg: joiner.dev/joiner/controller
              desc: the sandbox stands in for a cluster and knows nothing of the controller
    misspell:
      ignore-rules: [cancelled, cancelling]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    generated: strict
    paths: [&generated 'zz_generated\.deepcopy\.go$']
    presets: [std-error-handling]
    rules:
      # The first major version of the AWS SDK is out of support, and is used on purpose.
      - linters: [staticcheck]
        text: 'SA1019: "?github\.com/aws/aws-sdk-go(/[^ ]*)?"? is deprecated'

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [joiner.dev/joiner]
  exclusions:
    paths: [*generated]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
