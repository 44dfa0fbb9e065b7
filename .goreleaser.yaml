# Release archives. docs/install.md says how to make them.
version: 2
project_name: whet

# whet reads only the Go language that built it, so a release is built with the newest.
env:
  - GOTOOLCHAIN=go1.27.5

before:
  hooks:
    - sh release/extras.sh build

builds:
  - main: ./cmd/whet
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    # The commit's date and not the build's, so that one commit always gives the same binary.
    ldflags:
      - -s -w
      - -X whet.example/whet/internal/app/cli.releaseVersion=v{{ .Version }}
      - -X whet.example/whet/internal/app/cli.releaseCommit={{ .FullCommit }}
      - -X whet.example/whet/internal/app/cli.releaseDate={{ .CommitDate }}
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    name_template: "whet_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    files:
      - README.md
      - Dockerfile
      - docs/*
      - src: build/completions/*
        dst: completions
      - src: build/THIRD_PARTY_LICENSES.txt
        strip_parent: true

checksum:
  name_template: checksums.txt

changelog:
  disable: true

# The archives are left in dist, for whoever makes the release to publish.
release:
  disable: true
