# Linux machines that you reach by SSH. Fill in the five capitalised values. Then, from the checkout's root:
#
#   timecsl cluster check cluster/on-prem.yaml
#   ray up cluster/on-prem.yaml --no-config-cache
#
# This ends any other Ray that the same user runs on those machines. See docs/cluster.md.
cluster_name: timecsl-on-prem
auth_mode: token

provider:
  type: local
  head_ip: YOUR_HEAD_IP
  worker_ips: [YOUR_WORKER_IPS]

auth:
  ssh_user: YOUR_USER
  ssh_private_key: YOUR_KEY_FILE  # Ray copies it to the head, so make one for this, with no passphrase

head_start_ray_commands:
  # A folder that every machine mounts, or an s3:// address.
  - echo 'YOUR_RESULTS_FOLDER' > ~/timecsl-node/results
  - . ~/timecsl-node/env && ray stop
  # Only Ray's older autoscaler keeps track of the head in a fixed list. The instance id is head_ip.
  - >-
    . ~/timecsl-node/env && RAY_enable_autoscaler_v2=0 ray start --head --port=6379
    ${RAY_CLOUD_INSTANCE_ID:+--node-ip-address=$RAY_CLOUD_INSTANCE_ID} --dashboard-host=127.0.0.1
    --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - . ~/timecsl-node/env && ray stop
  - . ~/timecsl-node/env && ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats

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

head_setup_commands:
  - bash ~/timecsl-node/source/cluster/install.sh head
worker_setup_commands:
  - bash ~/timecsl-node/source/cluster/install.sh worker
