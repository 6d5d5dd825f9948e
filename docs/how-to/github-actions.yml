# Save this as .github/workflows/scaling.yml, and set the three variables.
name: scaling
on:
  pull_request:
  # A cache that is made on the default branch serves every pull request.
  push:
    branches: [main]
permissions:
  contents: read
  pull-requests: write
concurrency:
  group: scaling-${{ github.ref }}
  cancel-in-progress: true
env:
  SCALESIM_GIT: https://example.com/scalesim.git
  SCALESIM_REV: COMMIT
  SUITE: scaling/checks.toml
jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      # A pull request is checked out as a merge, whose first parent is the branch that it goes into.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
      - id: cache
        uses: actions/cache/restore@v4
        with:
          path: ~/.scalesim
          key: scalesim-${{ runner.os }}-${{ runner.arch }}-${{ env.SCALESIM_REV }}
      - name: Install scalesim
        if: steps.cache.outputs.cache-hit != 'true'
        run: cargo install --locked --git "$SCALESIM_GIT" --rev "$SCALESIM_REV" --root ~/.scalesim scalesim
      - if: steps.cache.outputs.cache-hit != 'true'
        uses: actions/cache/save@v4
        with:
          path: ~/.scalesim
          key: ${{ steps.cache.outputs.cache-primary-key }}
      - name: Check the policies
        if: github.event_name == 'pull_request'
        run: |
          git branch --force "$GITHUB_BASE_REF" HEAD^1
          report="$RUNNER_TEMP/scaling.md"
          ~/.scalesim/bin/scalesim check "$SUITE" --against "$GITHUB_BASE_REF" --format markdown > "$report" || status=$?
          [ -s "$report" ] || echo "**The scaling checks could not be run.** The log of this job says why." > "$report"
          cat "$report" >> "$GITHUB_STEP_SUMMARY"
          exit "${status:-0}"
      # The token of a pull request from a fork cannot comment. Its report is in the job's summary.
      - name: Comment
        if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
        env:
          TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.number }}
        run: |
          api() { curl --fail --silent --show-error --header "Authorization: Bearer $TOKEN" "$@"; }
          issues="$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/issues"
          mark="<!-- scalesim $SUITE -->"
          method=POST url="$issues/$PULL_REQUEST/comments"
          for page in $(seq 100); do
            comments=$(api "$issues/$PULL_REQUEST/comments?per_page=100&page=$page")
            id=$(jq --arg mark "$mark" 'first(.[] | select(.user.type == "Bot" and (.body | startswith($mark))) | .id)' <<< "$comments")
            [ -z "$id" ] || { method=PATCH url="$issues/comments/$id"; break; }
            [ "$(jq length <<< "$comments")" = 100 ] || break
          done
          jq --null-input --arg mark "$mark" --rawfile report "$RUNNER_TEMP/scaling.md" '{body: ($mark + "\n" + $report)}' |
            api --request "$method" --data-binary @- --output /dev/null "$url"
