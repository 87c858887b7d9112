- name: Refuse to restart several brokers at once
  ansible.builtin.assert:
    that: ansible_play_batch | length == 1
    fail_msg: "Give the play `serial: 1`."
    quiet: true

- name: See which brokers are left
  ansible.builtin.command:
    argv: ["{{ kraftbridge_migrator }}", gate, next, "{{ kraftbridge_step }}", --cluster, "{{ kraftbridge_cluster }}"]
  register: kraftbridge_left
  changed_when: false
  check_mode: false
  delegate_to: localhost
  become: false

- name: Restart this broker
  when: kraftbridge_broker_id | string in kraftbridge_left.stdout_lines | map('split') | map('first')
  block:
    - name: Wait until the cluster can spare it
      ansible.builtin.command:
        argv: ["{{ kraftbridge_migrator }}", gate, before, "{{ kraftbridge_step }}", "{{ kraftbridge_broker_id }}",
               --cluster, "{{ kraftbridge_cluster }}", --offsets, "{{ kraftbridge_offsets }}"]
      changed_when: false
      delegate_to: localhost
      become: false

    - name: Run your tasks
      ansible.builtin.include_tasks: "{{ kraftbridge_restart }}"

# Also after an earlier play that ended between the restart and this gate.
- name: Wait until it is back with its records and settings
  ansible.builtin.command:
    argv: ["{{ kraftbridge_migrator }}", gate, after, "{{ kraftbridge_step }}", "{{ kraftbridge_broker_id }}",
           --cluster, "{{ kraftbridge_cluster }}", --offsets, "{{ kraftbridge_offsets }}"]
  when: kraftbridge_offsets is file
  changed_when: false
  delegate_to: localhost
  become: false

- name: Forget its offsets
  ansible.builtin.file:
    path: "{{ kraftbridge_offsets }}"
    state: absent
  changed_when: false
  delegate_to: localhost
  become: false
