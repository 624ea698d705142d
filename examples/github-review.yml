# A GitHub workflow for the repository that holds your inventory. Copy it to .github/workflows/.
#
# It needs a runner of your own that has provision, gh and an SSH key for the hosts, and an environment named
# production with required reviewers. A plan runs as root on the hosts what a pull request's playbooks use as
# guards, so let only those who may administer the hosts push to this repository.
name: Review and apply

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read
  pull-requests: write

defaults:
  run:
    shell: bash

env:
  DB2_PASSWORD: ${{ secrets.DB2_PASSWORD }}

jobs:
  plan:
    if: github.event_name == 'push' || !github.event.pull_request.head.repo.fork
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
      - run: provision plan inventory.yml --out plan.json --markdown | tee plan.md "$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() && github.event_name == 'pull_request' }}
        run: gh pr comment "$NUMBER" --body-file plan.md
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
      - if: github.event_name == 'push'
        uses: actions/upload-artifact@v4
        with: { name: plan, path: plan.json, retention-days: 7 }

  apply:
    if: github.event_name == 'push'
    needs: plan
    runs-on: self-hosted
    environment: production
    concurrency: production
    steps:
      - uses: actions/checkout@v4
        with: { clean: false } # The history in .provision/ lets a second try finish the plan.
      - uses: actions/download-artifact@v4
        with: { name: plan }
      - run: provision up inventory.yml --plan plan.json --yes
