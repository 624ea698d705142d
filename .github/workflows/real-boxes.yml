# The whole job on the makers' own boxes, with the real repositories and images: see docs/vagrant.md.
name: Real boxes

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: '17 4 * * 1' # upstream changes even when this project does not
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  cluster:
    # HashiCorp has no Vagrant package for later releases: https://github.com/hashicorp/vagrant/issues/13811
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        box: [centos-stream-9, rocky-9]
    env:
      PROVISION_BOX: ${{ matrix.box }}
      VAGRANT_DEFAULT_PROVIDER: libvirt
      INVENTORY: examples/vagrant-db2.yml
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - run: npm ci

      - name: Make room for the VMs' disks
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet

      - name: Install Vagrant and libvirt
        run: |
          key=/usr/share/keyrings/hashicorp.asc
          sudo curl -fsSL --retry 3 -o "$key" https://apt.releases.hashicorp.com/gpg
          echo "deb [signed-by=$key] https://apt.releases.hashicorp.com noble main" |
            sudo tee /etc/apt/sources.list.d/hashicorp.list
          sudo apt-get update
          sudo apt-get install --yes vagrant libvirt-daemon-system libvirt-dev qemu-system-x86 qemu-utils
          sudo systemctl start libvirtd
          # A new group membership would not reach this job's shells.
          sudo chmod a+rw /var/run/libvirt/libvirt-sock
          # Left to itself, the plugin picks gems that clash with those that Vagrant pins.
          export VAGRANT_DISABLE_STRICT_DEPENDENCY_ENFORCEMENT=1
          vagrant plugin install fog-json --plugin-version 1.2.0
          vagrant plugin install vagrant-libvirt

      - name: Choose a password for Db2
        run: |
          password=Pw$(openssl rand -hex 8)
          echo "::add-mask::$password"
          echo "DB2_PASSWORD=$password" >>"$GITHUB_ENV"

      - name: Start three bare VMs
        run: vagrant up --no-tty --no-parallel --no-destroy-on-error

      - name: Build the cluster and Db2
        run: |
          bin/provision.js plan "$INVENTORY"
          bin/provision.js up "$INVENTORY"
          bin/provision.js verify "$INVENTORY"
          bin/provision.js plan "$INVENTORY" --exit-code

      - name: Reboot every VM, and find it all as it was
        run: |
          vagrant reload --no-tty
          for _ in {1..60}; do
            if bin/provision.js status "$INVENTORY"; then break; fi
            sleep 10
          done
          bin/provision.js verify "$INVENTORY"
          bin/provision.js plan "$INVENTORY" --exit-code

      - name: Show the VMs' logs
        if: failure()
        run: |
          for node in node1 node2 node3; do
            echo "::group::$node"
            vagrant ssh "$node" --command 'sudo journalctl --boot --no-pager --lines 500' || true
            echo '::endgroup::'
          done
