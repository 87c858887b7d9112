- hosts: all
  serial: 1
  become: true
  gather_facts: false
  roles: [{role: kraftbridge_roll, kraftbridge_step: mirror}]
