apiVersion: v1
kind: Pod
metadata: {name: zookeeper, labels: {app: zookeeper}}
spec:
  terminationGracePeriodSeconds: 0
  containers:
    - {name: zookeeper, image: {{ .Values.image }}, command: [sh, -c, {{ toJson .Values.zookeeper }}]}
---
apiVersion: v1
kind: Service
metadata: {name: zookeeper}
spec: {selector: {app: zookeeper}, ports: [{port: 2181}]}
---
apiVersion: v1
kind: Service
metadata: {name: brokers}
spec: {clusterIP: None, publishNotReadyAddresses: true, selector: {app: kafka}, ports: [{port: 9092}]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {{ toJson .Values.settings }}
---
apiVersion: v1
kind: Secret
metadata: {name: logins}
stringData: {{ toJson .Values.secrets }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: kafka}
spec:
  serviceName: brokers
  replicas: 3
  podManagementPolicy: {{ .Values.policy }}
  selector: {matchLabels: {app: kafka}}
  template:
    metadata: {labels: {app: kafka}}
    spec:
      securityContext: {fsGroup: 1001}
      containers:
        - name: broker
          image: {{ .Values.image }}
          command: [bash, -c, 'export {{ .Values.prefix }}BROKER_ID=$((${HOSTNAME##*-} + 1)); exec {{ .Values.start }}']
          envFrom: [{configMapRef: {name: settings}}]
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: {{ .Values.prefix }}LISTENERS, value: "INTERNAL://:9092"}
            - {name: {{ .Values.prefix }}ADVERTISED_LISTENERS, value: "INTERNAL://$(POD_NAME).brokers.{{ .Release.Namespace }}.svc.cluster.local:9092"}
            # A new pod has a new address, which Java would learn only after half a minute.
            - {name: KAFKA_OPTS, value: -Dsun.net.inetaddr.ttl=1 -Dsun.net.inetaddr.negative.ttl=1}
            {{- range $name, $_ := .Values.secrets }}
            - {name: {{ $name }}, valueFrom: {secretKeyRef: {name: logins, key: {{ $name }}}}}
            {{- end }}
          readinessProbe: {tcpSocket: {port: 9092}, periodSeconds: 2}
          volumeMounts: [{name: data, mountPath: {{ .Values.data }}}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
