"""What a cluster can offer, and whether all of it can reach the output folder."""

import uuid
from pathlib import Path

import ray
from ray._private.state import state
from ray._private.utils import get_num_cpus
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from timecsl.errors import ConfigError
from timecsl.packing import Capacity
from timecsl.store import Folder

UNBOUNDED_NODES = 1000


def local_capacity() -> Capacity:
    return Capacity.local(int(get_num_cpus(override_docker_cpu_warning=True)))


def cluster_capacity() -> Capacity:
    """Counts nodes that the autoscaler may start, as workers that scale to zero are absent at first."""
    nodes = _possible_nodes() or [node["Resources"] for node in ray.nodes() if node["Alive"]]
    return Capacity(tuple((int(node.get("CPU", 0)), int(node.get("GPU", 0))) for node in nodes))


def _possible_nodes() -> list[dict[str, float]]:
    config = state.get_cluster_config()
    groups = config.node_group_configs if config else []
    counts = [UNBOUNDED_NODES if group.max_count < 0 else group.max_count for group in groups]
    nodes = [dict(group.resources) for group, count in zip(groups, counts, strict=True) for _ in range(count)]
    return nodes if any(node.get("CPU") for node in nodes) else []


def require_shared_output(folder: Folder, vouched: bool) -> None:
    """Results written to one node's disk would be lost with it, and unseen by the others."""
    if not folder.is_local:
        return
    advice = "Use --out s3://BUCKET/PATH, or a folder that every node mounts"
    alive = [node for node in ray.nodes() if node["Alive"]]
    if len(_possible_nodes()) > len(alive) and not vouched:
        raise ConfigError(
            f"This cluster can start more nodes, which may not see {folder}. "
            f"{advice} and set resources.shared_output=true."
        )
    marker = f".{uuid.uuid4().hex}.probe"
    folder.write(marker, b"")
    try:
        sees = ray.remote(num_cpus=0)(lambda path: Path(path).exists())
        for node in alive:
            on_node = sees.options(
                scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
            )
            if node["NodeID"] != ray.get_runtime_context().get_node_id() and not ray.get(
                on_node.remote((folder / marker).path)
            ):
                raise ConfigError(f"The node {node['NodeManagerAddress']} does not see {folder}. {advice}.")
    finally:
        folder.delete(marker)
