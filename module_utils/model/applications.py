"""The intent's numbers, as each library wants to be told them."""

from __future__ import annotations

from .intent import Intent


def numbers(intent: Intent) -> dict[str, str]:
    """NCCL and UCX take the whole ToS byte. Their service level is the priority where tags are trusted."""
    tos, level = str(intent.tos), str(intent["roce"].priority)
    return {
        "NCCL_IB_TC": tos,
        "NCCL_IB_SL": level,
        "UCX_IB_TRAFFIC_CLASS": tos,
        "UCX_IB_SL": level,
        "OPTIREDUCE_DSCP": str(intent["optireduce"].dscp),
    }


def for_host(intent: Intent, rails: list[str], devices: list[str]) -> dict[str, str]:
    """`devices` are the rails' RDMA devices. GID indexes are left out: both libraries find their own."""
    listed = ",".join(f"{device}:1" for device in devices)
    # Without the "=", NCCL takes mlx5_1 to mean mlx5_10 as well.
    by_device = {"NCCL_IB_HCA": f"={listed}", "UCX_NET_DEVICES": listed} if devices else {}
    by_port = (
        {"GLOO_SOCKET_IFNAME": rails[0], "NCCL_SOCKET_IFNAME": f"={rails[0]}"} if rails else {}
    )
    return {**numbers(intent), **by_device, **by_port}
