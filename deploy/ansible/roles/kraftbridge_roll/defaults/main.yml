# The step, as `migrator roll` names it, and this host's broker.
kraftbridge_step: mirror
kraftbridge_broker_id: "{{ broker_id }}"

# These are on the control host.
kraftbridge_migrator: migrator
kraftbridge_cluster: "{{ playbook_dir }}/prod.properties"
kraftbridge_offsets: "{{ kraftbridge_cluster }}.broker-{{ kraftbridge_broker_id }}.json"

# Your tasks that stop this host's broker, take its file and its release to the step, run check-dirs for kraft, and start it.
kraftbridge_restart: "{{ playbook_dir }}/restart-broker.yml"
