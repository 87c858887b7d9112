- name: Put the flag in the file
  ansible.builtin.command:
    argv: [/opt/kraftbridge/.migrator, config, "{{ kraftbridge_step }}", --file, "{{ file }}", --write, "{{ file }}", --controller-config, /etc/kafka-controller/migration.properties]
- name: Restart
  ansible.builtin.systemd: {name: "{{ unit }}", state: restarted}
