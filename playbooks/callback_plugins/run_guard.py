"""Ansible loads this folder with any of our playbooks, whatever its configuration."""

from ansible_collections.shorttail.cluster.plugins.plugin_utils.run_guard import CallbackModule

__all__ = ["CallbackModule"]
