version: "2"
run:
  build-tags: [kafka, long, browser, promtool, compose, drivers]
  timeout: 15m
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, misspell, nilerr, nolintlint, unconvert, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
