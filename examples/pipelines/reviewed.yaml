name: deploy
on:
  push: {branches: [main]}
permissions: {contents: read}

jobs:
  diff:
    runs-on: ubuntu-latest
    outputs:
      plan: ${{ steps.diff.outputs.plan }}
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
      - id: diff
        uses: ./tools/berth
        with: {command: diff, name: shop, namespace: prod, files: deploy/}

  apply:
    needs: diff
    runs-on: ubuntu-latest
    # The environment's required reviewers see the diff in the first job's summary.
    environment: production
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
          name: shop
          namespace: prod
          files: deploy/
          plan: ${{ needs.diff.outputs.plan }}
