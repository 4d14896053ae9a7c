name: deploy
on:
  pull_request:
  push: {branches: [main]}
permissions: {contents: read}

jobs:
  shop:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with: {submodules: true}
      - name: Use the cluster's credentials
        env:
          CONFIG: ${{ secrets.KUBECONFIG }}
        run: |
          umask 077
          printf '%s\n' "$CONFIG" >"$RUNNER_TEMP/kubeconfig"
          echo "KUBECONFIG=$RUNNER_TEMP/kubeconfig" >>"$GITHUB_ENV"
      # tools/berth is a submodule that holds berth.
      - uses: ./tools/berth
        with:
          command: ${{ github.event_name == 'push' && 'apply' || 'diff' }}
          name: shop
          namespace: prod
          files: deploy/
