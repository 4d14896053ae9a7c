name: berth
description: Deploy to Kubernetes, and learn whether it is ready and why not
branding: {icon: anchor, color: blue}

inputs:
  command:
    description: apply, diff, status, rollback, delete, wait or why
    default: apply
  name:
    description: The instance; wait and why take none
  targets:
    description: For wait and why, KIND/NAME or helm/RELEASE, one a line
  revision:
    description: For wait, the commit or chart version that Flux or Argo CD must have applied
  namespace:
    description: The instance's namespace; by default the context's
  files:
    description: Manifests, or with a module its values files, one a line
  kustomize:
    description: The directory of a kustomization
  module:
    description: The path or oci:// URL of a CUE module
  plan:
    description: For apply, the plan that a diff put out. Other changes are refused.
  flags:
    description: Further flags, one a line, as in --timeout=10m. No shell reads them.
  working-directory:
    description: Where berth runs
    default: .

outputs:
  json:
    description: The path of the report as JSON
    value: ${{ steps.berth.outputs.json }}
  markdown:
    description: The path of the report as Markdown
    value: ${{ steps.berth.outputs.markdown }}
  plan:
    description: The digest of a diff's changes
    value: ${{ steps.berth.outputs.plan }}

runs:
  using: composite
  steps:
    - name: Build berth, unless it is on PATH
      shell: bash
      run: |
        if ! command -v berth >/dev/null; then
          GOTOOLCHAIN=auto go build -C "$GITHUB_ACTION_PATH" -buildvcs=false -o "$RUNNER_TEMP/berth-bin/berth" ./cmd/berth
          echo "$RUNNER_TEMP/berth-bin" >>"$GITHUB_PATH"
        fi

    - id: berth
      name: Run berth
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      # Inputs reach the script as variables. Written into it, they would be code.
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_NAME: ${{ inputs.name }}
        INPUT_TARGETS: ${{ inputs.targets }}
        INPUT_REVISION: ${{ inputs.revision }}
        INPUT_NAMESPACE: ${{ inputs.namespace }}
        INPUT_FILES: ${{ inputs.files }}
        INPUT_KUSTOMIZE: ${{ inputs.kustomize }}
        INPUT_MODULE: ${{ inputs.module }}
        INPUT_PLAN: ${{ inputs.plan }}
        INPUT_FLAGS: ${{ inputs.flags }}
      run: |
        case "$INPUT_COMMAND" in
          apply | diff | status | rollback | delete | wait | why) ;;
          *) echo "::error::command must be apply, diff, status, rollback, delete, wait or why"; exit 2 ;;
        esac
        reports=$(mktemp -d "$RUNNER_TEMP/berth.XXXXXX")
        printf 'json=%s\nmarkdown=%s\n' "$reports/report.json" "$reports/report.md" >>"$GITHUB_OUTPUT"
        args=("$INPUT_COMMAND" "--report=$reports/report.json" "--report=$reports/report.md")
        add() {
          while read -r line; do
            line=${line%$'\r'}
            if [[ -z "$line" ]]; then continue; fi
            args+=("$1$line")
          done <<<"$2"
        }
        add --namespace= "$INPUT_NAMESPACE"
        add --file= "$INPUT_FILES"
        add --kustomize= "$INPUT_KUSTOMIZE"
        add --expect-plan= "$INPUT_PLAN"
        add "" "$INPUT_FLAGS"
        add --revision= "$INPUT_REVISION"
        case "$INPUT_COMMAND" in
          wait | why) args+=(--); add "" "$INPUT_TARGETS" ;;
          *) args+=(-- "$INPUT_NAME") ;;
        esac
        add "" "$INPUT_MODULE"
        status=0
        berth "${args[@]}" || status=$?
        if [[ -f "$reports/report.json" ]]; then
          sed -n 's/^  "plan": "\([0-9a-f]*\)".*/plan=\1/p' "$reports/report.json" >>"$GITHUB_OUTPUT"
        fi
        exit "$status"
