name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15]
    runs-on: ${{ matrix.os }}
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v5
      - name: Build on the Dockerfile's Debian, as the runner's own glibc is too new
        if: runner.os == 'Linux'
        run: docker build --target binaries --output dist .
      - name: Check that it runs on glibc 2.35, the oldest that docs/install.md names
        if: runner.os == 'Linux'
        run: docker run --rm --volume "$PWD/dist:/dist:ro" ubuntu:22.04 /dist/llmgw-kb --version
      - if: runner.os == 'macOS'
        run: rustup default 1.95.0 && make build
      - run: python3 scripts/release.py dist
      - name: Check that the tag is this version
        run: test "$(dist/llmgw-kb --version)" = "llmgw-kb ${GITHUB_REF_NAME#v}"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: dist/*.tar.gz*
      - name: Push this architecture's images
        if: runner.os == 'Linux'
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          images=ghcr.io/${GITHUB_REPOSITORY_OWNER,,} version=${GITHUB_REF_NAME#v}
          build() { docker build --build-arg BINARIES=prebuilt --provenance=false --push "$@" .; }
          build --target kb --tag "$images/llmgw-kb:$version-$RUNNER_ARCH"
          if [ "$RUNNER_ARCH" = X64 ]; then build --target filter --tag "$images/llmgw-rag:$version"; fi

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Join the service's images under one tag
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          image=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/llmgw-kb:${GITHUB_REF_NAME#v}
          docker buildx imagetools create --tag "$image" "$image-X64" "$image-ARM64"
      - run: helm package deploy/helm/llmgw-kb --destination dist
      - run: gh release create "$GITHUB_REF_NAME" --generate-notes dist/*
