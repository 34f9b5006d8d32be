---
# Settings and plans may hold a secret, which -v would print unless the callback `redact` is there.
__preflight_no_log: "{{ ansible_verbosity > 0 and not lookup('ansible.builtin.env', 'SHORTTAIL_REDACTS') }}"
