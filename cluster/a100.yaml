# A small head, and 8×A100 workers that exist only while a sweep needs them. From the checkout's root:
#
#   timecsl cluster setup cluster/a100.yaml --ssh-from YOUR_PUBLIC_IP
#   ray up cluster/a100.yaml --no-config-cache
#
# The first command creates the launch templates named below, which hold the image, the firewall and the
# roles. Without them `ray up` stops before it starts a machine. See docs/cluster.md.
cluster_name: timecsl-a100
auth_mode: token
max_workers: 2
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-east-1
  cache_stopped_nodes: false  # a stopped machine's disk is still billed

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # it runs the driver, and nothing trains on it
    node_config:
      InstanceType: m6i.xlarge
      LaunchTemplate: {LaunchTemplateName: timecsl-a100-head, Version: $Latest}
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 150, VolumeType: gp3, Encrypted: true, DeleteOnTermination: true}
  a100:
    min_workers: 0
    resources: {CPU: 96, GPU: 8}
    node_config:
      InstanceType: p4d.24xlarge
      # Cheaper, and may be taken away at any time. Runs then go on from their checkpoints.
      # InstanceMarketOptions: {MarketType: spot}
      LaunchTemplate: {LaunchTemplateName: timecsl-a100-worker, Version: $Latest}
      BlockDeviceMappings: *disk

# Only what the install needs, so that data, runs and virtual environments stay on the laptop.
file_mounts:
  ~/timecsl-node/source/pyproject.toml: pyproject.toml
  ~/timecsl-node/source/README.md: README.md
  ~/timecsl-node/source/LICENSE: LICENSE
  ~/timecsl-node/source/platform: platform
  ~/timecsl-node/source/trainables: trainables
  ~/timecsl-node/source/search_spaces: search_spaces
  ~/timecsl-node/source/cluster: cluster
rsync_exclude: [__pycache__]
cluster_synced_files: [~/timecsl-node/versions.txt]

setup_commands:
  # torch.compile needs Python's headers. A new machine's own updates may hold apt's lock for a while.
  - cloud-init status --wait || true
  - for try in 1 2 3 4 5; do sudo apt-get update -q && break; sleep 20; done
  - sudo DEBIAN_FRONTEND=noninteractive NEEDRESTART_MODE=l apt-get install -qy -o DPkg::Lock::Timeout=600 python3-venv python3-dev
head_setup_commands:
  - PYTHON=/usr/bin/python3 bash ~/timecsl-node/source/cluster/install.sh head
worker_setup_commands:
  - PYTHON=/usr/bin/python3 bash ~/timecsl-node/source/cluster/install.sh worker

head_start_ray_commands:
  - . ~/timecsl-node/env && ray stop
  - . ~/timecsl-node/env && timecsl cluster bucket ~/ray_bootstrap_config.yaml > ~/timecsl-node/results
  - >-
    . ~/timecsl-node/env && ray start --head --port=6379 --num-cpus=0 --dashboard-host=127.0.0.1
    --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - . ~/timecsl-node/env && ray stop
  - . ~/timecsl-node/env && ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
