#!/usr/bin/env bash
# Builds an archive for each platform, and their checksums, in dist/.
#
#   VERSION=v1.2.3 PLATFORMS="linux/arm64" hack/release.sh
set -euo pipefail
cd "$(dirname "$0")/.."

version=${VERSION:-$(git describe --tags --dirty 2>/dev/null || echo "v0.0.0-$(git describe --always --dirty 2>/dev/null || echo unknown)")}
[[ $version =~ ^[A-Za-z0-9][A-Za-z0-9.+_-]*$ ]] || { echo "release.sh: VERSION \"$version\" may hold only letters, digits and . + _ -" >&2 && exit 2; }

rm -rf dist
for platform in ${PLATFORMS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64}; do
  name=joiner_${version}_${platform/\//_}
  echo "Building $name" >&2
  mkdir -p "dist/$name"
  CGO_ENABLED=0 GOOS=${platform%/*} GOARCH=${platform#*/} go build -buildvcs=auto -trimpath -ldflags "-s -w -X main.version=$version" -o "dist/$name/joiner" .
  cp -R LICENSE ./*.md docs examples deploy "dist/$name"
  rm "dist/$name"/deploy/*.go
  COPYFILE_DISABLE=1 tar -C dist -czf "dist/$name.tar.gz" "$name"
  rm -r "dist/$name"
done

cd dist
if type -P sha256sum >/dev/null; then sha256sum -- *.tar.gz; else shasum -a 256 -- *.tar.gz; fi | tee checksums.txt
