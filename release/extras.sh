#!/bin/sh
# Writes what a release holds besides the binary into a folder: completions and third-party licences.
set -eu
out=${1:?usage: release/extras.sh FOLDER}
mkdir -p "$out/completions"

go run ./release/notices ./cmd/whet >"$out/THIRD_PARTY_LICENSES.txt"

# Each has the name that its shell looks for.
go run ./cmd/whet completion bash >"$out/completions/whet.bash"
go run ./cmd/whet completion zsh >"$out/completions/_whet"
go run ./cmd/whet completion fish >"$out/completions/whet.fish"
go run ./cmd/whet completion powershell >"$out/completions/whet.ps1"
