"""Ansible loads this folder with any of our playbooks, whatever its configuration."""

from ansible_collections.shorttail.cluster.plugins.plugin_utils.vars_plugin import VarsModule

__all__ = ["VarsModule"]
