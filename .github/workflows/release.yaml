# A tag vX.Y.Z publishes the image for amd64 and arm64, and the chart, to the repository's package registry.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  image:
    strategy:
      matrix:
        include:
          - {architecture: amd64, runner: ubuntu-24.04}
          - {architecture: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    permissions: {contents: read, packages: write}
    steps:
      - uses: actions/checkout@v4
      - name: Check that the tag is the version
        run: |
          grep -qxF "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
          grep -qxF "appVersion: ${GITHUB_REF_NAME#v}" charts/leveret/Chart.yaml
      - uses: docker/login-action@v3
        with: {registry: ghcr.io, username: "${{ github.actor }}", password: "${{ github.token }}"}
      - name: Build and push
        run: |
          rustup default "$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)"
          export IMAGE="ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}-${{ matrix.architecture }}"
          make image
          docker push "$IMAGE"

  chart:
    needs: image
    runs-on: ubuntu-24.04
    permissions: {contents: write, packages: write}
    steps:
      - uses: actions/checkout@v4
      - uses: docker/login-action@v3
        with: {registry: ghcr.io, username: "${{ github.actor }}", password: "${{ github.token }}"}
      - name: Join the images, and publish the chart
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          image="ghcr.io/${GITHUB_REPOSITORY,,}" version="${GITHUB_REF_NAME#v}"
          docker buildx imagetools create --tag "$image:$version" "$image:$version-amd64" "$image:$version-arm64"
          sed -i "s|^  repository: leveret$|  repository: $image|" charts/leveret/values.yaml
          helm package charts/leveret --version "$version"
          helm push "leveret-$version.tgz" "oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"
          gh release create "$GITHUB_REF_NAME" --generate-notes "leveret-$version.tgz"
