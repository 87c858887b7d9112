# Alerts for the bridge's nodes; see docs/how-to/monitoring.md. The two on `up` expect the scrape job to be named kraftbridge.
# Facts of the cluster come from the leader alone, so each rule drops the instance and outlasts a change of leader.
groups:
  - name: kraftbridge-controller
    rules:
      - alert: KraftbridgeNoActiveController
        expr: |
          sum by (cluster_id) (kraftbridge_active_controller) == 0
          and max by (cluster_id) (kraftbridge_phase{phase="dual-write"}) == 1
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "Cluster {{ $labels.cluster_id }} is in dual-write and has no controller"
          description: "No leader is elected and no topic can change. Start a majority of the nodes; `migrator status` says what is missing."
      - alert: KraftbridgeTwoControllers
        expr: |
          sum by (cluster_id) (kraftbridge_active_controller) > 1
          or max by (cluster_id) (kraftbridge_broker_follows_other_controller) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Cluster {{ $labels.cluster_id }} has a second controller"
          description: "Two nodes lead, or a broker obeys a later controller. Look for a second quorum, and at the znode /controller."
      - alert: KraftbridgeNoZooKeeperController
        expr: |
          max by (cluster_id) (kraftbridge_zookeeper_controller_id) < 0
          and max by (cluster_id) (kraftbridge_phase{phase="mirror"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Cluster {{ $labels.cluster_id }} is in mirror and no broker is its controller"
          description: "Check that brokers run in ZooKeeper mode and reach ZooKeeper."
      - alert: KraftbridgeClaimLost
        expr: max by (cluster_id) (kraftbridge_zookeeper_claim_lost) == 1
        labels: {severity: critical}
        annotations:
          summary: "Cluster {{ $labels.cluster_id }}'s quorum no longer owns ZooKeeper"
          description: "It has stopped acting as the controller. Run `migrator rollback`."
      - alert: KraftbridgeTransitionStuck
        expr: max by (cluster_id, transition) (kraftbridge_transition) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Cluster {{ $labels.cluster_id }}'s {{ $labels.transition }} has not ended"
          description: "`migrator status` names the step and what it waits for."

  - name: kraftbridge-cluster
    rules:
      - alert: KraftbridgeOfflinePartitions
        expr: max by (cluster_id) (kraftbridge_offline_partitions) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Cluster {{ $labels.cluster_id }} has {{ $value }} partitions with no leader"
          description: "Restart no further broker, and start those that are down."
      - alert: KraftbridgeUnderReplicatedPartitions
        expr: max by (cluster_id) (kraftbridge_under_replicated_partitions) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Cluster {{ $labels.cluster_id }} has {{ $value }} under-replicated partitions"
          description: "A roll causes this for as long as it lasts. Otherwise find the broker that is down or behind."
      - alert: KraftbridgeBrokersFenced
        expr: |
          max by (cluster_id) (kraftbridge_fenced_brokers) > 0
          and max by (cluster_id) (kraftbridge_phase{phase="dual-write"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Cluster {{ $labels.cluster_id }} has {{ $value }} fenced brokers"
          description: "`migrator status` names them. Start them, or unregister those that are gone for good."
      - alert: KraftbridgeBrokerUpdatesFailing
        expr: max by (cluster_id, broker) (kraftbridge_broker_update_failing) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Broker {{ $labels.broker }} of cluster {{ $labels.cluster_id }} is not taking its updates"
          description: "It serves stale leaders. `migrator status` gives the error."

  - name: kraftbridge-stores
    rules:
      - alert: KraftbridgeZooKeeperUnreachable
        expr: max by (cluster_id) (kraftbridge_zookeeper_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Cluster {{ $labels.cluster_id }}'s quorum cannot read or write ZooKeeper"
          description: "In dual-write, admin changes are refused and a rollback must wait. `migrator status` gives the error."
      - alert: KraftbridgeWriteBackLagging
        expr: max by (cluster_id) (kraftbridge_write_back_lag_seconds) > 30
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Cluster {{ $labels.cluster_id }}'s ZooKeeper is {{ $value | humanizeDuration }} behind the log"
          description: "A rollback must wait until it has caught up. Check ZooKeeper's latency."
      - alert: KraftbridgeMirrorLagging
        expr: max by (cluster_id) (kraftbridge_mirror_lag_resources) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Cluster {{ $labels.cluster_id }}'s log is {{ $value }} resources behind ZooKeeper"
          description: "Hold the takeover, and check the nodes' disks and CPU."
      - alert: KraftbridgeStoresDiverged
        expr: max by (cluster_id) (kraftbridge_divergent_resources) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Cluster {{ $labels.cluster_id }}'s ZooKeeper and log disagree on {{ $value }} resources"
          description: "This blocks takeover, rollback and handover. `migrator status` lists the differences and the remedy."

  - name: kraftbridge-quorum
    rules:
      - alert: KraftbridgeQuorumUnreachable
        expr: max by (job) (up{job="kraftbridge"}) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No node of the bridge answers Prometheus"
          description: "Start the nodes. After the handover this is expected; remove the scrape job."
      - alert: KraftbridgeNodeUnreachable
        expr: |
          up{job="kraftbridge"} == 0
          and on (job) max by (job) (up{job="kraftbridge"}) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Node {{ $labels.instance }} does not answer Prometheus"
          description: "Start it, or check its bridge.http.listener. If it leads, the alerts on the cluster are blind."
      - alert: KraftbridgeNoLeader
        expr: max by (cluster_id) (kraftbridge_raft_leader_id) < 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Cluster {{ $labels.cluster_id }}'s quorum has no leader"
          description: "Start a majority of the nodes, or all of them for the first time, and check that they reach each other."
      - alert: KraftbridgeVoterDown
        expr: min by (cluster_id, voter) (kraftbridge_raft_voter_up) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The leader of cluster {{ $labels.cluster_id }} does not hear node {{ $labels.voter }}"
          description: "Bring it back before another fails."
      - alert: KraftbridgeFrequentElections
        expr: max by (cluster_id) (changes(kraftbridge_raft_term[15m])) > 5
        labels: {severity: warning}
        annotations:
          summary: "Cluster {{ $labels.cluster_id }}'s quorum keeps electing leaders"
          description: "Check the network between the nodes, and their disks and CPU."
      - alert: KraftbridgeSlowCommits
        expr: histogram_quantile(0.99, sum by (cluster_id, le) (rate(kraftbridge_commit_duration_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Cluster {{ $labels.cluster_id }}'s commits take {{ $value | humanizeDuration }} at the 99th percentile"
          description: "Check how long the nodes' disks take to sync, and the network between them."
      - alert: KraftbridgeStateLoopStalled
        expr: kraftbridge_state_loop_silence_seconds > 10
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Node {{ $labels.instance }} has decided nothing for {{ $value | humanizeDuration }}"
          description: "Check its CPU and memory, then restart it."
