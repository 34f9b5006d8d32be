"""The QoS intent on a node's NICs."""
