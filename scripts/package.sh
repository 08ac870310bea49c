#!/usr/bin/env bash
# Writes a release's chart and its single install manifest, both naming the image. Needs helm and kubectl.
# Usage: scripts/package.sh IMAGE VERSION FOLDER
set -euo pipefail
image=$1 version=$2 folder=$3
root=$(dirname "$0")/..

if ! grep --quiet --fixed-strings --line-regexp "__version__ = \"$version\"" "$root/descheduler_operator/__init__.py"; then
  echo "$version is not the version in descheduler_operator/__init__.py" >&2
  exit 1
fi

copy=$(mktemp -d)
trap 'rm -r "$copy"' EXIT
cp -r "$root/deploy" "$root/crds" "$copy"
chart=$copy/deploy/helm/descheduler-operator
sed -i "s|^  repository: .*|  repository: $image|" "$chart/values.yaml"
sed -i "s|newName: .*|newName: $image|" "$copy/deploy/kustomization.yaml"

mkdir -p "$folder"
helm package "$chart" --version "$version" --destination "$folder"
kubectl kustomize "$copy/deploy" > "$folder/install.yaml"
