"""What the controller's plugins share. Unlike module_utils, it may use Ansible, PyYAML and Jinja2."""
