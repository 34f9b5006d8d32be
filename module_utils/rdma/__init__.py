"""Real RDMA between the nodes, and what its results say about the fabric."""
