---
verify_timeout: 180
verify_rdma_peers: 32
verify_slow_below: 90
fabric_rails_routed: false
